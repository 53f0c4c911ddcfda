"""Check the sentence splitter on an example in which a bar marks each end."""

from ifonly.text.sentences import split_text


def texts(text):
    return [sentence.text for sentence in split_text(text)]


def assert_split_at_bars(example):
    assert texts(example.replace("|", "")) == [part.strip() for part in example.split("|")]
