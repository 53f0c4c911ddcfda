"""`ifonly compare`: tell whether one run is really better than another."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Data

_MOST_SHOWN = 5
Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or one of outputs/reference/.")]


def compare(
    first: Run,
    second: Run,
    test: Annotated[bool, typer.Option("--test", help="Compare on test, to report. Choose on dev.")] = False,
    subtask: Annotated[
        int | None, typer.Option(min=1, max=2, help="For two joint runs. Default: the first that both serve.")
    ] = None,
    data: Data = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print fractions, as JSON.")] = False,
) -> None:
    """Give the paired bootstrap of two runs' F1, and the sentences on which they differ."""
    from ifonly.columns import ID, SENTENCE
    from ifonly.documents.escapes import terminal_safe
    from ifonly.runs.comparison import compare_folders

    found = compare_folders((first, second), "test" if test else "dev", data, subtask)
    if as_json:
        figures = {
            name: getattr(found, name) for name in ("difference", "low", "high", "on", "subtask", "f1s")
        }
        print(json.dumps(figures | {"differing": found.differing.to_dict("records")}))
        return
    print(f"Subtask {found.subtask}, F1 on {found.on}")
    for path, f1 in zip((first, second), found.f1s, strict=True):
        print(f"{100 * f1:7.2f}  {path}")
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
