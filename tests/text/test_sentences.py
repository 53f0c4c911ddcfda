"""Splitting whole texts and streams into sentences."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ifonly.text.sentences import LongSentenceWarning, split_lines, split_text, whole_lines

KNOWN = [
    "If the train had left on time, I would have met Mr. Okafor in Leeds.",
    "It rained.",
    "Had Dr. Lund seen the scan on Friday, she could have warned us.",
    "Why didn't you call me?",
    'I wish I had bought the 15" laptop.',
    "The U.S. Senate would have passed the bill if Maria Ortiz had voted.",
    "We paid $4.50 for it (tax included) in 2019.",
    "What a waste!",
    "Without the girls' help, Tom and I might never have finished.",
    "Prices rose by 3.5 per cent between March and June.",
    "She said that the road was shut, but nobody believed her.",
    "If I were you I would have asked Mrs. Bell for a refund.",
]


def assert_located(text, sentences):
    counted, line = 0, 1
    for sentence in sentences:
        assert sentence.text == sentence.text.strip() != ""
        assert text.startswith(sentence.text, sentence.start)
        passed = text[counted : sentence.start].replace("\r\n", "\n").replace("\r", "\n")
        counted, line = sentence.start, line + passed.count("\n")
        assert sentence.line == line
    assert "".join("".join(sentence.text for sentence in sentences).split()) == "".join(text.split())


def random_document(chance):
    """Quote, number and wrap known sentences, and return the text with the sentences that it holds."""
    width, paragraphs, expected = chance.randint(25, 100), [], []
    for number in range(1, chance.randint(2, 5)):
        sentences = chance.sample(KNOWN, chance.randint(2, 6))
        if chance.random() < 0.6:
            opener, closer = chance.choice(['""', "“”", "''", "‘’", "()", "[]"])
            first, last = sorted(chance.choices(range(len(sentences)), k=2))
            sentences[first] = opener + sentences[first]
            sentences[last] += closer
        sentences[0] = chance.choice(["", f"{number}. ", f"({number}) ", f"{number}) ", "- "]) + sentences[0]
        paragraphs.append(textwrap.fill(chance.choice([" ", "  "]).join(sentences), width))
        expected += sentences
    return "\n\n".join(paragraphs).replace("\n", chance.choice(["\n", "\r\n"])), expected


def test_known_sentences_come_back_after_random_wrapping_quoting_and_numbering():
    chance = random.Random(0)
    for _ in range(300):
        text, expected = random_document(chance)
        sentences = list(split_text(text))
        assert [" ".join(sentence.text.split()) for sentence in sentences] == expected, text
        assert_located(text, sentences)


PIECES = [
    *"aB é🙂.?!…\"'“”()[]:;->•\n\r\t\f\u2028\ud83d。",
    "\n\n",
    "Mr.",
    "The ",
    "TAXES ",
    "1.",
    " :)",
    "--",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_keeps_its_characters_offsets_and_lines(text):
    assert_located(text, list(split_text(text)))


@pytest.mark.parametrize("width", [60, 10**6], ids=["wrapped", "one line"])
def test_no_sentence_is_cut_in_a_very_long_paragraph(width):
    expected = KNOWN * 80
    text = textwrap.fill(" ".join(expected), width)
    sentences = list(split_text(text))
    assert [" ".join(sentence.text.split()) for sentence in sentences] == expected
    assert_located(text, sentences)


@pytest.mark.filterwarnings("ignore::ifonly.text.sentences.LongSentenceWarning")
@pytest.mark.parametrize("line", ["\n", "more seats\n", "We sat down. It rained on the\n", "and then the\n"])
def test_sentences_come_before_a_long_stream_has_been_read(line):
    lines = itertools.chain(["It began.\n"], itertools.repeat(line, 10_000))
    next(split_lines(lines))
    assert len(list(lines)) > 5_000


@pytest.mark.parametrize("split", [split_lines, whole_lines])
def test_a_far_too_long_sentence_is_kept_and_gets_a_warning(split):
    endless = "and so on " * 400 + "for ever"
    with pytest.warns(LongSentenceWarning, match="Line 3: 4,008 characters"):
        assert [sentence.text for sentence in split(["Yes.\n", "\n", endless])] == ["Yes.", endless]
    with warnings.catch_warnings(action="error"):
        assert len(list(split([endless[:1500]]))) == 1


def test_the_systems_python_splits_alike_where_it_is_an_older_patch_release():
    """Debian 12 has Python 3.11.2, whose regular expressions have bugs that were fixed in 3.11.5."""
    python = shutil.which("python3", path=os.defpath)
    ask = "import sys; print(list(sys.version_info[:3]))"
    version = python and subprocess.check_output([python, "-c", ask])
    if not version or not sys.version_info[:2] < tuple(json.loads(version)) < sys.version_info[:3]:
        pytest.skip("the system's Python is not an older patch release of this one")
    result = subprocess.run(
        [
            python,
            "-m",
            "pytest",
            "-n0",
            "-q",
            "--noconftest",
            "-p",
            "no:cacheprovider",
            Path(__file__).parent,
        ],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
