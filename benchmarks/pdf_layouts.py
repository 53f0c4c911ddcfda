"""Typeset known sentences in many layouts, and count how many of them the PDF reader gives back whole.

python benchmarks/pdf_layouts.py [--held-out] [--keep FOLDER]

It needs `pdflatex` and `chromium` on the PATH. On Debian, install chromium, fonts-liberation,
fonts-dejavu-core, lmodern, texlive-latex-recommended and texlive-fonts-recommended.
The reader was developed on the layouts of `DEVELOPMENT`. Those of `HELD_OUT` are only for reporting.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ifonly.corpus.readers.documents import ReadOptions, read_document
from ifonly.errors import InputWarning

SENTENCES = Path(__file__).with_name("pdf_sentences.txt").read_text(encoding="utf-8").splitlines()
HEADINGS = ["Background", "The Summer of the Drought", "What the company knew", "Costs", "Other Remedies"]
PARAGRAPHS = 100  # in each document


@dataclass(frozen=True)
class Latex:
    preamble: str
    columns: int = 1  # More than one uses `multicol`, which allows only floats as wide as the page.


@dataclass(frozen=True)
class Browser:
    style: str
    has_header: bool = True  # Chromium prints the date, the title, the address and the page number.


DEVELOPMENT = {
    "pdflatex: two columns, microtype": Latex(
        r"\documentclass[twocolumn]{article}\usepackage[T1]{fontenc}\usepackage{lmodern,microtype}"
    ),
    "pdflatex: two columns, Times, 11 pt, heads": Latex(
        r"\documentclass[twocolumn,11pt,twoside]{article}\usepackage{times,microtype}\pagestyle{headings}"
    ),
    "pdflatex: one column, 12 pt": Latex(r"\documentclass[12pt]{article}"),
    "pdflatex: double spacing, line numbers": Latex(
        r"\documentclass[12pt]{article}\usepackage{setspace,lineno}\doublespacing\linenumbers"
    ),
    "pdflatex: bitmap fonts, A5": Latex(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage[a5paper]{geometry}"
    ),
    "Chromium: serif": Browser("body {font: 12pt 'Liberation Serif'}"),
    "Chromium: two columns, justified": Browser(
        "body {font: 10pt/1.3 'DejaVu Serif'; columns: 2; text-align: justify}"
    ),
    "Chromium: three columns, indents": Browser(
        "body {font: 9pt 'Liberation Sans'; columns: 3} p {margin: 0; text-indent: 1em}", has_header=False
    ),
}
HELD_OUT = {
    "pdflatex: two columns, Palatino, microtype": Latex(
        r"\documentclass[twocolumn,a4paper]{article}\usepackage{mathpazo}\usepackage[margin=2cm]{geometry}"
        r"\usepackage[stretch=40,shrink=40]{microtype}\usepackage[font=small]{caption}"
    ),
    "pdflatex: two columns, KOMA-Script, no indents": Latex(
        r"\documentclass[twocolumn,parskip=half,headsepline]{scrartcl}\usepackage[T1]{fontenc}"
        r"\usepackage{charter,microtype}\pagestyle{headings}"
    ),
    "pdflatex: three columns, microtype": Latex(
        r"\documentclass{article}\usepackage{times,microtype,multicol}\usepackage[margin=15mm]{geometry}", 3
    ),
    "pdflatex: AMS article": Latex(r"\documentclass{amsart}\usepackage{microtype}\title{Drought}"),
    "pdflatex: ragged, Helvetica, wide spacing": Latex(
        r"\documentclass[11pt]{article}\usepackage{helvet,setspace}\renewcommand\familydefault{\sfdefault}"
        r"\onehalfspacing\raggedright\setlength\parskip{8pt}"
    ),
    "Chromium: sans-serif, wide spacing": Browser(
        "body {font: 11pt/1.7 'DejaVu Sans'; max-width: 32em; margin: auto} figcaption {font-size: 85%}"
    ),
    "Chromium: two columns, ragged, A5": Browser(
        "@page {size: A5} body {font: 9pt/1.25 'Liberation Serif'; columns: 2}", has_header=False
    ),
    "Chromium: text around figures": Browser(
        "body {font: 11pt/1.4 'Liberation Sans'; text-align: justify}"
        "figure {float: right; width: 35%; margin: 1em; font-size: 9pt}"
    ),
    "Chromium: typewriter, double spacing": Browser(
        "body {font: 12pt/2 'Liberation Mono'} p {margin: 0; text-indent: 3em} blockquote {line-height: 1}"
    ),
}


@dataclass(frozen=True)
class Part:
    kind: str  # heading, paragraph, quotation, list, table or figure
    sentences: list[str]
    note: list[str]  # A footnote, whose mark follows the first sentence.


def make_parts(seed: str) -> list[Part]:
    """Draw a document. Some footnotes are long enough to run on to the next page."""
    rng, parts = random.Random(seed), []
    for number in range(PARAGRAPHS):
        if number % 12 == 0:
            parts.append(Part("heading", [rng.choice(HEADINGS)], []))
        note = rng.sample(SENTENCES, rng.choice([1, 1, 2, 3, 9])) if rng.random() < 0.3 else []
        parts.append(Part("paragraph", rng.sample(SENTENCES, rng.randint(2, 8)), note))
        if rng.random() < 0.3:
            kind = rng.choice(["quotation", "list", "table", "figure"])
            parts.append(Part(kind, rng.sample(SENTENCES, 2), []))
    return parts


def to_latex(parts: list[Part], layout: Latex) -> str:
    body = []
    for number, part in enumerate(parts):
        first, rest = part.sentences[0], " ".join(part.sentences[1:])
        note = rf"\footnote{{{' '.join(part.note)}}}" if part.note else ""
        is_wide = layout.columns > 1 or number % 4 == 0
        environment, where = (f"{part.kind}*", "t") if is_wide else (part.kind, ["t", "b", "ht"][number % 3])
        content = (
            r"\begin{tabular}{lrr}Town & Homes & Days\\\hline Eastwick & 410 & 53\\Upper Marden & 395 & 48"
            r"\end{tabular}"
            if part.kind == "table"
            else r"\fbox{\parbox[b][3cm]{4cm}{Level in metres\vfill June\hfill July\hfill August}}"
        )
        floating = (
            rf"\begin{{{environment}}}[{where}p]\centering {content}"
            rf"\caption{{Supply. {first} {rest}}}\end{{{environment}}}"
        )
        forms = {
            "heading": rf"\section{{{first}}}",
            "paragraph": f"{first}{note} {rest}",
            "quotation": rf"\begin{{quote}}{first} {rest}\end{{quote}}",
            "list": rf"\begin{{itemize}}\item {first} \item {rest}\end{{itemize}}",
        }
        body.append(forms.get(part.kind, floating))
    text = "\n\n".join(body)
    if layout.columns > 1:
        text = rf"\begin{{multicols}}{{{layout.columns}}}{text}\end{{multicols}}"
    return rf"{layout.preamble}\begin{{document}}{text}\end{{document}}"


def to_html(parts: list[Part], layout: Browser) -> str:
    body, notes = [], []
    for number, part in enumerate(parts):
        first, rest = part.sentences[0], " ".join(part.sentences[1:])
        notes += [f"<li>{' '.join(part.note)}"] if part.note else []
        mark = f"<sup>{len(notes)}</sup>" if part.note else ""
        caption = f"<figcaption>{part.kind.title()} {number}: Supply. {first} {rest}</figcaption>"
        forms = {
            "heading": f"<h2>{first}</h2>",
            "paragraph": f"<p>{first}{mark} {rest}</p>",
            "quotation": f"<blockquote>{first} {rest}</blockquote>",
            "list": f"<ul><li>{first}<li>{rest}</ul>",
            "table": "<figure><table cellpadding=6><tr><th>Town<th>Homes<tr><td>Eastwick<td>410"
            f"<tr><td>Upper Marden<td>395</table>{caption}</figure>",
            "figure": f"<figure><div style='height: 3cm; border: solid'>Level</div>{caption}</figure>",
        }
        body.append(forms[part.kind])
    return (
        f"<!doctype html><html lang=en><title>The drought</title><style>{layout.style}</style>"
        f"{''.join(body)}<h2>Notes</h2><ol style='font-size: 85%'>{''.join(notes)}</ol>"
    )


def typeset(parts: list[Part], layout: Latex | Browser, pdf: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(layout, Latex):
            Path(scratch, "a.tex").write_text(to_latex(parts, layout), encoding="utf-8")
            command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
        else:
            Path(scratch, "a.html").write_text(to_html(parts, layout), encoding="utf-8")
            command = [
                *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
                *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
                *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
                *([] if layout.has_header else ["--no-pdf-header-footer"]),
                *(f"--user-data-dir={scratch}/profile", "--print-to-pdf=a.pdf", "a.html"),
            ]
        subprocess.run(command, cwd=scratch, check=True, capture_output=True)
        pdf.write_bytes(Path(scratch, "a.pdf").read_bytes())


def read_rows(pdf: Path) -> list[str]:
    with pdf.open("rb") as stream, warnings.catch_warnings(action="ignore", category=InputWarning):
        return [item.sentence for item in read_document(stream, pdf.name, ".pdf", ReadOptions()).items]


def count_whole(written: list[str], rows: list[str]) -> int:
    """Count the sentences that are a row, by their letters and digits. A list's "3." may stand before one."""
    rows = [re.sub(r"^\d+\. ", "", row) for row in rows]
    expected, found = (Counter(re.sub(r"[\W_]", "", text) for text in texts) for texts in (written, rows))
    return (expected & found).total()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="use the layouts that are only for reporting")
    parser.add_argument("--keep", type=Path, help="keep the PDFs in this folder, and reuse those in it")
    arguments = parser.parse_args()
    print("| Layout | Sentences | Whole |\n|---|--:|--:|")
    all_written = all_whole = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for name, layout in (HELD_OUT if arguments.held_out else DEVELOPMENT).items():
            parts, pdf = make_parts(seed=name), folder / (re.sub(r"\W+", "-", name) + ".pdf")
            if not pdf.exists():
                typeset(parts, layout, pdf)
            written = [
                text for part in parts if part.kind != "heading" for text in part.sentences + part.note
            ]
            whole = count_whole(written, read_rows(pdf))
            print(f"| {name} | {len(written):,} | {whole / len(written):.1%} |", flush=True)
            all_written, all_whole = all_written + len(written), all_whole + whole
    print(f"| All | {all_written:,} | {all_whole / all_written:.1%} |")


if __name__ == "__main__":
    main()
