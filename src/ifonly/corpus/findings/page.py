"""Write the findings as one HTML page: the totals, then each document's findings with what is around them."""

import shutil
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TextIO, TypeVar

from markupsafe import escape

from ifonly.columns import FILE, ROW
from ifonly.corpus.counting import Counts
from ifonly.corpus.findings.finding import Finding, counted
from ifonly.corpus.findings.inputs import file_of
from ifonly.corpus.readers.documents import Document
from ifonly.inference.highlights import highlight, legend
from ifonly.tables.records import as_text

_Member = TypeVar("_Member")

_MAX_COLLAPSED = 1000  # A collapsed section of this many sentences still opens quickly.
_BLOCKS_IN_A_PART = 100
_MAX_LISTED_OPEN = 8  # A longer list of documents would push the findings off the first screen.
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Counterfactuals in {name}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto; padding: 0 1rem; }}
body {{ color: #111; background: #fff; overflow-wrap: anywhere; }}
h1 {{ font-size: 1.6rem; }} h2 {{ font-size: 1.2rem; margin: 2rem 0 0; border-bottom: 1px solid #ccc; }}
.part p {{ border-left: 4px solid transparent; padding-left: .7rem; margin: .4rem 0; color: #595959; }}
.part p.yes {{ border-color: #1f66b3; color: #111; }} small {{ display: block; color: #595959; }}
summary {{ cursor: pointer; color: #1f66b3; margin: .6rem 0; }}
td, th {{ padding: 0 1.5rem 0 0; text-align: right; }} tr > :first-child {{ text-align: left; }}
/* The browser lays out only what is near the screen. */
.part {{ content-visibility: auto; contain-intrinsic-size: auto 12000px; }}
.part.short {{ content-visibility: visible; }}
section {{ content-visibility: auto; contain-intrinsic-size: auto 400px; }}
</style></head><body>
<h1>Counterfactuals in {name}</h1>
"""
_LIST = """<details{state}><summary>{count:,} documents</summary><table>
<tr><th>Document</th><th>Sentences</th><th>Counterfactual</th></tr>
"""


def write_html(out: TextIO, document: Document, findings: Iterable[Finding], about: dict[str, Any]) -> None:
    """Write the page. Its totals come first but are known last, so the rest waits in temporary files."""
    is_collection = bool(document.files)
    totals, number, without_findings = Counts(), 0, 0
    by_file = groupby(counted(findings, totals), lambda finding: file_of(finding.item, document))
    hidden_fields = {"start", "end", FILE} if is_collection else {"start", "end"}
    with _spool() as listing, _spool() as with_findings, _spool() as others:
        for number, (name, of_file) in enumerate(by_file, start=1):
            counts = Counts()
            with _spool() as body:
                for blocks in _chunks(_blocks(counted(of_file, counts), hidden_fields), _BLOCKS_IN_A_PART):
                    kind = "part" if len(blocks) == _BLOCKS_IN_A_PART else "part short"
                    body.write(f'<div class="{kind}">\n{"".join(blocks)}</div>\n')
                sections = with_findings if counts.flagged or not is_collection else others
                without_findings += sections is others
                sections.write(f'<section id="document-{number}"><h2>{escape(name)}</h2>\n')
                sections.write(f"<small>{counts.describe(with_rate=True)}</small>\n" if is_collection else "")
                _copy(body, sections)
                sections.write("</section>\n")
            listing.write(
                f'<tr><td><a href="#document-{number}">{escape(name)}</a></td>'
                f"<td>{counts.sentences:,}</td><td>{counts.flagged:,}</td></tr>\n"
            )
        out.write(_HEAD.format(name=escape(document.name)))
        out.write(f"<p><strong>{totals.describe(with_rate=True)}</strong></p>\n")
        model, threshold = about["ifonly_model"], about["ifonly_threshold"]
        out.write(f"<small>Model: {escape(model)}. Threshold: {threshold:g}.</small>\n")
        for failure in document.failures:
            out.write(f"<p>Left out: {escape(failure)}</p>\n")
        if number > 1:
            out.write(_LIST.format(state=" open" if number <= _MAX_LISTED_OPEN else "", count=number))
            _copy(listing, out)
            out.write("</table></details>\n")
        out.write(f"{legend()}\n")
        _copy(with_findings, out)
        if without_findings:
            out.write(f"<details><summary>Documents without a finding: {without_findings:,}</summary>\n")
            _copy(others, out)
            out.write("</details>\n")
    out.write("</body></html>\n")


def _blocks(findings: Iterable[Finding], hidden_fields: set[str]) -> Iterator[str]:
    """Yield a paragraph for each finding and its neighbours, and collapse the sentences between them."""
    for is_shown, run in groupby(_near_a_counterfactual(findings), itemgetter(0)):
        for chunk in _chunks((finding for _, finding in run), 1 if is_shown else _MAX_COLLAPSED):
            paragraphs = "".join(_paragraph(finding, hidden_fields, is_shown) for finding in chunk)
            summary = "1 other sentence" if len(chunk) == 1 else f"{len(chunk):,} other sentences"
            yield (
                paragraphs if is_shown else f"<details><summary>{summary}</summary>\n{paragraphs}</details>\n"
            )


def _near_a_counterfactual(findings: Iterable[Finding]) -> Iterator[tuple[bool, Finding]]:
    """Say of each sentence whether it or a neighbour is flagged. A table's rows are not neighbours."""
    for _, of_row in groupby(findings, lambda finding: finding.item.fields.get(ROW)):
        previous = current = None
        for following in chain(of_row, [None]):
            if current:
                window = (previous, current, following)
                yield any(finding.is_flagged for finding in window if finding), current
            previous, current = current, following


def _paragraph(finding: Finding, hidden_fields: set[str], is_shown: bool) -> str:
    item, result = finding
    if is_shown and not finding.is_flagged and not finding.reason_left_out:
        return f'<p class="no">{escape(result.sentence)}</p>\n'  # The flagged neighbour shows the place.
    about = [f"{name}: {as_text(value)}" for name, value in item.fields.items() if name not in hidden_fields]
    if not finding.is_flagged:
        about += [f"{finding.reason_left_out}, so not counted"] if finding.reason_left_out else []
        return f'<p class="no">{escape(result.sentence)}<small>{escape(" | ".join(about))}</small></p>\n'
    about.append(f"counterfactual, {result.probability:.2f}")
    marked = highlight(result.sentence, result.offsets)
    return f'<p class="yes">{marked}<small>{escape(" | ".join(about))}</small></p>\n'


def _chunks(members: Iterable[_Member], size: int) -> Iterator[list[_Member]]:
    remaining = iter(members)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _spool() -> IO[str]:
    return SpooledTemporaryFile(1 << 18, "w+", encoding="utf-8", errors="backslashreplace", newline="")


def _copy(spool: IO[str], out: IO[str]) -> None:
    spool.seek(0)
    shutil.copyfileobj(spool, out)
