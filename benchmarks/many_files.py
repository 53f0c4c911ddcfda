"""Measure the peak memory and CPU time of `ifonly predict` on folders of 100 to 10,000 made-up files.

python benchmarks/many_files.py --model base
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SENTENCES = (
    "The shop in street {} opens at nine.",
    "If we had left on day {}, we would have caught the train.",
    "Parcel {} came on time and was well packed.",
    "We counted {} birds on the lake.",
    "Nobody was in room {} that morning.",
)


def write_files(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        text = " ".join(sentence.format(number) for sentence in SENTENCES)
        (folder / f"{number:05}.txt").write_text(text, encoding="utf-8")


def measure(folder: Path, output: Path, options: list[str]) -> tuple[float, float]:
    """Run the command in a process of its own, and return its peak memory in MB and its CPU seconds."""
    command = [sys.executable, "-m", "ifonly", "predict", str(folder), "--output", str(output), *options]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_maxrss * unit / 1e6, usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options go to `ifonly predict`.",
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("--files", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--extension", default="csv", help="of the output")
    options, passed_on = parser.parse_known_args()
    print("| Files | Sentences | Peak memory, MB | CPU seconds |\n|---|---|---|---|")
    for count in options.files:
        with tempfile.TemporaryDirectory() as root:
            folder = Path(root) / "texts"
            write_files(folder, count)
            memory, seconds = measure(folder, Path(root) / f"found.{options.extension}", passed_on)
        print(f"| {count:,} | {count * len(SENTENCES):,} | {memory:.0f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
