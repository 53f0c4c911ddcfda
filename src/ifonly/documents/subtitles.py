"""Read SRT and WebVTT captions as running speech, in which a sentence may take several cues."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ifonly.documents.passages import Passage
from ifonly.documents.sources import check_unpacked_size, warn
from ifonly.errors import IfonlyError

SUBTITLES = (".srt", ".vtt")
PAUSE = 5  # After this many seconds of silence, a new sentence begins.
# A dash marks another speaker, and so does >> in broadcast captions.
_TURN = re.compile(r"(?:[-\u2013\u2014]|>>)\s*(?=[^\d\s-])")
_SOUND = re.compile(r"\[[^\]]*\]|\([^)]*\)|\u266a.*")
# Only the tags that captions have are dropped. The libraries would also drop "< 5 or >" from the text.
_TAG = re.compile(r"(?i)</?(?:[ibus]|rt|ruby)>|</?(?:c|v|lang|font)(?:[ .][^<>]*)?>|<[0-9:.]+>|\{\\[^{}]*\}")
_TIMES = r"[0-9:., ]+-->.*"


@dataclass(frozen=True)
class _Cue:
    start: int  # seconds
    end: int
    lines: list[str]
    voice: str | None


def caption_passages(lines: Iterable[str], name: str, is_joined: bool) -> Iterator[Passage]:
    """Yield each line of speech. Its `line` is its cue's number, and offsets count the spoken text."""
    spoken, previous, was_sound = 0, None, False
    for number, cue in enumerate(_read_cues(lines, name), start=1):
        goes_on = previous is not None and cue.start - previous.end < PAUSE and cue.voice == previous.voice
        place = {"time": format_time(cue.start), "line": number}
        for at, line in enumerate(cue.lines):
            dash, is_sound = _TURN.match(line), bool(_SOUND.fullmatch(line))
            text = f"{line[dash.end() if dash else 0 :]} "
            continues = (goes_on or at > 0) and not (dash or is_sound or was_sound) if is_joined else at > 0
            yield Passage(text, place, continues, spoken)
            spoken, previous, was_sound = spoken + len(text), cue, is_sound


def format_time(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _read_cues(lines: Iterable[str], name: str) -> Iterator[_Cue]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    kept, size = list[str](), 0
    for line in lines:
        check_unpacked_size(size := size + len(line), name)
        # YouTube opens a cue with a line of one space, which must not end it.
        if line.strip() or not line.startswith(" ") or not kept or "-->" not in kept[-1]:
            kept.append(line.strip())
    text = "\n".join(kept).strip()
    is_srt = not text.startswith("WEBVTT")
    try:
        captions = webvtt.from_string(_as_web_vtt(text) if is_srt else text).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise IfonlyError(f"{name} is not valid SRT or WebVTT: {error}") from None
    if text and is_srt and not captions:
        raise IfonlyError(
            f"{name} has no cues with times, so it is not SRT or WebVTT. If it is text, end it in .txt."
        )
    if (broken := len(re.findall(rf"(?m)^{_TIMES}\n.", text)) - sum(bool(cue.lines) for cue in captions)) > 0:
        warn(f"{name}: the times of some cues cannot be read, so their text is left out: {broken:,}.")
    # YouTube's rolling captions, which time each word, show every line in two or three cues running.
    is_rolling, last = bool(re.search(r"<[0-9:.]+><c>", text)), None
    for cue in captions:
        shown = [" ".join(html.unescape(_TAG.sub("", line)).split()) for line in cue.lines]
        shown = list(filter(None, shown))
        new = shown[1:] if is_rolling and shown[:1] == [last] else shown
        last = shown[-1] if shown else last
        yield _Cue(cue.start_in_seconds, cue.end_in_seconds, new, cue.voice)


def _as_web_vtt(srt: str) -> str:
    """SRT is WebVTT with commas in its times. Editors drop or add blank lines, so set those anew."""
    number = r"(?:\d+\n)?" if srt[:1].isdecimal() and not re.match(_TIMES, srt) else ""
    cues = re.sub(
        rf"(?m)^{number}({_TIMES})", lambda cue: "\n" + cue[1].replace(",", "."), re.sub("\n+", "\n", srt)
    )
    return f"WEBVTT\n\n{cues}"
