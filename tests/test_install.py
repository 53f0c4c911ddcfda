"""The dependencies. To try an install, a new Python hides every library that the install would lack."""

import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import distributions, packages_distributions, requires
from itertools import chain

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from ifonly import places

PROJECT = tomllib.loads((places.home() / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SENTENCE = "If we had left earlier, we would have caught the train."
SUBMISSION = places.SAMPLE / "Subtask-2" / "subtask2_test.csv"
HIDE_AND_RUN = """import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split(",")))
from ifonly.cli import main
main()"""


def distributions_of(lines, extras=()):
    """Name every distribution that pip would install for these requirements."""
    found = set()
    for requirement in map(Requirement, lines):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            found |= with_dependencies(canonicalize_name(requirement.name), frozenset(requirement.extras))
    return found


@cache
def with_dependencies(name, extras):
    if name != "ifonly":
        return {name} | distributions_of(requires(name) or [], extras)
    optional = [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    return {name} | distributions_of(PROJECT["dependencies"] + optional)


@cache
def hidden_modules(extra):
    installed = distributions_of([f"ifonly[{extra}]"])
    return [
        module
        for module, names in packages_distributions().items()
        if module not in sys.stdlib_module_names and not installed & set(map(canonicalize_name, names))
    ]


def run_with(extra, *arguments):
    command = [sys.executable, "-c", HIDE_AND_RUN, ",".join(hidden_modules(extra)), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_plain_install_has_none_of_the_large_libraries():
    assert {"torch", "transformers", "spacy", "pandas", "IPython"} <= set(hidden_modules(""))


def test_a_plain_install_predicts_and_the_extra_for_a_corpus_counts(tmp_path):
    (tmp_path / "notes.txt").write_text(f"{SENTENCE} We took the bus.")
    predicted = run_with("", "predict", tmp_path / "notes.txt", "--output", tmp_path / "found.csv")
    assert "Counterfactual: 1 of 2 sentences" in predicted.stderr
    assert "we would have caught the train" in (tmp_path / "found.csv").read_text().replace(SENTENCE, "")
    assert "500.0" in run_with("corpus", "rates", tmp_path / "found.csv").stdout
    assert "100.00" in run_with("corpus", "score", places.SAMPLE, SUBMISSION).stdout


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [
        (["score", places.SAMPLE, SUBMISSION], "corpus"),
        (["train", SUBMISSION, "--out", "unwritten"], "train"),
        (["run", "smoke", "--dry-run"], "notebooks"),
    ],
)
def test_a_command_without_its_extra_prints_the_line_that_installs_it(arguments, extra):
    result = run_with("", *arguments)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert f"-m pip install 'ifonly[{extra}]'" in result.stderr


def pinned_in(name):
    lines = (places.home() / name).read_text(encoding="utf-8").splitlines()
    pins = (line.split("==") for line in lines if "==" in line)
    return {canonicalize_name(library): version for library, version in pins}


def test_the_bounds_admit_the_hosts_versions_and_the_pins_but_no_future_torch():
    extras = (PROJECT["optional-dependencies"][extra] for extra in ("corpus", "train", "notebooks"))
    required = map(Requirement, chain(PROJECT["dependencies"], *extras))
    bounds = {library.name: library.specifier for library in required if library.name != "ifonly"}
    hosts = {
        "torch": "2.10.0",
        "transformers": "5.15.0",
        "accelerate": "1.13.0",
        "pandas": "2.2.2",
    }
    assert all(version in bounds[name] for name, version in hosts.items())
    assert "0.20.0" not in bounds["peft"] and "1.0.0" not in bounds["sentencex"]
    pins = pinned_in("requirements.txt")
    assert all(pins[canonicalize_name(name)] in bound for name, bound in bounds.items())
    assert "2.15.0" not in bounds["torch"] and "1.0.1" not in bounds["tokenizers"]


def test_only_the_pythons_that_every_library_has_builds_for_are_admitted():
    admitted = SpecifierSet(PROJECT["requires-python"]).filter(f"3.{minor}.1" for minor in range(9, 17))
    assert list(admitted) == ["3.11.1", "3.12.1", "3.13.1"]


@pytest.mark.parametrize("python", ["3.11.0", "3.12.0", "3.13.0"])
def test_every_pin_installs_on_the_first_release_of_each_supported_python(python):
    """Systems keep early releases: Debian 12 has Python 3.11.2."""
    pins = pinned_in("requirements.txt") | pinned_in("requirements-dev.txt")
    needs = {
        library.name: SpecifierSet(library.metadata.get("Requires-Python", ""))
        for library in distributions()
        if pins.get(canonicalize_name(library.name)) == library.version.partition("+")[0]
    }
    if not needs:
        pytest.skip("needs the pinned libraries")
    assert [name for name, versions in needs.items() if python not in versions] == []
