"""Write PDFs with each piece of text exactly where a test wants it.

The font is Courier, in which every letter is 0.6 of the size wide.
"""

import io
from typing import NamedTuple

import pypdfium2


class Piece(NamedTuple):
    """Text at a place, in points from the bottom left of the page."""

    x: float
    y: float
    text: str
    size: float = 10
    stretch: float = 1  # Its letters are this many times as wide as usual.


def column(lines, x=72, y=700, size=10, step=12):
    """Set `lines` below each other."""
    return [Piece(x, y - step * at, line, size) for at, line in enumerate(lines)]


def draw_pdf(*pages, pictures=None):
    """Each page is a list of pieces, in the order of drawing. `pictures` maps pages to (width, height)."""
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    font = "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>"
    for number, pieces in enumerate(pages, start=1):
        content = "\n".join(
            f"BT /F {size} Tf {stretch} 0 0 1 {x} {y} Tm <{text.encode('cp1252').hex()}> Tj ET"
            for x, y, text, size, stretch in (Piece(*piece) for piece in pieces)
        )
        if picture := (pictures or {}).get(number):
            content += f"\n{picture[0]} 0 0 {picture[1]} 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F{font}>>>>"
            f"/Contents {2 + 2 * number} 0 R>>",
            f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, start=1))
    saved = io.BytesIO()
    with pypdfium2.PdfDocument(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>".encode()) as pdf:
        pdf.save(saved)  # This adds the table of the objects' offsets.
    return saved.getvalue()
