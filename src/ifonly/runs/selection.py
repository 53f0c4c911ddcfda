"""Choose and vary a profile's runs, by --only and --set."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from ifonly.errors import IfonlyError
from ifonly.runs.parameters import check_run_name, parse_value, unique_suffix, unknown
from ifonly.runs.profiles import Profile, RunSpec, with_needs, with_values


@dataclass(frozen=True)
class Selection:
    runs: list[RunSpec]  # in order, with what they need
    chosen: frozenset[str]  # the runs that were asked for, rather than brought in


def select(
    profile: Profile,
    only: Sequence[str] = (),
    settings: Sequence[str] = (),
    added: Collection[str] | None = (),
) -> Selection:
    """`added` names the runs that `ifonly add` has put among the profile's, which may be needed too.

    It is None for a run by hand, whose name and members are settled later.
    """
    chosen = [run for run in match_runs(profile, only) if only or not run.on_request]
    if not chosen:
        raise IfonlyError(f"Every run of {profile.name} is on request: name one with --only.")
    texts = _split_settings(settings)
    known = {name for run in chosen for name in run.parameters}
    if stray := [name for name in texts if name not in known]:
        raise unknown("parameter of the chosen runs", stray[0], known)

    by_name = {run.name: run for run in profile.runs}
    variants: dict[str, RunSpec] = {}
    for run in chosen:
        variant = _apply_settings(run, texts, variants)
        if added is None:
            return Selection([variant], frozenset([variant.name]))
        if variant is not run:
            if variant.name in by_name or variant.name in added:
                raise IfonlyError(
                    f"--set would make the run {variant.name!r}, which the profile already has."
                )
            # A run that --set names as a member is needed, whether or not the profile says so.
            members = variant.parameters["members"] if "members" in texts and run.notebook.is_ensemble else []
            variant = replace(variant, needs=tuple(members) or variant.needs)
        variants[run.name] = by_name[variant.name] = variant
    runs, names = with_needs(variants.values(), by_name), [*by_name, *(added or ())]
    for run in runs:
        if missing := [need for need in run.needs if need not in names]:
            raise unknown(f"run of this profile, yet {run.name!r} needs it", missing[0], names)
    return Selection(runs, frozenset(run.name for run in variants.values()))


def match_runs(profile: Profile, globs: Sequence[str]) -> list[RunSpec]:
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


def _apply_settings(run: RunSpec, texts: dict[str, str], variants: dict[str, RunSpec]) -> RunSpec:
    """Give `run` a new name if a setting changes it, or changes a run that it needs."""
    values = {
        name: parse_value(text, run.parameters[name])
        for name, text in texts.items()
        if name in run.parameters
    }
    parameters = with_values(run.notebook, run.parameters, values)
    changed = {name: parameters[name] for name in values if parameters[name] != run.parameters[name]}
    needs = tuple(variants[need].name if need in variants else need for need in run.needs)
    if not changed and needs == run.needs:
        return run
    if "keep_weights" in parameters and "keep_weights" not in values:
        parameters["keep_weights"] = run.notebook.defaults["keep_weights"]  # it is no part of the saved model
    # A run named for its vectors must not keep that name with others.
    stem = run.name.replace(run.parameters["vectors"], "vectors") if "vectors" in changed else run.name
    name = stem + unique_suffix(changed if needs == run.needs else texts)
    if changed.get("run_name"):
        name = check_run_name(changed["run_name"])
    return run.vary(name, parameters=parameters, needs=needs, substitute="")
