import pytest
from helpers.reading import HEARD, IF, NO, TALK, THEN, YES, captions, items, said, texts

from ifonly.errors import IfonlyError

# A test fails on a warning about its input, unless it expects one.
pytestmark = pytest.mark.filterwarnings("error::ifonly.errors.InputWarning")


SRT = """1
00:00:01,000 --> 00:00:02,000
<i>Had we
run,</i>

2
00:00:02,000 --> 00:00:03,000
we would have won.
- Who says

3
00:01:05,000 --> 00:01:06,000
Tea & cake.
"""


VTT = """WEBVTT

NOTE This is not spoken.

opening
00:01.000 --> 00:02.000 align:start
<v Ann>Had we
run,</v>

00:02.000 --> 00:03.000
<v Ann>we would have won.

00:03.000 --> 00:04.000
<v Bob>Who says

01:05.000 --> 01:06.000
<v Bob>Tea &amp; cake.
"""


@pytest.mark.parametrize(("content", "suffix"), [(SRT, ".srt"), (VTT, ".vtt")], ids=["srt", "vtt"])
def test_subtitles_are_joined_across_cues_but_not_speakers_or_pauses(content, suffix):
    found = items(content.replace("\n", "\r\n"), suffix)
    assert [item.sentence for item in found] == [YES, "Who says", "Tea & cake."]
    assert (found[0].fields["time"], found[2].fields["time"]) == ("00:00:01", "00:01:05")
    assert texts(content, suffix, split=False)[0] == "Had we run,"
    with pytest.raises(IfonlyError, match="has no cues"):
        texts(YES, suffix)


@pytest.mark.parametrize("number", ["{}\n", ""], ids=["numbered", "unnumbered"])
@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n\n\n"])
def test_captions_lose_their_tags_and_none_of_their_text(number, gap):
    cues = ['{\\an8}<font color="red">If a <b and c> d,</font>', "x < 3 or y > 4 in", "the year\n1999"]
    blocks = [
        f"{number.format(at + 1)}00:00:0{at},000 --> 00:00:0{at + 1},000\n{cue}"
        for at, cue in enumerate(cues)
    ]
    assert texts(gap.join(blocks), ".srt") == ["If a <b and c> d, x < 3 or y > 4 in the year 1999"]


def test_rolling_captions_give_each_line_once():
    cues = [" \nhad<00:00:00.500><c> we run</c>", "had we run\n ", "had we run\nwe<00:00:02.500><c> win</c>"]
    blocks = [f"00:00:0{at}.000 --> 00:00:0{at + 1}.000\n{cue}" for at, cue in enumerate(cues)]
    assert texts("\n\n".join(["WEBVTT", *blocks]), ".vtt") == ["had we run we win"]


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


def test_one_recurring_word_before_a_colon_is_no_speaker():
    cues = [f"Remember: {NO}", YES] * 2
    assert said(captions(*cues), ".vtt") == [("", cue) for cue in cues]
