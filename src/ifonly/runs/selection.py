"""Apply --only and --set to a profile."""

import ast
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from ifonly.errors import IfonlyError
from ifonly.runs.naming import unique_suffix
from ifonly.runs.profiles import Profile, RunSpec, with_needs, with_values
from ifonly.runs.schema import unknown


@dataclass(frozen=True)
class Selection:
    runs: list[RunSpec]  # in order, with what they need
    chosen: frozenset[str]  # the runs that were asked for, rather than brought in


def select(profile: Profile, only: Sequence[str] = (), settings: Sequence[str] = ()) -> Selection:
    chosen = [run for run in matching(profile, only) if only or not run.on_request]
    if not chosen:
        raise IfonlyError(f"Every run of {profile.name} is on request: name one with --only.")
    texts = _split_settings(settings)
    known = {name for run in chosen for name in run.parameters}
    if stray := [name for name in texts if name not in known]:
        raise unknown("parameter of the chosen runs", stray[0], known)

    by_name = {run.name: run for run in profile.runs}
    variants: dict[str, RunSpec] = {}
    for run in chosen:
        variants[run.name] = variant = _variant(run, texts, variants)
        if variant is not run and variant.name in by_name:
            raise IfonlyError(f"--set would make the run {variant.name!r}, which the profile already has.")
        by_name[variant.name] = variant
    return Selection(with_needs(variants.values(), by_name), frozenset(run.name for run in variants.values()))


def matching(profile: Profile, globs: Sequence[str]) -> list[RunSpec]:
    """List the runs whose name or notebook matches one of `globs`, or all runs if there are no globs."""

    def matches(run: RunSpec, glob: str) -> bool:
        return fnmatchcase(run.name, glob) or fnmatchcase(run.notebook.name, glob)

    for glob in globs:
        if not any(matches(run, glob) for run in profile.runs):
            names = ", ".join(run.name for run in profile.runs)
            raise IfonlyError(f"--only {glob!r} matches no run of {profile.name}. Its runs are: {names}.")
    return [run for run in profile.runs if not globs or any(matches(run, glob) for glob in globs)]


def _split_settings(settings: Sequence[str]) -> dict[str, str]:
    texts = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise IfonlyError(f"--set takes KEY=VALUE, not {setting!r}.")
        texts[name.strip()] = text
    return texts


def _variant(run: RunSpec, texts: dict[str, str], variants: dict[str, RunSpec]) -> RunSpec:
    """Give `run` a new name if a setting changes it, or changes a run that it needs."""
    values = {
        name: _value(text, run.parameters[name]) for name, text in texts.items() if name in run.parameters
    }
    parameters = with_values(run.notebook, run.parameters, values)
    changed = {name: parameters[name] for name in values if parameters[name] != run.parameters[name]}
    needs = tuple(variants[need].name if need in variants else need for need in run.needs)
    if not changed and needs == run.needs:
        return run
    if "keep_weights" in parameters and "keep_weights" not in values:
        parameters["keep_weights"] = False  # a variant is no part of the saved model
    suffix = unique_suffix(changed if needs == run.needs else texts)
    # A run named for its vectors must not keep that name with others.
    stem = run.name.replace(run.parameters["vectors"], "vectors") if "vectors" in changed else run.name
    variant = replace(
        run, name=stem + suffix, parameters=parameters, needs=needs, paper_row="", substitute=""
    )
    return replace(variant, listed_as=run.name, is_variant=True)


def _value(text: str, current: Any) -> Any:
    """Read `text` as TOML or Python does, so that 2e-5, false and False all keep their type."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        try:
            value = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            value = text
    if isinstance(current, list) and isinstance(value, str):
        # The shell has eaten the quotes of ["words", "pos"], or there were none.
        return [item.strip() for item in text.strip("[]").split(",")]
    if isinstance(value, tuple):
        value = list(value)
    return text if isinstance(current, str) and not isinstance(value, str) else value
