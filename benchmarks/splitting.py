"""Score and time the sentence splitter, and other splitters beside it. See docs/sentences.md.

python benchmarks/splitting.py PROSE [--against sentencex pysbd blingfire syntok nupunkt spacy] [--errors]

PROSE is a folder that holds novels/, addresses/, opinions/, gao/ and posts/.
"""

import argparse
import csv
import importlib
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ifonly.text.sentences import split_text

LABELS = Path(__file__).with_name("splitting_boundaries.csv")
# Ends are compared by the count of these characters before them, so closing marks may fall on either side.
# In opinions and reports, so may the numbers of pages and footnotes.
COUNTED = {"novels": r"[^\W_]", "addresses": r"[^\W_]", "opinions": r"[^\W\d_]", "gao": r"[^\W\d_]"}
MARGIN = 1_500  # A library reads this many characters on each side of an excerpt; pysbd is too slow for more.
Splitter = Callable[[str], Iterable[str]]


@dataclass(frozen=True)
class Excerpt:
    document: str
    text: str  # The whole document.
    start: int
    stop: int
    ends: list[int]


def read(path: Path) -> str:
    return path.read_bytes().decode("utf-8")


def read_excerpts(prose: Path) -> list[Excerpt]:
    with LABELS.open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return [
        Excerpt(document, read(prose / document), int(start), int(stop), [int(end) for end in ends.split()])
        for document, start, stop, ends in rows
    ]


def split_with_ifonly(text: str) -> list[str]:
    return [sentence.text for sentence in split_text(text)]


def load_library(name: str) -> Splitter:
    library = importlib.import_module("syntok.segmenter" if name == "syntok" else name)
    match name:
        case "sentencex":
            return partial(library.segment, "en")
        case "pysbd":
            return library.Segmenter(language="en", clean=False).segment
        case "blingfire":
            return lambda text: library.text_to_sentences(text).split("\n")
        case "syntok":
            return lambda text: [
                "".join(token.value for token in sentence)
                for paragraph in library.analyze(text)
                for sentence in paragraph
            ]
        case "nupunkt":
            return library.sent_tokenize
    pipeline = library.blank("en")
    pipeline.add_pipe("sentencizer")
    return lambda text: [sentence.text for sentence in pipeline(text).sents]


def by_paragraph(split: Splitter, text: str) -> list[str]:
    """Give a library each paragraph on one line, so that hard wrapping does not lower its score."""
    paragraphs = [" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", text)]
    return [sentence for paragraph in paragraphs if paragraph for sentence in split(paragraph)]


def score(name: str, split: Splitter, excerpts: list[Excerpt], margin: int, show_errors: bool) -> None:
    right = wrong = missed = 0
    counted = re.compile(COUNTED[Path(excerpts[0].document).parent.name])

    def count_letters(text: str) -> int:
        return len(counted.findall(text))

    for excerpt in excerpts:
        first = max(0, excerpt.start - margin)
        text = excerpt.text[first : excerpt.stop + margin]
        low, high = count_letters(text[: excerpt.start - first]), count_letters(text[: excerpt.stop - first])
        labelled = {low + count_letters(excerpt.text[excerpt.start : end]) for end in excerpt.ends}
        found, count = set(), 0
        for sentence in split(text):
            count += count_letters(sentence)
            found.add(count)
        if count != count_letters(text):
            raise SystemExit(f"{name} changed the text of {excerpt.document}.")
        labelled, found = ({end for end in ends if low < end < high} for ends in (labelled, found))
        right += len(found & labelled)
        wrong += len(found - labelled)
        missed += len(labelled - found)
        if show_errors and found != labelled:
            positions = [letter.end() for letter in counted.finditer(text)]
            for end in sorted(found ^ labelled):
                at = positions[end - 1]
                print("  ", "wrong" if end in found else "missed", repr(text[max(0, at - 40) : at + 30]))
    print(
        f"{name}: {right} right, {wrong} wrong, {missed} missed; "
        f"precision {right / (right + wrong):.1%}, recall {right / (right + missed):.1%}"
    )


def cpu_seconds(split: Splitter, texts: list[str], repeats: int = 1) -> float:
    """Measure the least CPU time that splitting all of `texts` takes."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        for text in texts:
            split(text)
        times.append(time.process_time() - began)
    return min(times)


def report_corpus(prose: Path) -> None:
    for kind in COUNTED:
        texts = {path.name: read(path) for path in sorted((prose / kind).glob("*.txt"))}
        began = time.process_time()
        lengths = [
            (len(sentence), name) for name, text in texts.items() for sentence in split_with_ifonly(text)
        ]
        rate = len(lengths) / (time.process_time() - began)
        long = sorted((entry for entry in lengths if entry[0] > 1_000), reverse=True)
        print(f"{kind}: {len(lengths):,} sentences, {rate:,.0f} a second; {len(long)} over 1,000: {long[:3]}")


def report_posts(prose: Path) -> None:
    texts = [read(path) for path in sorted((prose / "posts").glob("*.txt"))]
    joined = sum(sentence.count("\n") for text in texts for sentence in split_with_ifonly(text))
    print(f"posts: {joined:,} of {sum(len(text.splitlines()) for text in texts):,} are joined to the next")


def report_growth() -> None:
    unit = "(7) He said \"the 13\" one's fine :) Mr. Lee (who left) didn't. 'Why not? "
    for shape, text in [("one line", unit), ("wrapped", unit + "If the\n"), ("a list", "more seats\n")]:
        small, large = (
            cpu_seconds(split_with_ifonly, [text * (size // len(text))], 3) for size in (50_000, 500_000)
        )
        print(f"{shape}: ten times the text takes {large / small:.1f} times as long ({large:.2f} s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prose", type=Path)
    libraries = ["sentencex", "pysbd", "blingfire", "syntok", "nupunkt", "spacy"]
    parser.add_argument("--against", nargs="+", default=[], choices=libraries, help="install these first")
    parser.add_argument("--errors", action="store_true", help="show each of ifonly's errors")
    options = parser.parse_args()
    excerpts = read_excerpts(options.prose)
    splitters = {"ifonly": split_with_ifonly} | {
        name: partial(by_paragraph, load_library(name)) for name in options.against
    }
    samples = [excerpt.text[excerpt.start : excerpt.stop] for excerpt in excerpts]
    for name, split in splitters.items():
        for kind in COUNTED:
            chosen = [excerpt for excerpt in excerpts if excerpt.document.startswith(kind)]
            # ifonly reads whole documents, as it does in use.
            margin = max(len(excerpt.text) for excerpt in chosen) if split is split_with_ifonly else MARGIN
            score(f"{name}, {kind}", split, chosen, margin, options.errors and split is split_with_ifonly)
        print(f"{name}: {sum(map(len, samples)) / cpu_seconds(split, samples, 3):,.0f} characters a second")
    report_corpus(options.prose)
    report_posts(options.prose)
    report_growth()


if __name__ == "__main__":
    main()
