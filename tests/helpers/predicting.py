"""Run `ifonly predict` in the working folder, with a tiny model or a stand-in. This needs no torch."""

import csv
import io
from pathlib import Path

from helpers import paths
from helpers.commands import in_process
from ifonly.inference.results import Result, Span

YES, NO = "If we had left, we would have won.", "The shop opens at nine."
MODEL = paths.RELEASED / "model"


FORMATS = ["csv", "tsv", "jsonl", "html", "txt"]


class StandIn:
    """It flags "would have". Like a real model's, its probabilities depend a little on the batch."""

    record, warning, has_spans, is_accelerated = {"data": "task"}, None, True, True
    version, stop_after = "stand-in@1", None

    def __init__(self, folder, exact, threshold):
        self.folder, self.threshold, self.identity = folder, threshold or 0.5, f"{folder} {exact} {threshold}"

    def __call__(self, sentences, split, spans):
        if self.stop_after is not None and sum(self.batch_sizes) >= self.stop_after:
            raise KeyboardInterrupt
        self.batch_sizes.append(len(sentences))
        noise, span = len(sentences) / 1e5, Span("If", 0, 1) if spans else None
        return [
            Result(text, True, 0.9 + noise, span) if "would have" in text else Result(text, False, noise)
            for text in sentences
        ]


def predict(*arguments, **options):
    return in_process("predict", "--model", MODEL, *arguments, **options)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def table(rows):
    return "id,sentence\n" + "".join(f'{row},"{NO if row % 9 else YES} {row}"\n' for row in rows)


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def everything():
    return sorted(str(path) for path in Path().rglob("*"))


def interrupted(monkeypatch, *arguments):
    with monkeypatch.context() as patch:
        patch.setattr(StandIn, "stop_after", 100)
        return predict(*arguments)
