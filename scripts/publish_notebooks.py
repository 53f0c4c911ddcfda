"""Run the notebooks on their defaults, and write their outputs into them for readers on GitHub.

    python scripts/publish_notebooks.py            # all of them, on the task's data
    python scripts/publish_notebooks.py 01 10      # only these
    python scripts/publish_notebooks.py --list     # those whose outputs are missing or out of date

They run in order, but the ensembles and the report come last, since they read the runs of the others.
To publish in several calls, give each the same --out. An interrupted training then also goes on from its
checkpoint.

No sentence of a dataset may be committed, so a cell that shows one gets a note in place of its outputs.
"""

import argparse
import html
import json
import os
import re
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import nbclient
import nbformat

from ifonly import places
from ifonly.files import digest, write_whole
from ifonly.progress import STATUS_VARIABLE
from ifonly.runs.folders import RECORD, RunFolder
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
# `runs.beside_reference` writes this under its table, for each row that it takes from the reference.
_QUOTED_RUN = re.compile(r"The row of (.+?) was not run here: it is (\S+) in outputs/reference/")
_READERS_OF_RUNS = ("06_ensemble", "11_spans_ensemble", "12_report")
_TEXT_TYPES = ("text/plain", "text/html", "text/markdown")


def code_hash(notebook: Notebook) -> str:
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    return digest(
        ["".join(cell["source"]) for cell in cells if "setup" not in cell["metadata"].get("tags", [])]
    )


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


def address_sentences() -> Iterator[str]:
    for path in fetch_documents("addresses/").values():
        yield from (sentence.text for sentence in split_text(path.read_text(encoding="utf-8")))


def keys_of(*groups: Iterator[str]) -> set[str]:
    keys = (sentence_key(sentence) for sentences in groups for sentence in sentences)
    return {key for key in keys if len(key) >= _SHORTEST_KEY}


def cleaned(notebook: Notebook, keys: Collection[str], short_paths: Mapping[str, str]) -> Notebook:
    """Take progress bars, timings, local paths and the sentences of `keys` out of an executed notebook."""
    for cell in cells_that_quote(notebook, keys):
        cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": NOTE}]
    for cell in notebook["cells"]:
        cell["metadata"].pop("execution", None)
        if cell["cell_type"] == "code":
            cell["outputs"] = [
                _shortened(out, short_paths) for out in cell["outputs"] if not _is_progress(out)
            ]
    notebook["metadata"].pop("widgets", None)
    notebook["metadata"].setdefault("ifonly", {})["published"] = code_hash(notebook)
    return notebook


def _is_progress(output: dict[str, Any]) -> bool:
    if _RESUMED.fullmatch("".join(output.get("text", ""))):
        return True
    return output.get("name") == "stderr" or any("widget" in kind for kind in output.get("data", {}))


def _shortened(output: dict[str, Any], short_paths: Mapping[str, str]) -> dict[str, Any]:
    def lines(text: str | list[str]) -> list[str]:
        text = _RESUMED.sub("", "".join(text))
        for path in sorted(short_paths, key=len, reverse=True):
            text = text.replace(path, short_paths[path])
        return text.splitlines(keepends=True)

    if "text" in output:
        return output | {"text": lines(output["text"])}
    data = {kind: lines(value) if kind in _TEXT_TYPES else value for kind, value in output["data"].items()}
    if "text/html" in data:
        data.pop("text/plain", None)  # it only repeats the HTML
    return output | {"data": data}


def publish(path: Path, keys: Collection[str], short_paths: Mapping[str, str]) -> None:
    node = nbformat.read(path, as_version=4)
    metadata = json.loads(json.dumps(node.metadata))  # a kernel would add its own version of Python
    nbclient.execute(node, cwd=str(path.parent), coalesce_streams=True)
    notebook = cleaned(json.loads(nbformat.writes(node)) | {"metadata": metadata}, keys, short_paths)
    write_whole(path, json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("numbers", nargs="*", default=[""], help="the start of each notebook's name")
    parser.add_argument("--list", action="store_true", help="run nothing, and list what is out of date")
    parser.add_argument("--out", type=Path, help="keep the runs in this folder, and not in a temporary one")
    options = parser.parse_args()
    paths = sorted(places.notebooks_dir().glob("*.ipynb"))
    paths = [path for path in paths if path.name.startswith(tuple(options.numbers))]
    if not paths:
        parser.error("No notebook has such a name.")
    if options.list:
        for path in paths:
            if fault := why_outdated(json.loads(path.read_bytes())):
                print(f"{path.name}: {fault}")
        return
    dataset = load_dataset()
    if dataset.kind != "task":
        parser.error(f"Outputs are published on the task's data, not on {dataset.description}.")
    keys = keys_of(task_sentences(dataset), address_sentences())
    # An empty folder of outputs gives the ensembles and the report what a new reader's would hold.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["IFONLY_OUT"] = scratch = str(Path(options.out or folder).resolve())
        os.environ[STATUS_VARIABLE] = f"{folder}/status.json"  # progress goes there, and not into a bar
        short_paths = {scratch: "outputs", f"{places.home()}{os.sep}": "", str(Path.home()): "~"}
        for path in sorted(paths, key=lambda path: path.stem in _READERS_OF_RUNS):
            print(f"Running {path.name}", flush=True)
            publish(path, keys, short_paths)


if __name__ == "__main__":
    main()
