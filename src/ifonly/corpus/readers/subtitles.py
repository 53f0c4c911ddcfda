"""Read SRT and WebVTT captions as running speech, in which a sentence may take several cues."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from ifonly.corpus.readers.passages import Passage
from ifonly.corpus.readers.speakers import SPEAKER_LABEL
from ifonly.corpus.readers.transcripts import PAUSE, join_turns
from ifonly.errors import IfonlyError
from ifonly.tables.sources import warn

SUBTITLES = (".srt", ".vtt")
# A dash marks another speaker, and so does >> in broadcast captions.
_CHANGE_OF_SPEAKER = re.compile(r"(?:[-\u2013\u2014]|>>)\s*(?=[^\d\s-])")
_SOUND = re.compile(r"\[[^\]]*\]|\([^)]*\)|\u266a.*")  # "[Music]", "(laughs)" or a song
_VOICE = re.compile(r"<v(?:\.[^\s>]+)? ([^<>]+)>")  # "<v Ann Lee>"
# Zoom puts a name before every cue, and it may be any text, as in "ann's iPad (she/her): ".
_ANY_NAME = re.compile(r"\[?(?P<speaker>[^:\[\]]{1,60}?)\]?:(?:\s+|$)")
# Only the tags that captions have are dropped. The library would also drop "< 5 or >" from the text.
_TAG = re.compile(r"(?i)</?(?:[ibus]|rt|ruby)>|</?(?:c|v|lang|font)(?:[ .][^<>]*)?>|<[0-9:.]+>|\{\\[^{}]*\}")
_TIMES = r"[0-9:., ]+-->.*"  # "00:00:01,000 --> 00:00:03,500"


@dataclass(frozen=True)
class _Cue:
    start: int  # seconds
    end: int
    lines: list[tuple[str, str]]  # Each has a speaker, if the cue names one, and the words.


def caption_passages(text: str, name: str, is_joined: bool) -> Iterator[Passage]:
    """Yield each line of speech. Its `line` is its cue's number, and offsets count the spoken text."""
    passages = _spoken_lines(_without_repeats(_with_names(_read_cues(text, name))), is_joined)
    return join_turns(passages) if is_joined else passages


def _spoken_lines(cues: list[_Cue], is_joined: bool) -> Iterator[Passage]:
    offset, speaker, last_end, was_sound = 0, "", -PAUSE, False
    for number, cue in enumerate(cues, start=1):
        for at, (voice, line) in enumerate(cue.lines):
            dash, is_sound = _CHANGE_OF_SPEAKER.match(line), bool(_SOUND.fullmatch(line))
            text, speaker = f"{line[dash.end() if dash else 0 :]} ", voice or ("" if dash else speaker)
            continues = cue.start - last_end < PAUSE and not (dash or is_sound or was_sound)
            place = {
                "speaker": unicodedata.normalize("NFC", speaker),
                "time": format_time(cue.start),
                "line": number,
            }
            yield Passage(text, place, continues if is_joined else at > 0, offset)
            offset, last_end, was_sound = offset + len(text), cue.end, is_sound


def format_time(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _with_names(cues: list[_Cue]) -> list[_Cue]:
    """Take "Name:" for a speaker if most cues begin so, if it is in capitals, or if it takes turns."""
    first_lines = [cue.lines[0][1] for cue in cues if cue.lines]
    is_zoom = sum(bool(_ANY_NAME.match(line)) for line in first_lines) > max(1, 0.7 * len(first_lines))

    def find_name(line: str, at: int) -> re.Match[str] | None:
        dash = _CHANGE_OF_SPEAKER.match(line)
        return (_ANY_NAME if is_zoom and not at else SPEAKER_LABEL).match(line, dash.end() if dash else 0)

    found = [[find_name(line, at) for at, (_, line) in enumerate(cue.lines)] for cue in cues]
    counts = Counter(label["speaker"] for labels in found for label in labels if label and label["speaker"])
    for cue, labels in zip(cues, found, strict=True):
        for at, label in enumerate(labels):
            name = label["speaker"] if label and not cue.lines[at][0] else None
            takes_turns = counts[name] > 1 and len(counts) > 1
            if label and name and (takes_turns or name.isupper() or (is_zoom and not at)):
                cue.lines[at] = (name, label.string[label.end() :])
    return cues


def _without_repeats(cues: list[_Cue]) -> list[_Cue]:
    """Drop the words that rolling captions repeat from the cue before. Other captions keep short repeats."""
    shown = [cue for cue in cues if cue.lines]
    repeats = {}
    for before, cue in pairwise(shown):
        old, new = (" ".join(line for _, line in each.lines).split() for each in (before, cue))
        if cue.start <= before.end + 1 and cue.lines[0][0] in ("", before.lines[-1][0]):
            # What is repeated begins at the start of a line.
            sizes = (
                len(" ".join(line for _, line in before.lines[at:]).split())
                for at in range(min(4, len(before.lines)))
            )
            repeats[id(cue)] = next((size for size in sizes if size and old[-size:] == new[:size]), 0)
    is_rolling = sum(map(bool, repeats.values())) >= max(2, len(shown) / 3)
    kept = []
    for cue in cues:
        count, lines = repeats.get(id(cue), 0), []
        count = count if is_rolling or count > 3 else 0
        for voice, line in cue.lines:
            words = line.split()
            lines += [(voice, " ".join(words[count:]))] if words[count:] or not count else []
            count = max(0, count - len(words))
        kept.append(replace(cue, lines=lines))
    return kept


def _read_cues(text: str, name: str) -> list[_Cue]:
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    # YouTube opens a cue with a line of one space, which must not end it.
    text = re.sub(r"(-->.*\n) +\n", r"\1", re.sub(r"\r\n?", "\n", text))
    text = "\n".join(line.strip() for line in text.split("\n")).strip()
    is_srt = not text.startswith("WEBVTT")
    try:
        captions = webvtt.from_string(_as_web_vtt(text) if is_srt else text).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise IfonlyError(f"{name} is not valid SRT or WebVTT: {error}") from None
    if text and is_srt and not captions:
        raise IfonlyError(
            f"{name} has no cues with times, so it is not SRT or WebVTT. If it is text, end it in .txt."
        )
    if (unread := len(re.findall(rf"(?m)^{_TIMES}\n.", text)) - sum(bool(cue.lines) for cue in captions)) > 0:
        warn(f"{name}: the times of some cues cannot be read, so their text is left out: {unread:,}.")
    return [
        _Cue(cue.start_in_seconds, cue.end_in_seconds, list(_cue_lines(cue.raw_text))) for cue in captions
    ]


def _cue_lines(payload: str) -> Iterator[tuple[str, str]]:
    parts = ["", *_VOICE.split(payload)]
    for voice, spoken in zip(parts[::2], parts[1::2], strict=True):
        for line in html.unescape(_TAG.sub("", spoken)).splitlines():
            yield from [(html.unescape(voice).strip(), " ".join(line.split()))] if line.strip() else []


def _as_web_vtt(srt: str) -> str:
    """Convert SRT, which has commas in its times. Blank lines are reset, since editors drop or add them."""
    number = r"(?:\d+\n)?" if srt[:1].isdecimal() and not re.match(_TIMES, srt) else ""
    cues = re.sub(
        rf"(?m)^{number}({_TIMES})", lambda cue: "\n" + cue[1].replace(",", "."), re.sub("\n+", "\n", srt)
    )
    return f"WEBVTT\n\n{cues}"
