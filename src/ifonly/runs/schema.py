"""The keys of a profile and the values of its parameters, checked by pydantic and explained in words."""

import difflib
import math
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ifonly.errors import IfonlyError
from ifonly.runs.notebooks import Notebook, Parameters
from ifonly.task.splits import FOLDS

_Count = Annotated[int, Field(ge=0)]
_Size = Annotated[int, Field(ge=1)]
_Margin = Annotated[float, Field(ge=0)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]

# The bounds hold in ifonly's notebooks only: in a user's own, the same name may mean anything.
_BOUNDED_NOTEBOOKS = (
    *("01_eda", "02_classical", "03_cnn_word_vectors", "04_transformer", "05_discourse_bilstm"),
    *("06_ensemble", "07_spans_ner", "08_spans_crf", "09_spans_qa", "10_spans_deptree"),
    *("11_spans_ensemble", "12_report", "13_your_own_text", "14_joint", "15_corpus_study"),
    "16_leaders",
)
_BOUNDS: dict[str, Any] = {
    **dict.fromkeys(["epochs", "batch_size", "max_length", "max_arguments", "max_words"], _Size),
    **dict.fromkeys(
        ["hidden_size", "filters", "character_filters", "longest_ngram", "min_sentences", "size"], _Size
    ),
    **dict.fromkeys(["frozen_layers", "lora_rank", "patience", "check_every"], _Count),
    **dict.fromkeys(
        ["borrowed_positives", "min_votes", "examples", "pseudo_epochs", "mining_rounds"], _Count
    ),
    **dict.fromkeys(["learning_rate", "c"], _Rate),
    **dict.fromkeys(["head_learning_rate", "skip_below"], _Amount),
    **dict.fromkeys(["tolerance", "checkpoint_margin", "no_consequent_threshold", "threshold"], _Margin),
    **dict.fromkeys(["gate_share", "layer_decay", "ordinary_rate"], Annotated[float, Field(gt=0, le=1)]),
    **dict.fromkeys(["mining_share", "later_rate_share"], Annotated[float, Field(gt=0, le=1)]),
    **dict.fromkeys(["warmup_share", "span_share"], Annotated[float, Field(ge=0, le=1)]),
    "dropout": Annotated[float, Field(ge=0, lt=1)],
    "fold": Annotated[int, Field(ge=0, le=FOLDS)],
    "seed": Annotated[int, Field(ge=0, lt=2**32)],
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


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def read(cls, content: dict[str, Any], what: str) -> Self:
        """Check `content`. In a message, `what` says what one of its keys is."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                raise unknown(what, key, cls.model_fields) from None
            raise _wrong_value(key, content[key], error) from None


class ProfileTable(_Table):
    format_version: int = 1
    description: str = ""
    data: str = ""
    wants_gpu: bool = False
    model: dict[str, Any] = {}
    preset: dict[str, Any] = {}
    run: list[Any] = []


class ModelTable(_Table):
    detector: str = ""
    spans: str = ""


class RunTable(_Table):
    """A [[run]], or a preset, which may hold any of a run's keys."""

    name: str = ""
    notebook: str = ""
    parameters: Parameters = {}
    needs: list[Any] = []
    paper_row: str = ""
    substitute: str = ""
    minutes: _Amount = 1.0
    megabytes: _Amount = 1.0
    grid: dict[str, Any] = {}
    on_request: bool = False
    preferred: bool = False


def checked_parameters(notebook: Notebook, values: Parameters) -> Parameters:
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
            if notebook.name in _BOUNDED_NOTEBOOKS and name in _BOUNDS:
                _of_type(_BOUNDS[name]).validate_python(value)
        except ValidationError as error:
            raise _wrong_value(name, value, error) from None
    return checked


def unknown(what: str, name: str, known: Iterable[str]) -> IfonlyError:
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(choices)}."
    return IfonlyError(f"{name!r} is not a {what}. {hint}")


@cache
def _of_type(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(strict=True))


def _wrong_value(name: str, value: Any, error: ValidationError) -> IfonlyError:
    fault = error.errors()[0]
    if fault["type"] not in _MUST_BE:
        return IfonlyError(f"{name} is {value!r}. {fault['msg']}.")
    subject = "each of its items " if any(isinstance(step, int) for step in fault["loc"]) else ""
    must_be = _MUST_BE[fault["type"]].format(**fault.get("ctx", {}))
    return IfonlyError(f"{name} is {value!r}, but {subject}must be {must_be}.")
