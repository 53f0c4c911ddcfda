"""`ifonly evaluate`: score a model on a user's labelled table."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ifonly.commands.options import Encoding, Model, Sheet, TextColumn, resolve_model
from ifonly.commands.rates import AssumeNothing
from ifonly.commands.terminal import console, interruptible

_METRIC_NAMES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "kappa": "Kappa"}
_LONGEST_SHOWN = 300


def evaluate(
    table: Annotated[
        Path, typer.Argument(help="Labelled sentences, or a checked output of `ifonly sample`.")
    ],
    model: Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print fractions, as JSON.")] = False,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="P", min=0, max=1, help="Flag from this probability. Default: the model's own."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="No shortcuts: read every sentence, in float32.")
    ] = False,
    text_column: TextColumn = None,
    label_column: Annotated[str | None, typer.Option(metavar="NAME", help="Default: detected.")] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The label that means counterfactual, where labels are words."),
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    assume_nothing: AssumeNothing = False,
) -> None:
    """Score a model on your own labels: precision, recall, F1 and kappa, with its worst errors."""
    import ifonly
    from ifonly.corpus.study.scores import evaluate_model
    from ifonly.tables.labels import read_labelled_rows

    say = console(stderr=True).print
    with interruptible("No file was changed."):
        labelled = read_labelled_rows(
            table, text_column, label_column, sheet, say, encoding, spans=False, positive=positive
        )
        finder = ifonly.load(resolve_model(model), exact=exact, threshold=threshold)
        say(f"Model: {finder.version}")
        report = evaluate_model(finder, labelled, not assume_nothing, say)
    if as_json:
        print(json.dumps(report))
    else:
        _print_report(report)


def _print_report(report: dict[str, Any]) -> None:
    from ifonly.tables.escapes import terminal_safe

    weighting = ", weighted as they were drawn" if report["weighted"] else ""
    print(f"{report['rows']:,} rows{weighting}; {report['positives']:,} are counterfactual.")
    print(f"\n{'':<12}{'%':>6}   95% interval")
    for metric, name in _METRIC_NAMES.items():
        low, high = report["intervals"][metric]
        print(f"{name:<12}{100 * report[metric]:6.2f}   {100 * low:.1f} to {100 * high:.1f}")
    print("\nThreshold" + "".join(f"{name:>11}" for name in _METRIC_NAMES.values()))
    for scores in report["thresholds"]:
        figures = "".join(f"{100 * scores[metric]:11.1f}" for metric in _METRIC_NAMES)
        mark = "  <- used above" if scores["threshold"] == report["threshold"] else ""
        print(f"{scores['threshold']:9.3f}{figures}{mark}")
    for kind in ("false_alarms", "misses"):
        worst = report[f"worst_{kind}"]
        print(
            f"\n{kind.replace('_', ' ').capitalize()}: {report[kind]:,}." + (" The worst:" if worst else "")
        )
        for error in worst:
            text = terminal_safe(error["sentence"])
            text = text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."
            print(f"  row {error['row']:<5} {error['probability']:.3f}  {text}")
