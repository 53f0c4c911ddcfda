"""Plot the training curves of several runs together, finished or not."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ifonly.errors import IfonlyError
from ifonly.runs.comparison import find_run
from ifonly.runs.folders import HISTORY, RunFolder
from ifonly.runs.outputs import Outputs
from ifonly.runs.profiles import BY_HAND
from ifonly.show.plots import compared_curves


def plot_curves(*names: str, profile: str | None = None, out: Path | str | None = None) -> Figure:
    """Name the runs as for `ifonly compare`. A cross-validated run shows its folds.

    A run that is still training, or was interrupted, shows what it has so far.
    """
    out, histories = Path(out) if out else None, {}
    for name in names:
        path = Outputs.of(Path(profile or BY_HAND).stem, out).unfinished_history(name)
        if path.is_file():
            histories[f"{name} (unfinished)"] = pd.read_csv(path)
            continue
        folder = RunFolder.open(find_run(name, profile, out))
        folds = {fold: folder.path.parent / fold for fold in folder.record.needs}
        for label, path in (folds if folder.record.is_pooled else {name: folder.path}).items():
            if not (path / HISTORY).is_file():
                raise IfonlyError(f"{label} has no {HISTORY}: it did not train with training.train here.")
            histories[label] = pd.read_csv(path / HISTORY)
    return compared_curves(histories)
