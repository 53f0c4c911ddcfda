"""Write PDFs with each piece of text exactly where a test wants it."""

import io

from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure


def draw_pdf(*pages, picture_on=()):
    """Each page is a list of (x, y, text) or (x, y, text, size), in points from the bottom left."""
    saved = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}), PdfPages(saved) as pdf:
        for number, pieces in enumerate(pages, start=1):
            figure = Figure((8.5, 11), dpi=72)
            for x, y, text, *size in pieces:
                figure.text(x / 612, y / 792, text, size=size[0] if size else 10)
            if number in picture_on:
                figure.figimage([[0, 1], [1, 0]])
            pdf.savefig(figure)
    return saved.getvalue()
