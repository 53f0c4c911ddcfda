"""The user's own modules and scripts count as a run's code, and libraries do not."""

import sys

import pytest
from helpers.commands import in_process
from helpers.in_process_runs import run
from helpers.toy import write_notebook, write_profile


def test_a_module_of_the_users_counts_even_if_another_imports_it(tmp_path, monkeypatch):
    (tmp_path / "toy_outer.py").write_text("import toy_inner")
    (tmp_path / "toy_inner.py").write_text("CUE = 'if'")
    (tmp_path / "toy_unused.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    write_notebook(tmp_path, definitions="import toy_outer")
    write_profile(tmp_path, first="", last='needs = ["first"]')
    run(tmp_path)
    del sys.modules["toy_outer"], sys.modules["toy_inner"]
    (tmp_path / "toy_unused.py").write_text("CUE = 'have'")
    assert "0 of 2 runs" in run(tmp_path, "--dry-run")
    (tmp_path / "toy_inner.py").write_text("CUE = 'have'")
    assert "first is outdated: the module toy_inner.py has changed" in run(tmp_path, "--dry-run")


@pytest.mark.notebooks
def test_helpers_count_as_they_were_when_they_ran_and_libraries_do_not_count(tmp_path, monkeypatch):
    (folder := tmp_path / "my-packages").mkdir()
    (library := tmp_path / "libraries" / "toy_library-1.dist-info").mkdir(parents=True)
    (library / "RECORD").write_text("toy_library.py,,\n")
    helpers = [
        folder / "imported.py",
        folder / "script.py",
        folder / "by_runpy.py",
        library.parent / "mine.py",
    ]
    for path in (*helpers, library.parent / "toy_library.py"):
        path.write_text("CUE = 'if'")
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    monkeypatch.chdir(folder)
    loading = "import imported, mine, runpy, toy_library\n%run script.py\nrunpy.run_path('by_runpy.py')\n"
    write_notebook(folder, definitions=loading + "open('imported.py', 'w').write('CUE = 0')")
    write_profile(folder, toy="")
    assert in_process("run", "mine.toml", "--out", "out").returncode == 0
    assert "the module imported.py has changed" in run(folder, "--dry-run")
    for path in helpers:
        helpers[0].write_text("CUE = 'if'  # A comment.")
        (library.parent / "toy_library.py").write_text("CUE = 'have'")
        assert "0 of 1 runs" in run(folder, "--dry-run")
        path.write_text("CUE = 'have'")
        assert f"{path.name} has changed" in run(folder, "--dry-run")
        path.write_text("CUE = 'if'")
