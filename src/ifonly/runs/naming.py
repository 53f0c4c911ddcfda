"""Parameter values as parts of a run's name, which is also its folder's."""

import re
from typing import Any

from ifonly.files import digest
from ifonly.runs.notebooks import Parameters

_LONGEST_SUFFIX = 60
_NUMBER = r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|inf)"
_NUMBERS = re.compile(rf"[\[( ]*{_NUMBER}(?:[\]) ]*,[\[( ]*{_NUMBER})*[\]) ]*")
_MINUS = re.compile("(?<![eE])-")


def slug(value: Any) -> str:
    """Make `value` fit for a folder's name. "FacebookAI/roberta-base" becomes "roberta-base"."""
    text = str(value).rstrip("/")
    if _NUMBERS.fullmatch(text):
        # The sign is set aside, or it would go with the brackets and the commas.
        return _plain(_MINUS.sub("minus", text)).replace("minus", "-")
    return _plain(text)


def _plain(text: str) -> str:
    kept = text.rsplit("/", 1)[-1] if re.search("[A-Za-z]", text) else text
    return re.sub(r"[^A-Za-z0-9._]+", "-", kept).strip("-")


def suffix(values: Parameters) -> str:
    return "".join(f"+{name}={slug(value)}" for name, value in sorted(values.items()))


def unique_suffix(values: Parameters) -> str:
    """Where the name drops part of a value, a hash keeps two values from sharing a folder."""
    plain = suffix(values)
    if len(plain) > _LONGEST_SUFFIX or any(slug(value) != str(value) for value in values.values()):
        return f"{plain[:_LONGEST_SUFFIX]}-{digest(values)[:4]}"
    return plain
