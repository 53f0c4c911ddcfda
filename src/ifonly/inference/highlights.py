"""Show a sentence with its spans marked, as HTML. All text is escaped."""

from itertools import pairwise

from markupsafe import Markup, escape

from ifonly.columns import ROLES, Offsets

# Each role has its own underline too, so that colour is not the only difference.
_STYLES = {
    ("antecedent",): "background:#cfe5ff;color:#111;border-bottom:2px solid #1f66b3",
    ("consequent",): "background:#ffe2b8;color:#111;border-bottom:2px dotted #b35c00",
    ROLES: "background:#e3d3f5;color:#111;border-bottom:3px double #6a3d9a",
}
# GitHub drops the styles from a notebook's outputs. These tags show only then, as bold and as italics.
_TAGS = {"antecedent": "strong", "consequent": "em"}


class Html(Markup):
    """HTML that is safe to embed, and that Jupyter shows as such."""

    def _repr_html_(self) -> str:
        # Without these classes, Jupyter would set whatever lies between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self}</div>'


def highlight(sentence: str, offsets: Offsets) -> Html:
    spans = dict(zip(ROLES, (offsets[:2], offsets[2:]), strict=True))
    edges = {0, len(sentence)} | {
        edge for start, end in spans.values() if start >= 0 for edge in (start, end + 1)
    }
    pieces = []
    for first, stop in pairwise(sorted(edges)):
        roles = tuple(role for role, (start, end) in spans.items() if start <= first <= end)
        pieces.append(_marked(sentence[first:stop], roles) if roles else escape(sentence[first:stop]))
    return Html("".join(pieces))


def legend() -> Html:
    marks = " ".join(_marked("both" if roles == ROLES else roles[0], roles) for roles in _STYLES)
    return Html(f"<p>{marks}</p>")


def _marked(text: str, roles: tuple[str, ...]) -> str:
    marked = f'<span title="{" and ".join(roles)}" style="{_STYLES[roles]}">{escape(text)}</span>'
    for role in roles:
        marked = f'<{_TAGS[role]} style="font-weight:inherit;font-style:inherit">{marked}</{_TAGS[role]}>'
    return marked
