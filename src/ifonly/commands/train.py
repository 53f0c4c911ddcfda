"""`ifonly train`: fine-tune on a user's labels."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ifonly.commands.options import Encoding, Sheet, TextColumn
from ifonly.commands.terminal import console, interruptible, print_scores


def train(
    table: Annotated[Path, typer.Argument(help="Labelled sentences: CSV, TSV, JSON, Parquet or .xlsx.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the model.")],
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="An encoder on the hub, or a folder. Default: roberta-base."),
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR|base", help="Go on from this saved or shipped model."),
    ] = None,
    text_column: TextColumn = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: found by itself.")
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The label that means counterfactual, where labels are words."),
    ] = None,
    sheet: Sheet = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Default: 3, and more for a small table.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Default: to suit the backbone.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="For new weights and the batches.")] = 0,
    shortcuts: Annotated[
        bool, typer.Option("--shortcuts", help="Predict faster, in int8 first, if dev loses nothing.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the model in --out. Your other files there stay.")
    ] = False,
    frozen_layers: Annotated[
        int | None, typer.Option(min=0, help="The lowest layers, which stay as they are. Default: a third.")
    ] = None,
    dropout: Annotated[float, typer.Option(min=0, max=0.99, help="In the backbone, while it trains.")] = 0.0,
    layer_decay: Annotated[float, typer.Option(help="Each layer's rate, as a share of the one above.")] = 1.0,
    lora_rank: Annotated[
        int,
        typer.Option(min=0, help="Above 0, train an adapter of this rank, which takes megabytes. Try 16."),
    ] = 0,
    encoding: Encoding = None,
) -> None:
    """Fine-tune on your own labelled table, and save a model for `ifonly predict`."""
    from ifonly.tables.labels import read_own_labels

    say = console().print
    with interruptible("The same command goes on from the last checkpoint."):
        labels = read_own_labels(
            table, text_column, label_column, sheet, say, not start, encoding, positive=positive
        )
        # This loads torch, which is slow, so the table is checked first.
        from ifonly.training.fine_tuning import Options, fine_tune

        options = Options(
            backbone=backbone,
            start=start,
            epochs=epochs,
            learning_rate=learning_rate,
            seed=seed,
            shortcuts=shortcuts,
            replace=force,
            frozen_layers=frozen_layers,
            dropout=dropout,
            layer_decay=layer_decay,
            lora_rank=lora_rank,
        )
        for name, trained in fine_tune(labels, out, options, say).items():
            if trained.scores_before:
                print_scores(f"{name.capitalize()} before training, on dev", trained.scores_before)
            print_scores(f"{name.capitalize()}, on dev", trained.part.dev_scores)
    say(f"Saved the model. Use it with: ifonly predict FILE --model {shlex.quote(str(out))}")
