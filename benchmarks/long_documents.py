"""Measure how the CPU time of reading and splitting grows with a PDF's pages and with hours of captions.

python benchmarks/long_documents.py
"""

import io
import time
import warnings
from pathlib import Path

import pypdfium2

from ifonly.corpus.readers.documents import ReadOptions, read_document
from ifonly.corpus.readers.subtitles import format_time
from ifonly.errors import InputWarning

REPORT = Path(__file__).parents[1] / "tests" / "corpus" / "readers" / "documents" / "ferry.pdf"
LINES = ("The shop in street {} opens at nine. If we", "had left on day {}, we would have caught the train.")


def make_pdf(pages: int) -> bytes:
    """Repeat a report of three pages, with its running heads, footnotes and table."""
    report, pdf, saved = pypdfium2.PdfDocument(REPORT), pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(pages // len(report)):
        pdf.import_pages(report)
    pdf.save(saved)
    return saved.getvalue()


def make_captions(hours: int) -> bytes:
    """Write one speaker's rolling captions without a pause, so that all of them are one turn."""
    lines = [LINES[cue % 2].format(cue) for cue in range(hours * 1200 + 1)]
    cues = (
        f"{format_time(3 * cue)}.000 --> {format_time(3 * cue + 3)}.000\n{lines[cue]}\n{lines[cue + 1]}"
        for cue in range(len(lines) - 1)
    )
    return "\n\n".join(["WEBVTT", *cues]).encode()


def measure(content: bytes, suffix: str) -> tuple[int, float]:
    """Return the number of sentences and the CPU seconds."""
    started = time.process_time()
    count = sum(1 for _ in read_document(io.BytesIO(content), "input", suffix, ReadOptions()).items)
    return count, time.process_time() - started


def main() -> None:
    warnings.simplefilter("ignore", InputWarning)
    print("| Input | Sentences | CPU seconds | Per 1,000 sentences |\n|---|---|---|---|")
    for make, suffix, unit, sizes in (
        (make_pdf, ".pdf", "pages of PDF", (300, 3000)),
        (make_captions, ".vtt", "h of captions", (1, 10)),
    ):
        measure(make(3), suffix)  # This loads the libraries.
        for size in sizes:
            count, seconds = measure(make(size), suffix)
            print(
                f"| {size:,} {unit} | {count:,} | {seconds:.2f} | {1000 * seconds / count:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
