import pytest
from helpers.reading import YES, items, texts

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
