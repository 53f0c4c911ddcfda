"""Show rates to people, per 1,000 sentences: as a table, a plot, or a page with both."""

import base64
import io
import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from markupsafe import Markup

from ifonly.corpus.rates import Rates
from ifonly.corpus.shares import CORRECTED_COLUMNS, RATE_COLUMNS
from ifonly.documents.escapes import terminal_safe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KINDS = {"flagged": RATE_COLUMNS[2:], "corrected": CORRECTED_COLUMNS}
_MOST_PLOTTED, _LONGEST_LABEL = 150, 48
_MEANINGS = {
    "flagged": "The flagged rate counts the model's verdicts, errors included. Its 95% interval is for the "
    "rate at which the model flags text like the group's, and allows for a document's sentences being alike.",
    "corrected": "The corrected rate estimates the true one from the group's own checked rows. Its 95% "
    "interval also allows for the errors that the check did not see.",
}
_PAGE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rates in {name}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
body {{ color: #111; background: #fff; }} h1 {{ font-size: 1.5rem; overflow-wrap: anywhere; }}
img {{ max-width: 100%; }} div {{ overflow-x: auto; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .2rem .7rem; border-bottom: 1px solid #ddd; text-align: left; }}
tr > :nth-child(n + {first_number}) {{ text-align: right; white-space: nowrap; }}
</style></head><body>
<h1>Counterfactual sentences in {name}</h1>
<p><strong>{summary}</strong></p>
<img alt="A plot of the rates and intervals in the table below" src="data:image/svg+xml;base64,{plot}">
{notes}
<div>{table}</div>
</body></html>
""")


def per_thousand(table: pd.DataFrame) -> pd.DataFrame:
    """Put each rate with its interval into one cell, as in "7.5 (5.1 to 10.6)"."""
    shown = _names(table).assign(**{name: table[name].map("{:,}".format) for name in RATE_COLUMNS[:2]})
    for kind, columns in _kinds(table).items():
        figures = 1000 * table[columns].to_numpy()
        shown[f"{kind} per 1,000"] = [f"{rate:.1f} ({low:.1f} to {high:.1f})" for rate, low, high in figures]
    return shown


def summary(rates: Rates) -> str:
    whole = per_thousand(rates.whole).iloc[0]
    figures = ", ".join(f"{kind} {whole[f'{kind} per 1,000']}" for kind in _kinds(rates.whole))
    return f"In all, {whole['flagged']} of {whole['sentences']} sentences are flagged. Per 1,000: {figures}."


def rate_plot(table: pd.DataFrame) -> "Figure":
    """Draw each group's rate with its interval. Of very many groups, only the largest are drawn."""
    from ifonly.show.plots import BLUE, ORANGE, canvas  # These are slow to import.

    rows, kinds = table.nlargest(_MOST_PLOTTED, "sentences").sort_index(), _kinds(table)
    figure, _ = canvas(len(kinds), width=4.5 + 2.5 * len(kinds), height=1.2 + 0.24 * len(rows))
    places = np.arange(len(rows))
    for axes, (kind, columns), colour in zip(figure.axes, kinds.items(), (BLUE, ORANGE), strict=False):
        rate, low, high = 1000 * rows[columns].to_numpy().T
        axes.hlines(places, low, high, color=colour)
        axes.plot(rate, places, "o", color=colour, markersize=5, clip_on=False)
        # One very wide interval would squeeze all the others, so it runs off the edge as an arrow.
        edge = 1.04 * min(high.max(), 2 * max(rate.max(), np.median(high)))
        cut = places[high > edge]
        axes.plot([edge] * len(cut), cut, ">", color=colour, clip_on=False, in_layout=False)
        axes.set(title=f"{kind.capitalize()}, with 95% intervals", xlabel="per 1,000 sentences")
        axes.set(xlim=(0, edge), ylim=(len(rows) - 0.4, -0.6))
        axes.set_yticks(places, [""] * len(rows))
        axes.tick_params(axis="x", labeltop=len(rows) > 25)
    labels = [", ".join(names) or "all" for names in _names(rows).to_numpy()]
    labels = [label if len(label) <= _LONGEST_LABEL else f"…{label[-_LONGEST_LABEL:]}" for label in labels]
    figure.axes[0].set_yticks(places, labels, parse_math=False)
    if len(rows) < len(table):
        figure.suptitle(f"The {len(rows)} largest of {len(table):,} groups")
    return figure


def rate_page(rates: Rates) -> str:
    """Make one HTML file that needs no other."""
    from matplotlib import rc_context

    drawing = io.BytesIO()
    # The browser draws the labels, as it has fonts for scripts that matplotlib lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "ifonly"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        rate_plot(rates.groups).savefig(drawing, format="svg", metadata={"Date": None})
    notes = [*(_MEANINGS[kind] for kind in _kinds(rates.groups)), *rates.notes]
    with pd.option_context("display.max_colwidth", None):
        table = per_thousand(rates.groups).to_html(index=False, border=0, escape=True)
    return _PAGE.format(
        name=rates.name,
        first_number=rates.groups.columns.get_loc("sentences") + 1,
        summary=summary(rates),
        plot=base64.b64encode(drawing.getvalue()).decode(),
        notes=Markup("\n").join(Markup("<p>{}</p>").format(note) for note in notes),
        table=Markup(table),
    )


def printable(text: object) -> str:
    """Blank out control characters, which could command a terminal or spoil a drawing."""
    return terminal_safe(str(text)).encode(errors="backslashreplace").decode()


def _names(table: pd.DataFrame) -> pd.DataFrame:
    names = table.iloc[:, : table.columns.get_loc("sentences")]
    return names.map(lambda value: printable(value) or "(none)").rename(columns=printable)


def _kinds(table: pd.DataFrame) -> dict[str, list[str]]:
    return {kind: list(columns) for kind, columns in _KINDS.items() if columns[0] in table}
