"""Write the findings of `ifonly predict` as they come: as CSV, JSON Lines or coloured text."""

import csv
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from ifonly.columns import IS_COUNTERFACTUAL, IS_ENGLISH, IS_PROSE
from ifonly.corpus.findings.finding import Finding
from ifonly.corpus.findings.inputs import file_of
from ifonly.corpus.findings.page import write_html
from ifonly.corpus.readers.documents import RESULT_COLUMNS, Document
from ifonly.errors import IfonlyError
from ifonly.tables.escapes import spreadsheet_safe, terminal_safe
from ifonly.tables.records import as_text

Findings = Iterable[Finding]
About = dict[str, Any]  # the model and the threshold

_COLOURS = {"COUNTERFACTUAL": "bold", "ANTECEDENT": "blue underline", "CONSEQUENT": "yellow italic"}


def write_delimited(
    out: TextIO, document: Document, findings: Findings, about: About, delimiter: str
) -> None:
    """Write a table with a row for each sentence."""
    header = [*document.fields, *RESULT_COLUMNS]
    writer = csv.writer(out, delimiter=delimiter)
    writer.writerow(map(spreadsheet_safe, header))
    for finding in findings:
        if late := finding.item.fields.keys() - document.fields:
            raise IfonlyError(
                f"{document.name}, line {finding.item.fields.get('row')}: the key {min(late)!r} is in none "
                "of the first lines, so a table has no column for it. Write JSON Lines instead."
            )
        row = finding.as_dict() | about
        for column in (IS_COUNTERFACTUAL, IS_ENGLISH, IS_PROSE):
            row[column] = None if row[column] is None else int(row[column])
        writer.writerow(spreadsheet_safe(as_text(row.get(column))) for column in header)


def write_json_lines(out: TextIO, document: Document, findings: Findings, about: About) -> None:
    """Write a JSON object for each sentence, with its text and values verbatim."""
    for finding in findings:
        line = json.dumps(finding.as_dict() | about, ensure_ascii=False)
        # Escape the characters that some programs also take for the end of a line.
        out.write(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n")


def write_text(out: TextIO, document: Document, findings: Findings, about: About) -> None:
    """Write for a person to read, in colour on a terminal. Each of several files gets a heading."""
    console, heading = Console(file=out, soft_wrap=True, highlight=False), None
    for finding in findings:
        item, result = finding
        marks = result.marks() if finding.is_flagged else {}
        if document.files and heading != file_of(item, document):
            heading = file_of(item, document)
            console.print(Text(terminal_safe(heading), style="bold underline"))
        text = Text(terminal_safe(result.sentence), style="" if finding.is_flagged else "dim")
        for label, span in marks.items():
            text.stylize(_COLOURS[label], span.start, span.end + 1)
        place = next(filter(None, map(item.fields.get, ("row", "line", "page", "paragraph"))), 0)
        verdict = "yes" if result.is_counterfactual else "no "
        verdict = finding.reason_left_out or f"{verdict} {result.probability:.2f}"
        console.print(Text(terminal_safe(f"{place:>4} {verdict} ")), text)
        for label, span in list(marks.items())[1:]:
            console.print(
                " " * 13, Text(f"{label.lower()}:", _COLOURS[label]), Text(terminal_safe(span.text))
            )


WRITERS: dict[str, Callable[[TextIO, Document, Findings, About], None]] = {
    "csv": partial(write_delimited, delimiter=","),
    "tsv": partial(write_delimited, delimiter="\t"),
    "jsonl": write_json_lines,
    "html": write_html,
    "text": write_text,
}
