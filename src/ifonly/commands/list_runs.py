"""`ifonly list`: show a profile's runs, best first."""

import json
from typing import Annotated

import typer

from ifonly.commands.options import Data, Out
from ifonly.commands.terminal import console


def list_runs(
    profile: Annotated[str | None, typer.Argument(help="Default: the runs made by hand.")] = None,
    out: Out = None,
    data: Data = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print fractions, as JSON.")] = False,
) -> None:
    """List runs, best first, with their dev and out-of-fold scores. No test score is shown."""
    from ifonly.commands.running import listing, summary
    from ifonly.runs.status import run_statuses

    statuses = {status.name: status for status in run_statuses(profile, data, out)}
    rankings = listing.rank_runs([status.folder for status in statuses.values() if status.folder])
    if as_json:
        print(json.dumps([listing.describe(run, statuses[run.name]) for runs in rankings for run in runs]))
        damaged = {name: str(status) for name, status in statuses.items() if not status.folder}
        summary.print_reasons(console(stderr=True), "Not listed:", damaged)
        return
    for runs in rankings:
        listing.print_ranking(console(), runs, statuses)
    if not rankings:
        whose = f"of {profile}" if profile else "made by hand. For a profile's, name it: ifonly list quick"
        print(f"There are no runs {whose}")
    shown = {run.name for runs in rankings for run in runs}
    reasons = {
        name: str(status)
        for name, status in statuses.items()
        if not status.current_folder and (name in shown or not status.folder)
    }
    summary.print_reasons(console(), "Not current:", reasons)
