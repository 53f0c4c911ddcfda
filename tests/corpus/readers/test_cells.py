"""The rows of a table as passages: cells, turns and timed segments."""

import json

import pytest
from helpers.reading import HEARD, IF, NO, TALK, THEN, YES, flat, items, said, texts

from ifonly.errors import IfonlyError

pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")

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


def test_marked_excerpts_are_not_read_in_place_of_their_text():
    record = {"text": f"{YES} {NO}", "segments": [{"text": IF, "label": "condition"}]}
    assert texts(json.dumps([record]), ".json") == [YES, NO]


def test_markup_in_a_cell_is_read_and_offsets_count_it():
    cell = (
        "It said &quot;shut.&quot;<BR><br />Had we <i>run</i>, we would&amp;#39;ve won.<p>a < b &copy=1</p>"
    )
    found = items(f'text\n"{cell}"\n')
    assert [item.sentence for item in found] == [
        'It said "shut."',
        "Had we run, we would've won.",
        "a < b &copy=1",
    ]
    assert cell[: found[0].fields["end"] + 1] == "It said &quot;shut.&quot;"
    assert cell[found[1].fields["start"] : found[1].fields["end"] + 1].endswith("would&amp;#39;ve won.")


def test_segments_may_have_a_duration_in_place_of_an_end():
    segments = [
        {"text": text, "start": start, "duration": 2} for text, start in [(IF, 0), (THEN, 2), (IF, 4)]
    ]
    after_a_pause = {"text": THEN, "start": 30, "duration": 2}
    assert flat(json.dumps([*segments, after_a_pause]), ".json") == [YES, IF, THEN]
