"""Splitting text into sentences. In the examples, a bar marks where a sentence ends."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import textwrap
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ifonly.text.sentences import LongSentenceWarning, split_lines, split_text, whole_lines

WITHIN_A_LINE = {
    "curly quotes": "She sighed.| “We lost.| If Jo had played, we would have won.| It is over.”| He left.",
    "straight quotes": 'He said, "It broke.| Had I known, I would have waited."| "Why?| Tell me."',
    "single quotes": "'It broke.| I wish I'd known.'| ‘Why?| You couldn’t have.’| Nobody knew.",
    "guillemets": "«It broke.| We left.»| It rained.",
    "brackets": "We left.| (It was late.| The bus had gone.)| [It rained.| We ran.]| That is all.",
    "a speaker": '"Why?" said Tom.| "Go!" Ann cried.| "Now?" I asked.| "Yes."| Tom said nothing.',
    "broken speech": "“But I thought--”| He stopped.| “You—” she began.",
    "an exclamation": "Oh! how I wish I had stayed!| Alas! it was too late.",
    "inch marks": 'The 24" screen is dim.| The 27" would have fit.| He is 6\' 2".| So am I.| We left.',
    "apostrophes": "The '90s were fun.| The boys' dog ran.| It was Ann's.| Rock 'n' roll lives.",
    "smileys": "It came late :( but works.| I like it. :)| Sad :-(| If only it were red ;)| We wait.",
    "a smiley in a conditional": "If I had known :( I would have left.| It is fine 🙂| The end.",
    "numbers": "(3) We met.| It rained.| 4. We left.| b) It was cold.| IV. We slept.| 2.1. It ended.",
    "titles": "If Mr. Will Ames had met Ms. May or Dr. J. R. Hart, e.g. On Tuesday, he would know.",
    "abbreviations": "It is No. 5 in the U.S. Army.| We left at 5 p.m. on Jan. 3 for the U.S.| It rained.",
    "words like abbreviations": "Ask me.| Bob was ill.| Ann said no.| I left in May.| Tom will miss.| Go.",
    "lower case": "it was ok.| wish i had gone.| so what?| ask me.| i met dr. lee at 5 p.m. today!| fine",
    "lower case in quotes": 'she said "we lost.| it is over."| i wish we had won.',
    "an ellipsis": "If only... well, no matter…| We left.| If I had known… I would have come.",
    "addresses": "See example.com/a?b=C or ASP.NET for 3.5 days.| It rained.|We left.",
    "a footnote": "It rained.[2]| We left.",
    "footnote marks": 'It rained.4| We sat.5,7| "Go."8-10| It was 2019.11| It ended.²| We left. [3]| Fine.',
    "numbers that are no footnotes": "Roy et al.12 put 3.5 Euros in Fig.2 Left, v2.12 Beta or No.5 Road.",
    "a case": "It lost.| See Ott v. Vale Elec. Co., 9 F. Supp. 3d 1, 4 (D. Mass. 2014).| Id. at 5.| True.",
    "a rule": "Had Fed. R. Civ. P. 56 or Pub. L. No. 9-1, 80 Stat. 7 applied, it would have won.| So be it.",
    "a subsection": "It is barred by Rule 8(b).| Ott agrees (see part I).| Vale does not.",
    "a history": "Ott, 2 F.3d 8 (1st Cir.) (en banc), cert. denied, 5 S. Ct. 9 (Mass. App. 1994), differs.",
    "a paper": "If Roy et al. (2020) had used Eqs. 2 and 3 (Fig. S1), S. aureus would have grown.| It died.",
    "a last abbreviation": "It is in Roy et al.| Lee sued Acme Corp.| We asked the Fed.| It is art.| Go.",
    "names like abbreviations": "I owe Ann.| Okay, ask Ed.| Let's go.",
    "a list on one line": "We need: |• more time |• less talk;| -a plan; and| -a vote.",
    "a heading on one line": "FOREIGN TRADE| Exports rose.| TAXES| The rate fell.| NASA Langley grew.",
    "shouting": "I REALLY WISH Ann had come.",
}
ACROSS_LINES = {
    "before I": "If the night train had not been held up for hours\nI would have slept.| We sat.",
    "before a name": "We would have had a much better time of it there had\nAnna come.",
    "after a title": "If we had asked Mr.\nHale, he would have come.",
    "after initials": "If it had not been for the long delay, the U.S.\nNavy would have sailed in June.",
    "before a number": "We would have moved to the coast in the spring of\n1998.| It was not to be.",
    "before a dash": "We would have moved to the coast in the early spring\n- or so we said - but never did.",
    "before a colon": "We would have moved to the coast but for one small\nthing: the house did not sell.",
    "narrow": "If the shop\nhad stocked\nit on Monday\nI would have\nbought two.",
    "uneven": "If the town had mended the old bridge by late\nautumn then\nwe would have crossed.",
    "no last stop": "If the town had mended the old bridge by late\nautumn then we would have crossed",
    "lower case prose": "if the town had mended the old bridge by late\nautumn we would have crossed.| oh.",
    "capitals": "IF THE COUNCIL HAD MENDED THE OLD BRIDGE\nLAST YEAR WE WOULD HAVE CROSSED.",
    "a quoted mail": "> If the council had mended the old bridge by late\n> autumn we would have crossed.",
    "a page break": "It shut.| If they had mended it last\n\n\nwinter, we would have crossed.",
    "a form feed": "It shut.| If they had mended it before last\n\n\fChristmas, we would have crossed.",
    "a page number": "If they had mended the bridge in\n\n- 12 -\n\fthe autumn, we would have crossed.",
    "a page break before a name": "If they had sent the plans for the new bridge to\n\nParis, we would know.",
    "a page break before I": "If they had sent the plans for the new bridge in time,\n\nI would have known.",
    "double spacing": "If they had mended the bridge\n\nlast winter, we would have\n\ncrossed.|\n\nWe swam.",
    "paragraphs": "We left without a word to anyone in the house|\n\nThe road was dark.|\n\nwe ran.",
    "a paragraph that ends in initials": "We sold most of it in the U.S.|\n\nChina bought the rest.",
    "headings": "Annual Report|\nSales rose everywhere.|\n\n# Costs|\nrent went up.|\n\nOutlook|\n\nfine.",
    "a long heading": "What we learned from the survey of our members|\nThe hall was cold.",
    "an underlined heading": "Costs|\n-----|\nRent went up.",
    "a letter": "Dear Ann,|\nI wish I had written sooner.",
    "answers": "should have had a longer break for the lunch|\nmore seats|\nwish i had|\nall good",
    "even answers": "the room was much too cold|\nthe talks ran over by a lot|\nwish we had had more time",
    "answers with a stop": "more seats|\nif the bus had come on time i would have made it|\nno|\nall good.",
    "answers with capitals": "More coffee would help|\nBetter chairs up front|\nShorter talks, too.",
    "answers with I": "The talks were much too long for one afternoon|\nI wish I had left|\nnothing else",
    "mixed answers": "Wish the talks had been a good deal shorter|\nnothing|\nmore coffee|\nAll good.",
    "answers with stops": "too long.|\nif the bus had come on time i would have made it|\nnothing.",
    "a whole conditional": "If it had been warmer I would have stayed|\nI would have liked more tea",
    "a chat with p.m.": "[1/2/24, 7:02 p.m.] Al: so late|\n[1/2/24, 7:03 p.m.] Bo: you should have run",
    "a long post": f"Hi!|\n{'come to our sale ' * 9}x.org/a|\nI wish I was there.|\nNo.|\nOk then.",
    "posts": "Nice!|\nIf it had been a little warmer we might have swum|\nlol no.|\nSo true.|\nwhat?|\nYes.",
    "names": "The Office of the County Clerk\nRecords would have kept them\nfor us.",
    "a citation": "The court in Ott, 2 F.3d 8, 11 (1st Cir.\n1994), would have held the same.",
    "a footnote before a break": "It rained all through the first week.12|\nWe stayed in.",
    "wrapped twice": "If they had mended the bridge by\nlate\nautumn, we would have gone over\nit.",
    "chat": "ann: if we had left at six like i said we should,|\nbo: we would still be late|\nann: true.",
    "timed chat": "[10:02] ann: wish i had seen the|\n[10:03] bo: the what|\n10:04 <cy> the game.",
    "exported chat": "3/4/24, 10:02 - Ann: wish i had gone and|\n3/4/24, 10:03 - Bo: me too.",
    "a wrapped bullet": "Notes:|\n- if we had left earlier we\n  would have won|\n- more seats",
}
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


def texts(text):
    return [sentence.text for sentence in split_text(text)]


def assert_split_at_bars(example):
    assert texts(example.replace("|", "")) == [part.strip() for part in example.split("|")]


def assert_located(text, sentences):
    counted, line = 0, 1
    for sentence in sentences:
        assert sentence.text == sentence.text.strip() != ""
        assert text.startswith(sentence.text, sentence.start)
        passed = text[counted : sentence.start].replace("\r\n", "\n").replace("\r", "\n")
        counted, line = sentence.start, line + passed.count("\n")
        assert sentence.line == line
    assert "".join("".join(sentence.text for sentence in sentences).split()) == "".join(text.split())


@pytest.mark.parametrize("kind", WITHIN_A_LINE)
def test_a_line_is_split_at_its_sentences(kind):
    assert_split_at_bars(WITHIN_A_LINE[kind])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize("kind", ACROSS_LINES)
def test_lines_are_joined_only_within_a_sentence(kind, ending):
    assert_split_at_bars(ACROSS_LINES[kind].replace("\n", ending))


@pytest.mark.parametrize("mark", [*"-*+•◦▪–—→✓➤·o\uf0b7👉", "1.", "2)", "(a)", "iv.", "[3]", "[ ]", "1.2."])
def test_items_stay_apart_whatever_their_mark(mark):
    items = [
        "if we had booked the larger room for the talks,",
        "more seats would have helped and",
        "that is all.",
    ]
    assert_split_at_bars("|\n".join(f"{mark} {item}" for item in items))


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
        [python, "-m", "pytest", "-n0", "-q", "--noconftest", "-p", "no:cacheprovider", __file__],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
