"""Transcripts as their tools export them. Each has the same talk: Ann's sentence, in two parts, and Bob's."""

import json

import pytest
from helpers.reading import NO, YES, flat, items, texts

from ifonly.errors import IfonlyError, InputWarning

IF, THEN = "Had we run,", "we would have won."
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


def said(content, suffix, **options):
    return [
        (item.fields["speaker"], " ".join(item.sentence.split()))
        for item in items(content, suffix, **options)
    ]


def captions(*cues, suffix=".vtt"):
    blocks = [f"{at + 1}\n00:00:{at:02}.000 --> 00:00:{at + 1:02}.000\n{cue}" for at, cue in enumerate(cues)]
    text = "\n\n".join(blocks)
    return f"WEBVTT\n\n{text}" if suffix == ".vtt" else text.replace(".000", ",000")


TALK = [("Ann Lee", IF), ("Bob Ray", "Mm-hmm."), ("Ann Lee", THEN), ("Bob Ray", NO)]
HEARD = [("Ann Lee", YES), ("Bob Ray", "Mm-hmm."), ("Bob Ray", NO)]


@pytest.mark.parametrize("suffix", [".vtt", ".srt"])
@pytest.mark.parametrize("cue", ["<v {}>{}</v>", "<v.loud {}>{}", "{}: {}", "[{}]: {}", "{}:\n<i>{}</i>"])
def test_captions_name_their_speakers(cue, suffix):
    assert said(captions(*(cue.format(*turn) for turn in TALK), suffix=suffix), suffix) == HEARD


def test_a_speaker_lasts_until_the_next_is_named():
    assert said(captions(f">> ANN: {IF}", THEN, f">> {NO}"), ".vtt") == [("ANN", YES), ("", NO)]
    assert said(captions(f"<v Ann>{YES}</v> <v Bob>{NO}</v>"), ".vtt") == [("Ann", YES), ("Bob", NO)]
    zoom = captions(f"ann's iPad (she/her): {YES}", f"Ray, Bob: {NO}")
    assert said(zoom, ".vtt") == [("ann's iPad (she/her)", YES), ("Ray, Bob", NO)]
    assert texts(captions(f"Remember: {NO}", YES), ".vtt") == [f"Remember: {NO}", YES]


def test_a_name_is_the_same_however_its_accent_was_typed():
    talk = [f"Zoë: {IF}", f"Zoe\u0308: {THEN}", f"Bob: {NO}", f"Bob: {NO}"]
    assert said(captions(*talk), ".vtt")[0] == ("Zoë", YES)
    assert said("\n".join(talk), ".txt")[0] == ("Zoë", YES)


def test_a_real_interruption_ends_the_sentence():
    assert texts(captions(f"<v Ann>{IF}", f"<v Bob>{NO}", f"<v Ann>{THEN}"), ".vtt") == [IF, NO, THEN]


@pytest.mark.parametrize(
    "cues",
    [
        [IF, f"{IF}\n{THEN}", f"{THEN}\n{NO}"],
        [IF, f"{IF}\nwe would", f"{IF}\nwe would\nhave won.", f"we would\nhave won.\n{NO}"],
        ["Had we", IF, YES, NO],
        [YES, YES, NO],
    ],
    ids=["two lines", "three lines", "growing", "doubled"],
)
def test_repeated_captions_count_once(cues):
    assert texts(captions(*cues, suffix=".srt"), ".srt") == [YES, NO]


def test_what_is_said_twice_counts_twice():
    assert texts(captions("No.", "No.", YES, NO), ".vtt") == ["No.", "No.", YES, NO]


def test_captions_without_punctuation_are_cut_round_their_conditions_with_a_warning():
    filler = "the beans are doing well this year and the onions need another month in the ground"
    wanted = [
        "if i had watered them but kept them cool they would have lived",
        "now we would have won if we had run",
    ]
    words = f"{filler} {wanted[0]} {wanted[1]} anyway {filler}".split()
    with pytest.warns(InputWarning, match="no punctuation"):
        found = texts(captions(*(" ".join(words[at : at + 7]) for at in range(0, len(words), 7))), ".vtt")
    assert found[1:3] == wanted and " ".join(found).split() == words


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


def test_a_deposition_runs_on_over_its_pages():
    lines = ["Q Did you see it?", "A    I did."] * 12 + [
        "THE WITNESS:  Had we run, we",
        "would have won.",
        "",
    ]
    content = "".join(
        ("\f     Page 2\nAcme Reporting\n" if at == 25 else "") + f"{at % 25 + 1:>2}   {line}   10:02:11\n\n"
        for at, line in enumerate(lines)
    )
    assert said(content, ".txt") == [("Q", "Did you see it?"), ("A", "I did.")] * 12 + [("THE WITNESS", YES)]


def test_a_footnote_under_numbered_lines_is_kept_and_breaks_no_sentence():
    note = "The note says that the shop was shut on that day, and on the next day too."
    lines = [NO] * 24 + [IF, THEN]
    content = "".join(
        (f"\n{note}\n\n" if at == 25 else "") + f"{at % 25 + 1} {line}\n" for at, line in enumerate(lines)
    )
    assert flat(content, ".txt") == [NO] * 24 + [YES, note]


def test_other_text_is_not_taken_for_a_transcript():
    for content in (f"Note: {NO}\n\nWarning: {YES}\n", f"10:30 was late.\n11:00 was later.\n{NO}\n"):
        assert "speaker" not in items(content, ".txt")[0].fields
    assert "speaker" not in items("Q. Why?\nA. Rain.\n" * 20 + f"{NO}\n" * 250, ".txt")[0].fields
    talk = "".join(f"{name}: {words}\n" for name, words in TALK)
    assert texts(talk, ".txt", input_format="text")[-1] == f"Bob Ray: {NO}"


SEGMENTS = [
    {"start": 60.0 + at, "end": 61.0 + at, "speaker": name, "text": f" {words}"}
    for at, (name, words) in enumerate(TALK)
]


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (json.dumps({"text": f"{YES} {NO}", "segments": SEGMENTS, "language": "en"}), ".json"),
        (
            json.dumps({"segments": SEGMENTS, "word_segments": [{"word": "Had", "speaker": "A"}]}, indent=1),
            ".json",
        ),
        (json.dumps(SEGMENTS), ".json"),
        ("\n".join(map(json.dumps, SEGMENTS)), ".jsonl"),
        (
            "start\tend\tspeaker\ttext\n"
            + "".join(f"6{at}000\t6{at}900\t{n}\t{w}\n" for at, (n, w) in enumerate(TALK)),
            ".tsv",
        ),
        (
            "Speaker Name,Start Time,End Time,Text\n"
            + "".join(f'{n},00:01:0{at},00:01:0{at + 1},"{w}"\n' for at, (n, w) in enumerate(TALK)),
            ".csv",
        ),
    ],
    ids=["whisper", "whisperx", "array", "lines", "milliseconds", "clock"],
)
def test_timed_segments_are_joined(content, suffix):
    assert said(content, suffix) == HEARD
    assert items(content, suffix)[-1].fields["time"] == "00:01:03"


@pytest.mark.parametrize(
    ("key", "who", "what"),
    [("turns", "speaker", "content"), ("messages", "role", "content"), ("lines", "speaker", "text")],
)
def test_every_turn_in_json_is_read(key, who, what):
    talk = {"title": "The long talk that we had after the race", key: [{who: n, what: w} for n, w in TALK]}
    assert said(json.dumps(talk), ".json") == said(json.dumps(talk), ".json", column=what) == HEARD
    assert said(f"{json.dumps(talk)}\n" * 2, ".jsonl") == HEARD * 2


def test_rows_without_times_are_never_joined():
    assert texts(f'speaker,text\nAnn,"{IF}"\nAnn,{THEN}\n') == [IF, THEN]
    assert texts(f'start,end,text\n0,10,"{IF}"\n12,35,{THEN}\n') == [IF, THEN]  # These count characters.
    messages = [
        {"from": "Ann", "text": IF},
        {"from": "Ann", "text": ["we ", {"type": "bold", "text": "lost"}]},
    ]
    assert texts(json.dumps({"name": "Our chat", "messages": messages}), ".json") == [IF, "we lost"]


@pytest.mark.parametrize(
    "whole",
    [
        {"text": {"0": YES, "1": NO}},
        {"body": [[{"said": YES}], [{"said": NO}]], "title": "A talk"},
        {"body": {"parts": [{"said": YES}, {"said": NO}]}},
    ],
)
def test_following_a_hint_reads_the_whole_file(whole):
    with pytest.raises(IfonlyError, match="--text-column") as refusal:
        texts(json.dumps(whole), ".json")
    assert texts(json.dumps(whole), ".json", column=str(refusal.value).split("'")[-2]) == [YES, NO]


def test_records_that_are_keyed_by_their_ids_are_all_read():
    assert texts(json.dumps({"t1": {"text": YES}, "t2": {"text": NO}}), ".json") == [YES, NO]


@pytest.mark.parametrize("suffix", [".txt", ".md"])
def test_an_opinion_that_quotes_testimony_is_no_transcript(suffix):
    testimony = "Q. Did you see it?\nA. No.\nQ. Why not?\nA. It was dark."
    opinion = f"{NO} She testified:\n\n{testimony}\n\n{YES} {NO}\n\nAffirmed.\n"
    assert "speaker" not in items(opinion, suffix)[0].fields


def test_rubrics_are_no_speakers():
    guide = "".join(f"{rubric}: {NO}\n\n" for rubric in ["Note", "Example 1", "NOTE", "Tips"] * 2)
    assert "speaker" not in items(guide, ".txt")[0].fields
    talk = f"Ann: Why?\nBob: Rain.\nNote: {NO}\nAnn: And?\nBob: {YES}\n"
    assert said(talk, ".txt")[2] == ("Bob", f"Note: {NO}")


def test_a_long_last_answer_belongs_to_its_interview():
    assert said("Ann: Why?\nBob: Rain.\nAnn: And?\nBob: Well.\n" + f"{NO}\n" * 9, ".txt")[-1] == ("Bob", NO)


def test_a_hearing_names_its_speakers_before_a_stop():
    turns = [("The Chairman", NO), ("Ms. De Vries", YES), ("Senator O'Hara", NO)] * 2
    assert said("".join(f"    {name}. {words}\n" for name, words in turns), ".txt") == turns


def test_marked_excerpts_are_not_read_in_place_of_their_text():
    record = {"text": f"{YES} {NO}", "segments": [{"text": IF, "label": "condition"}]}
    assert texts(json.dumps([record]), ".json") == [YES, NO]
