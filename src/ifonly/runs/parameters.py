"""The values of parameters: read from text, checked by pydantic, and written into a run's name."""

import ast
import difflib
import math
import re
import tomllib
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from ifonly.errors import IfonlyError
from ifonly.files import digest
from ifonly.runs.notebooks import Notebook, Parameters
from ifonly.task.splits import FOLDS

_LONGEST_SUFFIX = 60
_NUMBER = r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|inf)"
_NUMBERS = re.compile(rf"[\[( ]*{_NUMBER}(?:[\]) ]*,[\[( ]*{_NUMBER})*[\]) ]*")

_Count = Annotated[int, Field(ge=0)]
_Size = Annotated[int, Field(ge=1)]
_Margin = Annotated[float, Field(ge=0)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]

# The bounds apply only to ifonly's own notebooks. In a user's notebook, the same name may mean anything.
_BOUNDS: dict[str, Any] = {
    **dict.fromkeys(["epochs", "batch_size", "max_length", "max_arguments", "max_words"], _Size),
    **dict.fromkeys(
        ["hidden_size", "filters", "character_filters", "longest_ngram", "min_sentences", "size"], _Size
    ),
    **dict.fromkeys(["frozen_layers", "lora_rank", "patience", "check_every", "exit_layer"], _Count),
    **dict.fromkeys(
        ["borrowed_positives", "min_votes", "examples", "pseudo_epochs", "mining_rounds"], _Count
    ),
    **dict.fromkeys(["learning_rate", "c"], _Rate),
    **dict.fromkeys(["head_learning_rate", "skip_below", "shrinkage", "weight_decay", "fgm_size"], Amount),
    **dict.fromkeys(["tolerance", "checkpoint_margin", "no_consequent_threshold", "threshold"], _Margin),
    **dict.fromkeys(["gate_share", "layer_decay", "ordinary_rate"], Annotated[float, Field(gt=0, le=1)]),
    **dict.fromkeys(["mining_share", "later_rate_share"], Annotated[float, Field(gt=0, le=1)]),
    **dict.fromkeys(["warmup_share", "span_share", "teacher_weight"], Annotated[float, Field(ge=0, le=1)]),
    **dict.fromkeys(["borrowed_share", "prose_share"], Annotated[float, Field(ge=0, le=1)]),
    **dict.fromkeys(["dropout", "ema_decay"], Annotated[float, Field(ge=0, lt=1)]),
    "fold": Annotated[int, Field(ge=0, le=FOLDS)],
    "seed": Annotated[int, Field(ge=0, lt=2**32)],
    "learn_weights": bool | None,
    "negatives": list[_Count],
    "filter_widths": Annotated[list[_Size], Field(min_length=1)],
    "other_thresholds": list[_Margin],
}
# What a value must be, for each of pydantic's kinds of error.
_MUST_BE = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a table",
    "too_short": "a list with something in it",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "{ge:g} or more",
    "less_than": "below {lt:.10g}",
    "less_than_equal": "at most {le:g}",
}


def check_parameters(notebook: Notebook, values: Parameters) -> Parameters:
    """Check that each value is a parameter of `notebook`, of its default's type and within its bounds."""
    checked = {}
    for name, value in values.items():
        if name not in notebook.defaults:
            raise unknown(f"parameter of {notebook.name}", name, notebook.defaults)
        if isinstance(value, float) and math.isnan(value):
            raise IfonlyError(f"{name} is nan, but must be a number.")
        default = notebook.defaults[name]
        expected: Any = Any if default is None else type(default)
        try:
            checked[name] = _of_type(expected).validate_python(value)
            if name in _BOUNDS and notebook.is_bundled:
                _of_type(_BOUNDS[name]).validate_python(value)
        except ValidationError as error:
            raise wrong_value(name, value, error) from None
    return checked


@cache
def _of_type(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(strict=True))


def split_setting(setting: str) -> tuple[str, str]:
    name, equals, text = setting.partition("=")
    if not equals:
        raise IfonlyError(f"A setting is written KEY=VALUE, not {setting!r}.")
    return name.strip(), text


def split_values(text: str) -> list[str]:
    """Split `text` at each comma that is outside brackets and quotes."""
    values, depth = [""], 0
    for piece in re.findall(r"""(?<!\w)"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (piece in ("[", "(", "{")) - (piece in ("]", ")", "}"))
        if piece == "," and not depth:
            values.append("")
        else:
            values[-1] += piece
    if values[1:] and not all(value.strip() for value in values):
        raise IfonlyError(f"{text!r} has an empty value. Write A,B without spaces, and a list in brackets.")
    return [value.strip() for value in values] if values[1:] else values


def parse_value(text: str, default: Any) -> Any:
    """Read `text` as TOML or Python does, so that 2e-5, false and False all keep their type."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        try:
            value = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            value = text
    if isinstance(default, list) and isinstance(value, str):
        # The shell has removed the quotes of ["words", "pos"], or there were none.
        return [item.strip() for item in text.strip("[]").split(",")]
    if isinstance(value, tuple):
        value = list(value)
    return text if isinstance(default, str) and not isinstance(value, str) else value


def unknown(what: str, name: str, known: Iterable[str]) -> IfonlyError:
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(choices) or 'none'}."
    return IfonlyError(f"{name!r} is not a {what}. {hint}")


def wrong_value(name: str, value: Any, error: ValidationError) -> IfonlyError:
    problem = error.errors()[0]
    if problem["type"] not in _MUST_BE:
        return IfonlyError(f"{name} is {value!r}. {problem['msg']}.")
    subject = "each of its items " if any(isinstance(step, int) for step in problem["loc"]) else ""
    must_be = _MUST_BE[problem["type"]].format(**problem.get("ctx", {}))
    return IfonlyError(f"{name} is {value!r}, but {subject}must be {must_be}.")


def check_run_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+=-]{0,99}", name):
        raise IfonlyError(
            f"A run cannot be named {name!r}: the name becomes a folder, "
            "so use up to 100 letters, digits and . _ + = -"
        )
    return name


def slug(value: Any) -> str:
    """Make `value` fit for a folder's name. "FacebookAI/roberta-base" becomes "roberta-base"."""
    text = str(value).rstrip("/")
    if _NUMBERS.fullmatch(text):
        # Protect a minus sign, which would otherwise be stripped with the brackets and the commas.
        return _plain(re.sub("(?<![eE])-", "minus", text)).replace("minus", "-")
    return _plain(text.rsplit("/", 1)[-1] if re.search("[A-Za-z]", text) else text)


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-")


def suffix(values: Parameters) -> str:
    return "".join(f"+{name}={slug(value)}" for name, value in sorted(values.items()))


def short_suffix(values: Parameters, is_unique: bool) -> str:
    """End the suffix in a hash if it is too long, or with `is_unique`, if it drops any part of a value."""
    plain = suffix(values)
    drops_text = any(slug(value) != str(value) for value in values.values())
    if len(plain) > _LONGEST_SUFFIX or (is_unique and drops_text):
        return f"{plain[:_LONGEST_SUFFIX]}-{digest(values)[:4]}"
    return plain
