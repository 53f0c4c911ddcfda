"""Show rates to people, per 1,000 sentences: as a table, a plot, or a page with both."""

import base64
import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ifonly.corpus.study.groups import group_labels
from ifonly.corpus.study.rates import COUNTS, ESTIMATES, Rates, format_ratio
from ifonly.tables.escapes import terminal_safe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {"flagged": "#1f66b3", "corrected": "#d9822b", "ratio": "#333333"}
_MAX_PLOTTED, _LONGEST_LABEL, _WIDEST_RATIO = 150, 48, 32
_MEANINGS = {
    "flagged": "The flagged rate counts the model's verdicts, errors included. Its 95% interval is for the "
    "rate at which the model flags text like the group's.",
    "corrected": "The corrected rate estimates the true one from the checked rows. Its 95% interval also "
    "allows for the errors that the check did not see.",
    "ratio": "A ratio of 1 means equal rates. Where no difference shows, the groups may still differ by as "
    "much as the ratio's interval allows.",
}
_PAGE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rates in {name}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
body {{ color: #111; background: #fff; }} h1 {{ font-size: 1.5rem; overflow-wrap: anywhere; }}
h2 {{ font-size: 1.1rem; }}
img {{ max-width: 100%; }} div {{ overflow-x: auto; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .2rem .7rem; border-bottom: 1px solid #ddd; text-align: left; }}
tr > :nth-child(n + {first_number}) {{ text-align: right; white-space: nowrap; }}
</style></head><body>
<h1>Counterfactual sentences in {name}</h1>
<p><strong>{answer}</strong></p>
<p>{summary}</p>
<img alt="A plot of the rates and intervals in the table below" src="data:image/svg+xml;base64,{plot}">
<div>{table}</div>
{notes}
<h2>Methods</h2>
<p>{methods}</p>
</body></html>
""")


def per_thousand(table: pd.DataFrame) -> pd.DataFrame:
    """Put each estimate with its interval into one cell, as in "7.5 (5.1 to 10.6)"."""
    shown = _names(table).map(lambda value: terminal_safe(value) or "(none)").rename(columns=terminal_safe)
    shown = shown.assign(**{name: table[name].map("{:,}".format) for name in COUNTS})
    for kind, figures in _estimates(table).items():
        if kind == "ratio":
            shown[kind] = [format_ratio(*row) for row in figures]
        else:
            shown[f"{kind} per 1,000"] = ["{:.1f} ({:.1f} to {:.1f})".format(*row) for row in 1000 * figures]
    return shown


def summarise(rates: Rates) -> str:
    whole = per_thousand(rates.whole).iloc[0]
    figures = ", ".join(f"{kind} {whole[f'{kind} per 1,000']}" for kind in _estimates(rates.whole))
    return f"In all, {whole['flagged']} of {whole['sentences']} sentences are flagged. Per 1,000: {figures}."


def plot_rates(rates: Rates) -> "Figure":
    """Draw each group's rates and ratio with their intervals. Of very many groups, the largest are drawn."""
    import matplotlib.pyplot as plt  # This is slow to import.

    rows = rates.groups.nlargest(_MAX_PLOTTED, "sentences").sort_index()
    estimates, places = _estimates(rows), np.arange(len(rows))
    size = 3.5 + 2.3 * len(estimates), 1.2 + 0.24 * len(rows)
    with plt.style.context(
        ["seaborn-v0_8-whitegrid", {"font.size": 9, "figure.constrained_layout.wspace": 0.06}]
    ):
        figure, _ = plt.subplots(1, len(estimates), figsize=size, sharey=True, layout="constrained")
        plt.close(figure)  # Jupyter would otherwise show it twice.
        for axes, (kind, figures) in zip(figure.axes, estimates.items(), strict=True):
            if kind == "ratio":
                _set_ratio_axis(axes, figures, _shorten(rates.against or ""))
            else:
                figures = 1000 * figures
                # One very wide interval would shrink all the others, so it is cut off and ends in an arrow.
                edge = min(figures.max(), 2 * max(figures[:, 0].max(), np.median(figures[:, 2])))
                axes.set(xlim=(0, 1.04 * edge), xlabel="per 1,000 sentences")
            (left, right), colour = axes.get_xlim(), _COLOURS[kind]
            value, low, high = np.clip(figures, left, right).T
            axes.hlines(places, low, high, color=colour)
            style: dict[str, Any] = {"color": colour, "markersize": 5, "clip_on": False, "in_layout": False}
            axes.plot(value, places, "o", **style)
            for ends, is_cut, arrow in ((low, figures[:, 1] < left, "<"), (high, figures[:, 2] > right, ">")):
                axes.plot(ends[is_cut], places[is_cut], arrow, **style)
            axes.set(title=f"{kind.capitalize()}, with 95% intervals", ylim=(len(rows) - 0.4, -0.6))
            axes.tick_params(axis="x", labeltop=len(rows) > 25)
        figure.axes[0].set_yticks(places, [*map(_shorten, group_labels(_names(rows)))], parse_math=False)
        if len(rows) < len(rates.groups):
            figure.suptitle(f"The {len(rows)} largest of {len(rates.groups):,} groups")
    return figure


def _set_ratio_axis(axes: Any, figures: np.ndarray, against: str) -> None:
    """Centre a logarithmic axis on 1, so that half and twice lie equally far from it."""
    doublings = np.abs(np.log2(np.clip(figures, 1 / _WIDEST_RATIO, _WIDEST_RATIO)))
    reach = max(1, int(np.ceil(np.nanmax(doublings))))
    ticks = [power for power in range(-reach, reach + 1) if reach < 4 or power % 2 == 0]
    axes.set(xscale="log", xlim=(2.0**-reach, 2.0**reach))
    axes.set_xticks(np.exp2(ticks), [f"1/{2**-power}" if power < 0 else 2**power for power in ticks])
    axes.minorticks_off()
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xlabel(f"times the rate of {against}", parse_math=False)


def make_page(rates: Rates) -> str:
    """Make one HTML file that needs no other."""
    from matplotlib import rc_context

    drawing = io.BytesIO()
    # The browser draws the labels, as it has fonts for scripts that matplotlib lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ifonly"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot_rates(rates).savefig(drawing, format="svg", metadata={"Date": None})
    notes = [*(_MEANINGS[kind] for kind in _estimates(rates.groups)), *rates.notes]
    with pd.option_context("display.max_colwidth", None):
        table = per_thousand(rates.groups).to_html(index=False, border=0, escape=True)
    return _PAGE.format(
        name=rates.name,
        first_number=len(_names(rates.groups).columns) + 1,
        answer=rates.answer,
        summary=summarise(rates),
        plot=base64.b64encode(drawing.getvalue()).decode(),
        table=Markup(table),
        notes=Markup("\n").join(Markup("<p>{}</p>").format(note) for note in notes),
        methods=rates.methods,
    )


def _shorten(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"…{label[-_LONGEST_LABEL:]}"


def _names(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[:, : table.columns.get_loc("sentences")]


def _estimates(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {kind: table[columns].to_numpy() for kind, columns in ESTIMATES.items() if columns[0] in table}
