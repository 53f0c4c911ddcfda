"""Read SRT and WebVTT subtitles as running speech, in which a sentence may take several cues."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ifonly.documents.sources import check_unpacked_size, warn
from ifonly.errors import IfonlyError
from ifonly.text.sentences import Sentence, split_text

SUBTITLES = (".srt", ".vtt")
_PAUSE = 5  # After this many seconds of silence, a new sentence begins.
# A dash marks another speaker, and so does >> in broadcast captions.
_TURN = re.compile(r"(?:[-\u2013\u2014]|>>)\s*(?=[^\d\s-])")
_SOUND = re.compile(r"\[[^\]]*\]|\([^)]*\)|\u266a.*")


@dataclass(frozen=True)
class _Cue:
    start: int  # seconds
    end: int
    text: str
    voice: str | None = None


def spoken_sentences(lines: Iterable[str], name: str, split: bool) -> Iterator[tuple[str, Sentence]]:
    """Yield each sentence with the time of its first cue.

    Its `line` is that cue's number, and its `start` counts the characters that were spoken before it.
    """
    cues = _cues(lines, name)
    spoken = 0
    for turn in _turns(cues, split):
        starts = [0]
        for _, words in turn:
            starts.append(starts[-1] + len(words) + 1)
        text = " ".join(words for _, words in turn)
        for sentence in split_text(text) if split else [Sentence(text, 0, 1)]:
            number = turn[bisect_right(starts, sentence.start) - 1][0]
            minutes, seconds = divmod(cues[number - 1].start, 60)
            time = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
            yield time, Sentence(sentence.text, spoken + sentence.start, number)
        spoken += starts[-1]


def _turns(cues: list[_Cue], split: bool) -> Iterator[list[tuple[int, str]]]:
    """Group the lines, each with its cue's number, into what one speaker says without a long pause."""
    turn: list[tuple[int, str]] = []
    previous = None
    for number, cue in enumerate(cues, start=1):
        is_new = (
            not split or not previous or cue.start - previous.end >= _PAUSE or cue.voice != previous.voice
        )
        for line in cue.text.splitlines():
            dash = _TURN.match(line)
            if turn and (
                is_new or (split and (dash or _SOUND.fullmatch(line) or _SOUND.fullmatch(turn[-1][1])))
            ):
                yield turn
                turn = []
            turn.append((number, line[dash.end() :] if dash else line))
            is_new = False
        previous = cue if cue.text else previous
    if turn:
        yield turn


def _cues(lines: Iterable[str], name: str) -> list[_Cue]:
    kept: list[str] = []
    size = 0
    for line in lines:
        size += len(line)
        check_unpacked_size(size, name)
        # YouTube opens a cue with a line of one space, which must not end it.
        if line.strip() or not line.startswith(" ") or not kept or "-->" not in kept[-1]:
            kept.append(line.strip())
    text = "\n".join(kept).strip()
    cues = _web_vtt(text, name) if text.startswith("WEBVTT") else _sub_rip(text)
    if text and not cues and not text.startswith("WEBVTT"):
        raise IfonlyError(
            f"{name} has no cues with times, so it is not SRT or WebVTT. If it is text, end it in .txt."
        )
    if (broken := len(re.findall(r"(?m)^[0-9:., ]+-->", text)) - len(cues)) > 0:
        warn(
            f"{name}: the times of some cues cannot be read, so their text may be lost or untidy: {broken:,}."
        )
    # YouTube's rolling captions, which time each word, show every line in two or three cues running.
    is_rolling = bool(re.search(r"<[0-9:.]+><c>", text))
    tidy, last = [], None
    for cue in cues:
        shown = [" ".join(line.split()) for line in html.unescape(cue.text).splitlines() if line.strip()]
        new = shown[1:] if is_rolling and shown[:1] == [last] else shown
        last = shown[-1] if shown else last
        tidy.append(_Cue(cue.start, cue.end, "\n".join(new), cue.voice))
    return tidy


def _sub_rip(text: str) -> list[_Cue]:
    import pysubs2

    events = pysubs2.SSAFile.from_string(text, format_="srt")
    return [_Cue(event.start // 1000, event.end // 1000, event.plaintext) for event in events]


def _web_vtt(text: str, name: str) -> list[_Cue]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    try:
        captions = webvtt.from_string(text).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise IfonlyError(f"{name} is not valid WebVTT: {error}") from None
    return [_Cue(cue.start_in_seconds, cue.end_in_seconds, cue.text, cue.voice) for cue in captions]
