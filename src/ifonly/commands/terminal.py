"""Print the messages and warnings of every command, and end it on an interruption."""

import signal
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console

from ifonly.files import being_read

_MAX_WARNINGS = 10  # No more than this many of one kind are printed.


def console(stderr: bool = False) -> Console:
    """Make a console without markup or wrapping: messages quote the user's text, and paths get copied."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def interruptible(message: str) -> Iterator[None]:
    """End on Ctrl-C or SIGTERM with the notes that were added to the interruption, or else with `message`."""
    # Both signals raise KeyboardInterrupt, so that temporary files are removed and kernels are stopped.
    # SIGINT is set too, because a shell makes its background jobs ignore it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as interruption:
        console(stderr=True).print("\nInterrupted.", *getattr(interruption, "__notes__", [message]))
        raise typer.Exit(130) from None


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print the first few of ifonly's warnings of each kind as plain lines, and count the others."""
    printed: set[str] = set()
    counts = Counter[type[Warning]]()
    default_show = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *origin: Any, **more: Any) -> None:
        if category.__module__.partition(".")[0] != "ifonly":
            default_show(message, category, *origin, **more)
            return
        name = being_read.get()
        text = f"{name}: {message}" if name and name not in str(message) else str(message)
        if text not in printed:
            counts[category] += 1
            if counts[category] <= _MAX_WARNINGS:
                printed.add(text)
                _print_warning(text)

    with warnings.catch_warnings():
        # By default Python would hide a warning that an earlier file has caused too.
        warnings.filterwarnings("always", category=UserWarning, module=r"ifonly\.", append=True)
        warnings.showwarning = show
        try:
            yield
        finally:
            if left_out := sum(max(0, count - _MAX_WARNINGS) for count in counts.values()):
                _print_warning(f"{left_out:,} more like those above were not shown.")


def _print_warning(text: str) -> None:
    from tqdm import tqdm

    # This takes a progress bar off the screen, and draws it again below the line.
    tqdm.write(f"Warning: {text}", file=sys.stderr)


def print_scores(title: str, scores: dict[str, float]) -> None:
    """Print each score as a percentage, under `title`."""
    print(title)
    for metric, value in scores.items():
        print(f"{metric.replace('_', ' ').capitalize():<12}{100 * value:6.2f}")
