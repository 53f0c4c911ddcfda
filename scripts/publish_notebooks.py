"""Run the notebooks, and write their outputs into them for readers on GitHub.

    python scripts/publish_notebooks.py                        # all of them, on the task's data
    python scripts/publish_notebooks.py 01 10                  # only these
    python scripts/publish_notebooks.py --from-run FOLDER 17   # run nothing: copy a finished run's outputs
    python scripts/publish_notebooks.py --list                 # those whose outputs are missing or outdated

A notebook runs on its defaults. The ensembles and the report are the exception: they run as in the profile
`best`, on that profile's runs, which are restored from outputs/reference/.

Calls for different notebooks can run at once. With --out, an interrupted training can resume.

No sentence of a dataset may be committed, so a cell that shows one gets a note in place of its outputs.
"""

import argparse
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import nbclient
import nbformat
from traitlets.config import Config

from ifonly import places
from ifonly.errors import IfonlyError
from ifonly.files import digest, write_whole
from ifonly.progress import STATUS_VARIABLE
from ifonly.runs.folders import NOTEBOOK, RECORD, RunFolder
from ifonly.runs.hashing import hash_code
from ifonly.runs.notebooks import read_notebook
from ifonly.runs.status import run_statuses
from ifonly.task.dataset import Dataset, load_dataset
from ifonly.task.prose import fetch_documents
from ifonly.task.scores import METRICS
from ifonly.text.normalising import sentence_key
from ifonly.text.sentences import split_text

Cell = dict[str, Any]
Notebook = dict[str, Any]

NOTE = "This cell shows sentences of a dataset, which are not ours to publish. Run it to see them.\n"
_SHORTEST_KEY = 25  # a shorter sentence, such as "I wish I had.", could stand in any text
_RESUMED = re.compile(r"Going on from a checkpoint.*\n")  # the results are those of an undisturbed run
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\n])", re.MULTILINE)  # the earlier states of a progress bar
# `runs.beside_reference` writes this under its table, for each row that it takes from the reference.
_QUOTED_RUN = re.compile(r"The row of (.+?) was not run here: it is (\S+) in outputs/reference/")
_PROFILE = "best"
# These notebooks are published as runs of that profile, which have these names.
_RUNS_OF_PROFILE = {"06_ensemble": "ensemble", "11_spans_ensemble": "ensemble-spans", "12_report": "report"}
_READERS_OF_RUNS = (*_RUNS_OF_PROFILE, "19_inference")  # 19 restores the runs itself
_READS_PROSE = re.compile(r"fetch_documents|_prose\(|prose_spans")  # such as `task.labelled_prose("tune")`
_TEXT_TYPES = ("text/plain", "text/html", "text/markdown")


def code_cells(notebook: Notebook) -> list[Cell]:
    """List the code cells, except the set-up cell and the cell of values that papermill adds."""
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    return [cell for cell in cells if not _has_tag(cell, "setup", "injected-parameters")]


def _has_tag(cell: Cell, *tags: str) -> bool:
    return any(tag in tags for tag in cell["metadata"].get("tags", []))


def code_hash(notebook: Notebook) -> str:
    return digest(["".join(cell["source"]) for cell in code_cells(notebook)])


def why_outdated(notebook: Notebook) -> str:
    """Say why the notebook must be published again. The text is empty if it need not be."""
    published = notebook["metadata"].get("ifonly", {}).get("published")
    if not published:
        return "has no outputs"
    reasons = [] if published == code_hash(notebook) else ["its code has changed since its outputs"]
    reasons += [f"it quotes {path}, which has changed in the reference" for path in stale_quotes(notebook)]
    return "; ".join(reasons)


def stale_quotes(notebook: Notebook) -> Iterator[str]:
    """Yield each reference run that is gone, or whose scores are no longer those in the notebook's table."""
    for text in map(output_text, notebook["cells"]):
        for name, path in _QUOTED_RUN.findall(text):
            if not (places.reference_dir() / path / RECORD).is_file():
                yield path
                continue
            record = RunFolder.open(places.reference_dir() / path).record
            scores = "".join(f"{100 * record.dev_scores[metric]:.1f}" for metric in METRICS[record.subtask])
            if name + scores not in text:
                yield path


def output_text(cell: Cell) -> str:
    """Return all that a reader can see of a cell's outputs, but for pictures."""
    pieces = []
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        pieces += ["".join(output.get("text", "")), "".join(data.get("text/plain", ""))]
        pieces.append(html.unescape(re.sub(r"<[^>]*>", "", "".join(data.get("text/html", "")))))
    return "\n".join(pieces)


def cells_that_quote(notebook: Notebook, keys: Collection[str]) -> list[Cell]:
    texts = [sentence_key(output_text(cell)) for cell in notebook["cells"]]
    whole = " ".join(texts)
    quoted = [key for key in keys if key in whole]
    pairs = zip(notebook["cells"], texts, strict=True)
    return [cell for cell, text in pairs if any(key in text for key in quoted)]


def task_sentences(dataset: Dataset) -> Iterator[str]:
    for split in dataset.splits.values():
        for rows in (split.train, split.dev, split.test):
            yield from rows["sentence"]


def prose_sentences(notebook: Notebook, ran_here: bool) -> Iterator[str]:
    """Yield the sentences of the prose documents, if the executed notebook may have read any.

    A notebook downloads what it reads. So if it ran here, it cannot show a document that is not on disk.
    """
    if not any(_READS_PROSE.search("".join(cell["source"])) for cell in code_cells(notebook)):
        return
    folder = Path(os.environ.get("IFONLY_PROSE") or places.inputs_dir() / "prose").expanduser()
    for path in folder.glob("*/*.txt") if ran_here else fetch_documents("").values():
        yield from (sentence.text for sentence in split_text(path.read_text(encoding="utf-8")))


def keys_of(*groups: Iterator[str]) -> set[str]:
    keys = (sentence_key(sentence) for sentences in groups for sentence in sentences)
    return {key for key in keys if len(key) >= _SHORTEST_KEY}


def cleaned(notebook: Notebook, keys: Collection[str], short_paths: Mapping[str, str]) -> Notebook:
    """Take progress bars, timings, local paths and the sentences of `keys` out of an executed notebook."""
    for cell in notebook["cells"]:
        cell["metadata"].pop("execution", None)
        if cell["cell_type"] == "code":
            outputs = _with_joined_streams([out for out in cell["outputs"] if not _is_progress(out)])
            cell["outputs"] = [_shortened(out, short_paths) for out in outputs]
    for cell in cells_that_quote(notebook, keys):
        cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": [NOTE]}]
    notebook["metadata"].pop("widgets", None)
    notebook["metadata"].setdefault("ifonly", {})["published"] = code_hash(notebook)
    return notebook


def _is_progress(output: dict[str, Any]) -> bool:
    if _RESUMED.fullmatch("".join(output.get("text", ""))):
        return True
    return output.get("name") == "stderr" or any("widget" in kind for kind in output.get("data", {}))


def _with_joined_streams(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join the pieces in which a kernel sent its printed text."""
    joined: list[dict[str, Any]] = []
    for output in outputs:
        if joined and "text" in output and "text" in joined[-1]:
            joined[-1] = output | {"text": "".join([*joined[-1]["text"], *output["text"]])}
        else:
            joined.append(output)
    return joined


def _shortened(output: dict[str, Any], short_paths: Mapping[str, str]) -> dict[str, Any]:
    def lines(text: str | list[str]) -> list[str]:
        text = _OVERWRITTEN.sub("", _RESUMED.sub("", "".join(text)))
        for path in sorted(short_paths, key=len, reverse=True):
            text = text.replace(path, short_paths[path])
        return text.splitlines(keepends=True)

    if "text" in output:
        return output | {"text": lines(output["text"])}
    data = {kind: lines(value) if kind in _TEXT_TYPES else value for kind, value in output["data"].items()}
    if "text/html" in data:
        data.pop("text/plain", None)  # it only repeats the HTML
    return output | {"data": data}


def execute(path: Path) -> Notebook:
    """Run the notebook on its defaults, and return it with its outputs."""
    node = nbformat.read(path, as_version=4)
    metadata = json.loads(json.dumps(node.metadata))  # a kernel would add its own version of Python
    with tempfile.TemporaryDirectory() as folder:
        # Kernels that start together can pick the same free port. Sockets in separate folders cannot clash.
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        nbclient.execute(node, cwd=str(path.parent), config=Config(KernelManager=sockets))
    return json.loads(nbformat.writes(node)) | {"metadata": metadata}


def with_outputs_of_run(path: Path, run: RunFolder) -> Notebook:
    """Return the notebook with the outputs of a finished run. Only comments and prose may differ."""
    if not (run.path / NOTEBOOK).is_file():
        raise IfonlyError(f"{run.path} has no {NOTEBOOK}. Only a run that `ifonly run` made has one.")
    notebook = json.loads(path.read_bytes())
    ours, executed = code_cells(notebook), code_cells(json.loads((run.path / NOTEBOOK).read_bytes()))
    hashes = [[hash_code("".join(cell["source"])) for cell in cells] for cells in (ours, executed)]
    if hashes[0] != hashes[1]:
        raise IfonlyError(f"The code cells of {path.name} differ from those of {run.path / NOTEBOOK}.")
    if any(cell["execution_count"] is None for cell in executed):
        raise IfonlyError(f"Some cells of {run.path / NOTEBOOK} have not run.")
    for count, (cell, source) in enumerate(zip(ours, executed, strict=True), start=2):  # 1 is the set-up cell
        cell |= {"outputs": source["outputs"], "execution_count": count}
    return _with_note(notebook, _describe_run(path, run))


def _with_note(notebook: Notebook, text: str) -> Notebook:
    """Add `text` to the outputs of the parameters cell."""
    [cell] = [cell for cell in notebook["cells"] if _has_tag(cell, "parameters")]
    cell["outputs"].append({"output_type": "stream", "name": "stdout", "text": text})
    return notebook


def _describe_run(path: Path, run: RunFolder) -> str:
    """Tell the reader which run the outputs are from, and how its parameters differ from the defaults."""
    parameters, defaults = run.record.parameters, read_notebook(path).defaults
    changed = [f"{name} = {value!r}" for name, value in parameters.items() if value != defaults.get(name)]
    origin = f"The outputs below are those of the run `{run.name}` of `{run.path.parents[1].name}`."
    return "\n    ".join([f"{origin} It sets:", *changed]) + "\n" if changed else f"{origin}\n"


def execute_on_reference(path: Path, out: Path) -> Notebook:
    """Restore the profile's runs into `out`, as a reader would, and run the notebook on them."""
    restore = f"ifonly reference restore {_PROFILE}"
    _run_command(restore)
    for status in run_statuses(_PROFILE, out=out):
        if not status.current_folder:  # `ifonly run` would train it again
            raise IfonlyError(f"The restored run {status.name} is {status}. Bring the reference up to date.")
    name = _RUNS_OF_PROFILE[path.stem]
    run = f"ifonly run {_PROFILE} --only {name} --force"
    _run_command(run)
    notebook = with_outputs_of_run(path, RunFolder.open(out / _PROFILE / "runs" / name))
    result = f"outputs/{_PROFILE}/runs/{name}/{NOTEBOOK}"
    advice = f"To get them without training, run these commands, and open {result}:"
    return _with_note(notebook, f"{advice}\n    {restore}\n    {run}\n")


def _run_command(command: str) -> None:
    if subprocess.run([sys.executable, "-m", *command.split()], check=False).returncode:
        raise IfonlyError(f"`{command}` failed.")


def write(path: Path, executed: Notebook, keys: Collection[str], out: Path) -> None:
    """Clean the executed notebook, whose runs are in `out`, and write it to `path`."""
    short_paths = {str(out): "outputs", f"{places.home()}{os.sep}": "", str(Path.home()): "~"}
    notebook = cleaned(executed, keys, short_paths)
    write_whole(path, json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n")


def publish(path: Path, dataset: Dataset, kept_out: Path | None, from_run: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ[STATUS_VARIABLE] = f"{folder}/status.json"  # progress goes there, and not into a bar
        if from_run:
            run = RunFolder.open(from_run.resolve())
            if run.record.data != "task":
                raise IfonlyError(f"Outputs are published on the task's data, and {from_run} is not on it.")
            executed, out = with_outputs_of_run(path, run), run.path.parents[2]
        else:
            # In an empty folder, a reader of runs finds only the restored ones.
            reads_runs = path.stem in _READERS_OF_RUNS
            out = (kept_out if kept_out and not reads_runs else Path(folder)).resolve()
            os.environ["IFONLY_OUT"] = str(out)
            executed = execute_on_reference(path, out) if path.stem in _RUNS_OF_PROFILE else execute(path)
    keys = keys_of(task_sentences(dataset), prose_sentences(executed, ran_here=not from_run))
    write(path, executed, keys, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("numbers", nargs="*", default=[""], help="the start of each notebook's name")
    parser.add_argument("--list", action="store_true", help="run nothing, and list what is out of date")
    parser.add_argument("--out", type=Path, help="keep the trainings in this folder, not in a temporary one")
    parser.add_argument("--from-run", type=Path, metavar="FOLDER", help="take the outputs from this run")
    options = parser.parse_args()
    paths = sorted(places.notebooks_dir().glob("*.ipynb"))
    paths = [path for path in paths if path.name.startswith(tuple(options.numbers))]
    if not paths:
        parser.error("No notebook has such a name.")
    if options.from_run and len(paths) > 1:
        parser.error("--from-run takes the number of one notebook.")
    if options.list:
        for path in paths:
            if fault := why_outdated(json.loads(path.read_bytes())):
                print(f"{path.name}: {fault}")
        return
    dataset = load_dataset()
    if dataset.kind != "task":
        parser.error(f"Outputs are published on the task's data, not on {dataset.description}.")
    for path in paths:
        print(f"Publishing {path.name}", flush=True)
        publish(path, dataset, options.out, options.from_run)


if __name__ == "__main__":
    try:
        main()
    except IfonlyError as error:
        sys.exit(str(error))
