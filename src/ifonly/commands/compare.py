"""`ifonly compare`: tell whether one run is really better than another."""

import json
import sys
from typing import Annotated

import typer

from ifonly.commands.options import Data, Out

_MOST_SHOWN = 5
_ROWS = {"oof": "out-of-fold", "dev": "dev", "test": "test"}
Run = Annotated[str, typer.Argument(metavar="RUN", help="A name that `ifonly list` shows, or a run folder.")]


def compare(
    first: Run,
    second: Run,
    dev: Annotated[bool, typer.Option("--dev", help="Compare on dev, even if both have folds.")] = False,
    test: Annotated[
        bool, typer.Option("--test", help="Compare on test: to report, never to choose.")
    ] = False,
    subtask: Annotated[
        int | None, typer.Option(min=1, max=2, help="For two joint runs. Default: the first that both serve.")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="Where to look for the names. Default: in all.")] = None,
    data: Data = None,
    out: Out = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print fractions, as JSON.")] = False,
) -> None:
    """Give the paired bootstrap of two runs' F1, and the sentences on which they differ."""
    from ifonly.columns import ID, SENTENCE
    from ifonly.runs.comparison import compare_folders, find_run, why_not_current
    from ifonly.tables.escapes import terminal_safe

    paths = [find_run(name, profile, out) for name in (first, second)]
    found = compare_folders(paths, "test" if test else "dev" if dev else None, data, subtask)
    for name, path in zip((first, second), paths, strict=True):
        if reason := why_not_current(path):
            print(f"Warning: {name} is {reason}.", file=sys.stderr)
    if as_json:
        names = ("difference", "low", "high", "on", "rows", "subtask", "f1s")
        figures = {name: getattr(found, name) for name in names}
        print(json.dumps(figures | {"differing": found.differing.to_dict("records")}))
        return
    print(f"Subtask {found.subtask}, F1 on {found.rows:,} {_ROWS[found.on]} rows")
    for run, f1, is_optimistic in zip((first, second), found.f1s, found.is_optimistic, strict=True):
        print(
            f"{100 * f1:7.2f}  {run}"
            + (" (optimistic: these rows made choices for it)" if is_optimistic else "")
        )
    interval = f"{100 * found.low:+.2f} to {100 * found.high:+.2f}"
    print(f"{100 * found.difference:+7.2f}  the first minus the second; 95% interval {interval}")
    if found.low <= 0 <= found.high:
        print("These sentences cannot tell the two apart.")
    else:
        print(f"The {'first' if found.low > 0 else 'second'} is better. Another seed may still differ.")
    print(f"\nThey answer {len(found.differing):,} sentences differently.")
    for name, gains in (("first", found.differing["gain"]), ("second", -found.differing["gain"])):
        won = found.differing.loc[gains[gains > 0].sort_values(ascending=False, kind="stable").index]
        print(f"\nThe {name} is better on {len(won):,}" + (", such as:" if len(won) else "."))
        for number, sentence in won[[ID, SENTENCE]].head(_MOST_SHOWN).itertuples(index=False):
            print(terminal_safe(f"  {number}  {sentence}"))
