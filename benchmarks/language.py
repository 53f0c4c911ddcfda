"""Count the English sentences that are taken for foreign, and the foreign ones missed. See docs/sentences.md.

python benchmarks/language.py PROSE TABLE...

PROSE has a folder of English .txt files for each genre, and each TABLE has a `sentence` column.
A line of foreign_sentences.txt has a language's code and eight model-written sentences.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from ifonly.text.language import is_foreign
from ifonly.text.sentences import split_text

FOREIGN = Path(__file__).with_name("foreign_sentences.txt")
LENGTHS = ("long", "medium", "short", "shortest")


def report_english(name: str, sentences: list[str]) -> None:
    began = time.process_time()
    flagged = list(filter(is_foreign, sentences))
    rate = len(sentences) / (time.process_time() - began)
    print(f"{name}: {len(flagged)} of {len(sentences):,} flagged, at {rate:,.0f} sentences a second")
    for sentence in flagged:
        print("   ", " ".join(sentence.split())[:100])


def report_foreign() -> None:
    languages = [line.split("|")[1:] for line in FOREIGN.read_text(encoding="utf-8").splitlines()]
    for part, first in (("tuned on", 0), ("held out", len(LENGTHS))):
        for at, length in enumerate(LENGTHS, start=first):
            missed = [sentences[at] for sentences in languages if not is_foreign(sentences[at])]
            print(f"{part}, {length}: {len(languages) - len(missed)} of {len(languages)}; missed {missed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prose", type=Path)
    parser.add_argument("tables", type=Path, nargs="*")
    options = parser.parse_args()
    report_foreign()
    for table in options.tables:
        rows = pd.read_csv(table, sep="\t" if table.suffix == ".tsv" else ",")
        report_english(table.name, rows["sentence"].tolist())
    for genre in sorted(filter(Path.is_dir, options.prose.iterdir())):
        texts = (path.read_text(encoding="utf-8") for path in sorted(genre.glob("*.txt")))
        report_english(genre.name, [sentence.text for text in texts for sentence in split_text(text)])


if __name__ == "__main__":
    main()
