"""What `ifonly predict` writes: CSV, JSON Lines, an HTML page, or coloured text. Each writes as it goes."""

import csv
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TextIO

from markupsafe import escape
from rich.console import Console
from rich.text import Text

from ifonly.corpus.documents import Document, Item
from ifonly.data.tables import as_text
from ifonly.errors import IfonlyError
from ifonly.evaluation.highlights import highlight, legend
from ifonly.inference.results import COLUMNS, Result

Findings = Iterable[tuple[Item, Result]]

# With the apostrophes before it, so that the escape can always be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_COLOURS = {"COUNTERFACTUAL": "bold", "ANTECEDENT": "blue underline", "CONSEQUENT": "yellow italic"}
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Counterfactuals in {name}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }}
body {{ color: #111; background: #fff; overflow-wrap: anywhere; }}
p.yes, p.no {{ border-left: 4px solid transparent; padding-left: .7rem; }}
p.yes {{ border-color: #1f66b3; }} p.no, small {{ color: #595959; }} small {{ display: block; }}
#only:checked ~ p.no {{ display: none; }}
</style></head><body>
<h1>Counterfactuals in {name}</h1>
{legend}<input type="checkbox" id="only"> <label for="only">Show only the counterfactual sentences</label>
"""


def spreadsheet_safe(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def write_delimited(out: TextIO, document: Document, findings: Findings, delimiter: str) -> None:
    header = [*document.fields, *COLUMNS]
    writer = csv.writer(out, delimiter=delimiter)
    writer.writerow(map(spreadsheet_safe, header))
    for item, result in findings:
        if late := item.fields.keys() - document.fields:
            raise IfonlyError(
                f"{document.name}, line {item.fields['row']}: the key {min(late)!r} is in none of the first "
                "lines, so a table has no column for it. Write JSON Lines instead."
            )
        row = item.fields | result.as_dict() | {"is_counterfactual": int(result.is_counterfactual)}
        writer.writerow(spreadsheet_safe(as_text(row.get(column))) for column in header)


def write_json_lines(out: TextIO, document: Document, findings: Findings) -> None:
    for item, result in findings:
        line = json.dumps(item.fields | result.as_dict(), ensure_ascii=False)
        # Some readers end a line at these too.
        out.write(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n")


def write_html(out: TextIO, document: Document, findings: Findings) -> None:
    out.write(_PAGE.format(name=escape(document.name), legend=legend()))
    for item, result in findings:
        fields = {name: value for name, value in item.fields.items() if name not in ("start", "end")}
        about = [f"{name}: {as_text(value)}" for name, value in fields.items()]
        about += [f"counterfactual, {result.probability:.2f}"] if result.is_counterfactual else []
        out.write(
            f'<p class="{"yes" if result.is_counterfactual else "no"}">'
            f"{highlight(result.sentence, result.offsets)}<small>{escape(' | '.join(about))}</small></p>\n"
        )
    out.write("</body></html>\n")


def write_text(out: TextIO, document: Document, findings: Findings) -> None:
    console = Console(file=out, soft_wrap=True, highlight=False)
    for item, result in findings:
        # A control character in the user's text could command the terminal.
        text = Text(_CONTROL.sub(" ", result.sentence), style="" if result.is_counterfactual else "dim")
        for label, span in result.marks().items():
            text.stylize(_COLOURS[label], span.start, span.end + 1)
        place = item.fields["row" if document.text_column else "line"]
        verdict = "yes" if result.is_counterfactual else "no"
        console.print(Text(f"{place:>4} {verdict:<3} {result.probability:.2f} "), text)
        for label, span in list(result.marks().items())[1:]:
            console.print(
                " " * 13, Text(f"{label.lower()}:", _COLOURS[label]), Text(_CONTROL.sub(" ", span.text))
            )


WRITERS: dict[str, Callable[[TextIO, Document, Findings], None]] = {
    "csv": partial(write_delimited, delimiter=","),
    "tsv": partial(write_delimited, delimiter="\t"),
    "jsonl": write_json_lines,
    "html": write_html,
    "text": write_text,
}
