"""Read a file's content as `ifonly predict` does, without a model."""

import io
import zipfile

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


def word_file(body):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        archive.writestr("word/document.xml", f'<document xmlns="{namespace}"><body>{body}</body></document>')
    return saved.getvalue()


IF, THEN = "Had we run,", "we would have won."


def said(content, suffix, **options):
    return [
        (item.fields["speaker"], " ".join(item.sentence.split()))
        for item in items(content, suffix, **options)
    ]


def captions(*cues, suffix=".vtt"):
    blocks = [f"{at + 1}\n00:00:{at:02}.000 --> 00:00:{at + 1:02}.000\n{cue}" for at, cue in enumerate(cues)]
    text = "\n\n".join(blocks)
    return f"WEBVTT\n\n{text}" if suffix == ".vtt" else text.replace(".000", ",000")


# Ann's sentence is in two parts. Readers should give HEARD for TALK, in any format.
TALK = [("Ann Lee", IF), ("Bob Ray", "Mm-hmm."), ("Ann Lee", THEN), ("Bob Ray", NO)]

HEARD = [("Ann Lee", YES), ("Bob Ray", "Mm-hmm."), ("Bob Ray", NO)]
