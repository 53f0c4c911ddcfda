"""How every command prints, and how it ends on an interruption."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.console import Console


def console(stderr: bool = False) -> Console:
    # No markup and no wrapping: messages quote the user's text, and paths must stay whole to be copied.
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def interruptible(comfort: str) -> Iterator[None]:
    # Ending as on Ctrl-C removes drafts, and takes a kernel down with us. SIGINT is listed because
    # a shell starts its background jobs with that one ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        console(stderr=True).print(f"\nInterrupted. {comfort}")
        raise typer.Exit(130) from None


def print_scores(title: str, scores: dict[str, float]) -> None:
    print(title)
    for metric, value in scores.items():
        print(f"{metric.replace('_', ' ').capitalize():<12}{100 * value:6.2f}")
