"""Read a file's content as `ifonly predict` does, without a model."""

import io

from ifonly.corpus.readers.documents import ReadOptions, read_document

YES, NO = "Had we run, we would have won.", "The shop is shut today."


def items(content, suffix=".csv", **options):
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return list(read_document(stream, f"a{suffix}", suffix, ReadOptions(**options)).items)


def texts(content, suffix=".csv", **options):
    return [item.sentence for item in items(content, suffix, **options)]


def flat(content, suffix, **options):
    """The sentences, with one space between words."""
    return [" ".join(text.split()) for text in texts(content, suffix, **options)]
