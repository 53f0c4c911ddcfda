"""Which documents are transcripts, and who speaks in them."""

import textwrap

import pytest
from helpers.reading import HEARD, IF, NO, TALK, THEN, YES, captions, flat, items, said, texts, word_file

from ifonly.corpus.readers.speakers import TranscriptWarning

pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


@pytest.mark.parametrize(
    ("turn", "time"),
    [
        ("{0}  0:0{2}  \n{1}\n\n", "0:03"),
        ("{0} (00:0{2}):\n{1}\n\n", "00:03"),
        ("{0} [00:00:0{2}]: {1}\n", "00:00:03"),
        ("[{0}] 10:02:0{2}\r\n{1}\r\n\r\n", "10:02:03"),
        ("[00:0{2}] {0}: {1}\n", "00:03"),
        ("00:00:0{2} {0}\n{1}\n", "00:00:03"),
        ("0:0:{2}.0 --> 0:0:9.5\n{0}\n{1}\n", "0:0:3.0"),
        ("10:02:0{2} From {0} to Everyone:\n\t{1}\n", "10:02:03"),
        ("00:00:0{2}\n{0}: {1}\n\n", "00:00:03"),
        ("{0}:  {1}\n\n", ""),
    ],
)
def test_a_transcript_in_text_has_its_speakers_and_times_as_columns(turn, time):
    content = "".join(turn.format(*each, at) for at, each in enumerate(TALK))
    assert said(content, ".txt") == HEARD
    last = items(content, ".txt")[-1].fields
    assert (last["time"], content[last["start"] : last["end"] + 1]) == (time, NO)


@pytest.mark.parametrize(
    "line", ["[00:0{0}.000 --> 00:0{0}.900]  {1}\n", "0:0{0}\n{1}\n"], ids=["whisper", "youtube"]
)
def test_times_without_speakers_do_not_cut_a_sentence(line):
    content = "".join(
        line.format(*each) for each in enumerate(["Had we run, we would have beaten", "Rye.", NO])
    )
    assert flat(content, ".txt") == ["Had we run, we would have beaten Rye.", NO]


@pytest.mark.parametrize(
    "stamp", ["[3/4/24, 7:02:11\u202fPM] ", "04.03.2024, 19:02 - ", "\u200e[19:02, 04/03/2024] "]
)
def test_a_chats_messages_stay_apart_and_the_model_reads_only_their_words(stamp):
    found = items(f"{stamp}+44 7700 900123: if only\n{stamp}Bob: we lost\n{NO}\n", ".txt")
    assert [(item.fields["speaker"], item.sentence[item.label :]) for item in found] == [
        ("+44 7700 900123", "if only"),
        ("Bob", "we lost"),
        ("Bob", NO),
    ]
    assert found[0].fields["time"] in stamp and found[0].sentence.startswith(stamp)


def test_other_text_is_not_taken_for_a_transcript():
    for content in (f"Note: {NO}\n\nWarning: {YES}\n", f"10:30 was late.\n11:00 was later.\n{NO}\n"):
        assert "speaker" not in items(content, ".txt")[0].fields
    assert "speaker" not in items("Q. Why?\nA. Rain.\n" * 20 + f"{NO}\n" * 250, ".txt")[0].fields
    talk = "".join(f"{name}: {words}\n" for name, words in TALK)
    assert texts(talk, ".txt", input_format="text")[-1] == f"Bob Ray: {NO}"


@pytest.mark.parametrize("suffix", [".txt", ".md"])
def test_an_opinion_that_quotes_testimony_is_no_transcript(suffix):
    testimony = "Q. Did you see it?\nA. No.\nQ. Why not?\nA. It was dark."
    opinion = f"{NO} She testified:\n\n{testimony}\n\n{YES} {NO}\n\nAffirmed.\n"
    assert "speaker" not in items(opinion, suffix)[0].fields


def test_paragraph_titles_are_no_speakers():
    guide = "".join(f"{title}: {NO}\n\n" for title in ["Note", "Example 1", "NOTE", "Tips"] * 2)
    assert "speaker" not in items(guide, ".txt")[0].fields
    talk = f"Ann: Why?\nBob: Rain.\nNote: {NO}\nAnn: And?\nBob: {YES}\n"
    assert said(talk, ".txt")[2] == ("Bob", f"Note: {NO}")


def test_a_long_last_answer_belongs_to_its_interview():
    assert said("Ann: Why?\nBob: Rain.\nAnn: And?\nBob: Well.\n" + f"{NO}\n" * 9, ".txt")[-1] == ("Bob", NO)


def test_a_hearing_names_its_speakers_before_a_stop():
    turns = [("The Chairman", NO), ("Ms. De Vries", YES), ("Senator O'Hara", NO)] * 2
    assert said("".join(f"    {name}. {words}\n" for name, words in turns), ".txt") == turns


def test_a_transcript_in_a_word_file_has_speakers():
    turns = [("Ann Lee   0:03", YES), ("Bob Ray   0:09", NO)]
    body = "".join(f"<p><r><br/><t>{label}</t><br/><t>{said}</t></r></p>" for label, said in turns)
    found = items(word_file(body), ".docx")
    assert [(item.fields["speaker"], item.fields["paragraph"], item.sentence) for item in found] == [
        ("Ann Lee", 1, YES),
        ("Bob Ray", 2, NO),
    ]


@pytest.mark.parametrize("name", ["Ann", "Speaker 2"])
@pytest.mark.parametrize("gap", [" ", "   "])
def test_the_hour_is_no_part_of_a_name(name, gap):
    found = items(f"Bob{gap}59:58\n{NO}\n\n{name}{gap}1:00:07\n{YES}\n", ".txt")
    assert (found[-1].fields["speaker"], found[-1].fields["time"]) == (name, "1:00:07")


@pytest.mark.parametrize("title", [", CEO", ", Head of Sales, Vale & Co.", " - Analyst", " -- Vale Bank"])
def test_a_job_title_is_no_part_of_a_name(title):
    talk = f"Host: Why?\nAnn Lee{title}: {YES}\nHost: And?\nAnn Lee: {NO}\n"
    assert said(talk, ".txt") == [("Host", "Why?"), ("Ann Lee", YES), ("Host", "And?"), ("Ann Lee", NO)]


def test_a_name_may_stand_in_brackets():
    assert said("".join(f"[{name}] {words}\n" for name, words in TALK), ".txt") == HEARD


def test_few_and_long_turns_make_a_transcript():
    talk = "\n".join(textwrap.fill(f"{name}: " + f"{NO} " * 40) for name in ["Ann", "Bob"] * 2)
    assert said(talk, ".txt") == ([("Ann", NO)] * 40 + [("Bob", NO)] * 40) * 2


def test_an_opinion_with_lettered_headings_and_testimony_is_no_transcript():
    section = f"{NO}\n" * 60 + "Q. Did you see it?\nA. No.\n"
    assert "speaker" not in items(f"A. Facts\n{section * 3}", ".txt")[0].fields


@pytest.mark.parametrize(
    ("ann", "bob", "more"),
    [
        ("ANN", "BOB", "It was late.\nRemember: It was dark."),
        ("Ann", "Bob", "It was late.\nRemember: it was dark."),
        ("Ann", "Bob", "We had been sent the same short warning twice by the office in\nRome: Stay at home."),
        ("Ann", "Bob", "It was late.\nDuration: 45 minutes"),
    ],
    ids=["other case", "lower case follows", "wrapped", "a field"],
)
def test_a_word_before_a_colon_is_no_speaker(ann, bob, more):
    turns = said(f"{ann}: Why?\n{bob}: {more}\n{ann}: And?\n{bob}: {NO}\n", ".txt")
    assert " ".join(words for name, words in turns if name == bob).split() == f"{more} {NO}".split()


def test_someone_who_speaks_once_is_a_speaker():
    assert ("Cy", YES) in said(f"Ann: Why?\nBob: Rain.\nCy: {YES}\nAnn: And?\nBob: {NO}\n", ".txt")


def test_the_words_below_a_name_and_a_time_are_no_label():
    talk = f"Ann  0:01\nRemember: {NO}\n\nBob  0:05\nRemember: {YES}\n"
    assert said(talk, ".txt") == [("Ann", f"Remember: {NO}"), ("Bob", f"Remember: {YES}")]


def test_fields_are_no_speakers_and_the_decision_is_reported():
    articles = f"Author: Ann Lee\nLength: 90 words\n\n{YES}\n\n" * 3
    with pytest.warns(TranscriptWarning, match="a.txt is not read as a transcript.*'Author', 'Length'"):
        assert texts(articles, ".txt") == ["Author: Ann Lee", "Length: 90 words", YES] * 3


def test_the_speakers_are_reported():
    with pytest.warns(TranscriptWarning, match="a.txt is read as a transcript.*'Ann Lee', 'Bob Ray'"):
        items("".join(f"{name}: {words}\n" for name, words in TALK), ".txt")


def test_a_name_is_the_same_however_its_accent_was_typed():
    talk = [f"Zoë: {IF}", f"Zoe\u0308: {THEN}", f"Bob: {NO}", f"Bob: {NO}"]
    assert said(captions(*talk), ".vtt")[0] == ("Zoë", YES)
    assert said("\n".join(talk), ".txt")[0] == ("Zoë", YES)


@pytest.mark.parametrize(("ann", "bob", "cy"), [("MS. LEE", "MR. RAY", "DR. DOW"), ("Ann", "Bob", "Cy")])
def test_a_late_speakers_short_first_line_is_no_field(ann, bob, cy):
    talk = f"{ann}: Why?\n{bob}: Rain.\n" * 600 + f"{cy}: Had Jo run,\nthe others would have won.\n"
    assert said(talk, ".txt")[-1] == (cy, "Had Jo run, the others would have won.")


def test_a_name_may_have_a_no_break_space():
    talk = "".join(f"{name}: {words}\n" for name, words in TALK)
    assert said(talk.replace(" ", "\xa0", 1), ".txt") == HEARD
