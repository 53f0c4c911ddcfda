"""The report: one page that needs no other file and no network."""

import base64
import io
from pathlib import Path

from jinja2 import Template
from matplotlib.figure import Figure

from ifonly import __version__
from ifonly.show.display import Html

_TEMPLATE = Path(__file__).with_name("report.html")


class Report:
    """Blocks under headings. Adding a block again replaces it, so a cell can be rerun."""

    def __init__(self, title: str, notices: list[str]) -> None:
        self._title, self._notices = title, notices
        self._sections: dict[str, dict[str, tuple[str, Html]]] = {}

    def add(self, section: str, heading: str, content: Html | Figure, note: str = "") -> Html:
        """Put `content` on the page, and return it for the notebook to show."""
        html = _embed_image(content, f"{section}: {heading}") if isinstance(content, Figure) else content
        self._sections.setdefault(section, {})[heading] = (note, html)
        return Html("<h4>{}: {}</h4>{}").format(section, heading, html)

    def html(self) -> str:
        template = Template(_TEMPLATE.read_text(encoding="utf-8"), autoescape=True)
        return template.render(
            title=self._title, notices=self._notices, sections=self._sections, version=__version__
        )


def _embed_image(figure: Figure, description: str) -> Html:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160)
    return Html('<img alt="{}" width="{}" style="max-width:100%" src="data:image/png;base64,{}">').format(
        description, round(100 * figure.get_figwidth()), base64.b64encode(buffer.getvalue()).decode()
    )
