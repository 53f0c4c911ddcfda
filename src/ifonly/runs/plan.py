"""Turn a profile and the flags into a list of runs. The order is fixed: choose, apply --set, make folds."""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from ifonly.columns import SUBTASKS
from ifonly.errors import IfonlyError
from ifonly.models.vector_sources import DOWNLOADS, TRAINED, find_source, why_missing
from ifonly.runs.inputs import vectors_of
from ifonly.runs.machine import ask_git
from ifonly.runs.notebooks import Notebook, Parameters, read_notebook, recorded
from ifonly.runs.parameters import (
    check_run_name,
    parse_value,
    short_suffix,
    slug,
    split_setting,
    split_values,
    suffix,
    unknown,
)
from ifonly.runs.profiles import (
    BY_HAND,
    CROSS_VALIDATED,
    FOLD_ENDINGS,
    Profile,
    RunSpec,
    check_settings,
    list_members,
    with_needs,
)

_TRAINED_NAME = "trained-vectors"


@dataclass(frozen=True)
class Plan:
    runs: list[RunSpec]  # each after the runs that it needs
    chosen: list[str]  # the runs that were asked for. The others are only needed by these.
    notices: tuple[str, ...] = ()


def choose(profile: Profile, only: Sequence[str] = ()) -> Plan:
    """Choose the runs whose name or notebook matches one of `only`, or else all that are not on request."""

    def match(run: RunSpec, glob: str) -> list[str]:
        is_whole = any(fnmatchcase(name, glob) for name in (run.name, run.entry, run.notebook.name))
        return [run.name] if is_whole else [name for name in run.names if fnmatchcase(name, glob)]

    for glob in only:
        if not any(match(run, glob) for run in profile.runs):
            names = ", ".join(run.name for run in profile.runs)
            raise IfonlyError(f"--only {glob!r} matches no run of {profile.name}. Its runs are: {names}.")
    chosen = [name for run in profile.runs for glob in only for name in match(run, glob)]
    chosen = chosen or [run.name for run in profile.runs if not run.on_request]
    if not chosen:
        raise IfonlyError(f"Every run of {profile.name} is on request: name one with --only.")
    return Plan(with_needs(filter(None, map(profile.find, chosen)), profile.find), chosen)


def apply_settings(
    plan: Plan, profile: Profile, settings: Sequence[str], added: Collection[str] = ()
) -> Plan:
    """Apply --set to the chosen runs, once for each combination of its values.

    `added` names the user's own runs among the profile's.
    """
    grid = {key: split_values(text) for key, text in map(split_setting, settings)}
    points = [dict(zip(grid, texts, strict=True)) for texts in itertools.product(*grid.values())]
    plans = [_apply_values(plan, profile, texts, added) for texts in points]
    runs = sorted((run for one in plans for run in one.runs), key=lambda run: run.notebook.is_report)
    chosen = list(dict.fromkeys(name for one in plans for name in one.chosen))
    return change_runs(replace(plan, runs=runs, chosen=chosen), lambda run, _: run)  # This drops repeats.


def _apply_values(plan: Plan, profile: Profile, texts: dict[str, str], added: Collection[str]) -> Plan:
    """A run gets a new name if it changes, or if a run that it needs does."""
    chosen = {run.name: run for run in filter(None, map(profile.find, plan.chosen))}
    known = {name for run in chosen.values() for name in run.parameters}
    if stray := [name for name in texts if name not in known]:
        raise unknown("parameter of the chosen runs", stray[0], known)
    changes = {}
    for name, run in chosen.items():
        values = {
            key: parse_value(text, run.parameters[key])
            for key, text in texts.items()
            if key in run.parameters
        }
        values = check_settings(run.notebook, values)
        changes[name] = {key: value for key, value in values.items() if value != run.parameters[key]}
        if profile.name != BY_HAND and (members := list_members(changes[name])):
            chosen[name] = replace(run, needs=profile.expand(members))

    def vary(run: RunSpec, has_new_need: bool) -> RunSpec:
        changed = changes.get(run.name, {})
        if profile.name == BY_HAND:
            return run.with_settings(*name_by_hand(run.notebook, run.parameters | changed))
        if not changed and not has_new_need:
            return run
        # A run that is named after its vectors must not keep that name with other vectors.
        stem = run.name.replace(run.parameters["vectors"], "vectors") if "vectors" in changed else run.name
        name = stem + short_suffix(texts if has_new_need else changed, is_unique=True)
        name = check_run_name(changed["run_name"]) if changed.get("run_name") else name
        if profile.find(name) or name in added:
            raise IfonlyError(f"--set would make the run {name!r}, which the profile already has.")
        return as_variant(run, name, changed, substitute="")

    return change_runs(replace(plan, runs=with_needs(chosen.values(), profile.find)), vary)


def name_by_hand(notebook: Notebook, parameters: Parameters) -> tuple[str, Parameters]:
    """Name a run by `run_name`, or else as `my_idea+epochs=3+fold=2`. Also return the settings to store.

    A user's own notebook is a profile of one run, so a new default makes a new version of that run.
    In ifonly's notebooks, people edit the defaults to try values, so the committed ones name the run.
    """
    defaults = notebook.defaults
    if notebook.is_bundled and (committed := ask_git("show", f"HEAD:notebooks/{notebook.path.name}")):
        defaults = defaults | read_notebook(notebook.path, committed).defaults
    changed = {name: value for name, value in parameters.items() if value != defaults.get(name, value)}
    if parameters.get("run_name"):
        name = check_run_name(str(parameters["run_name"]))
    else:
        others = {name: value for name, value in recorded(changed).items() if name != "fold"}
        name = (slug(notebook.name) or "run") + short_suffix(others, is_unique=False)
    fold = suffix({"fold": parameters["fold"]}) if parameters.get("fold") else ""
    # A run with a name of its own stays current when the defaults are edited for the next run.
    keeps_all = notebook.is_bundled or defaults.get("run_name")
    return name + fold, recorded(parameters) | changed if keeps_all else changed


def without_missing_subtasks(plan: Plan, subtasks: Collection[int]) -> Plan:
    """Leave out the runs that require a subtask for which the data has no labels."""
    lacking = [run.name for run in plan.runs if not run.notebook.subtasks <= set(subtasks)]
    if not lacking:
        return plan
    [subtask] = set(SUBTASKS) - set(subtasks)
    notice = f"Left out, as the data has no labels for subtask {subtask}: {', '.join(lacking)}."
    if len(lacking) == len(plan.runs):
        raise IfonlyError(notice)
    return replace(
        plan, runs=[run for run in plan.runs if run.name not in lacking], notices=(*plan.notices, notice)
    )


def with_available_vectors(plan: Plan, is_finished: Callable[[str], object]) -> Plan:
    """Where word vectors cannot be had, train them instead, and rename the run so that its name says so."""
    missing, renamed = set(), dict[str, object]()

    def fall_back(run: RunSpec, _: bool) -> RunSpec:
        vectors = vectors_of(run.parameters)
        # A finished or restored run does not need its vectors again.
        if vectors not in DOWNLOADS or any(map(is_finished, run.names)) or find_source(vectors):
            return run
        missing.add(vectors)
        name = (
            run.name.replace(vectors, _TRAINED_NAME) if vectors in run.name else f"{run.name}-{_TRAINED_NAME}"
        )
        run = run.with_settings(name, {"vectors": TRAINED}, paper_row="")
        # The GloVe run and the word2vec run of one recipe are now one run. Two recipes stay two runs.
        while renamed.setdefault(run.name, run.parameters) != run.parameters:
            run = replace(run, name=f"{run.name}-2")
        return run

    plan = change_runs(plan, fall_back)
    notices = [
        f"{why_missing(name)} Until then, its runs train word2vec, and are renamed." for name in missing
    ]
    return replace(plan, notices=(*plan.notices, *sorted(notices)))


def make_folds(plan: Plan, profile: Profile, folds: bool = False) -> Plan:
    """Cross-validate each run with `folds = true`. With `folds`, do so for all that have a `fold`."""
    listed = {run.name: run for run in (list_all_runs(profile) if folds and profile.name != BY_HAND else [])}
    runs: dict[str, RunSpec] = {}
    final_names: dict[str, str] = {}
    folds_of: dict[str, list[str]] = {}
    renamed_by_flag, notices = set[str](), list(plan.notices)
    for run in plan.runs:
        made = [replace(run, needs=tuple(dict.fromkeys(final_names.get(need, need) for need in run.needs)))]
        if run.folds or (folds and "fold" in run.parameters):
            made = _cross_validate(run, final_names, folds_of)
            folds_of[run.name] = folds_of[made[-1].name] = list(made[-1].needs)
        elif renamed_by_flag.intersection(run.needs):
            if not run.notebook.subtasks:
                notices.append(f"{run.name} is left out: it needs models that were trained without --folds.")
                continue
            request = replace(run.request, folds=True)
            made = [as_variant(replace(made[0], request=request), run.name + CROSS_VALIDATED, {})]
        elif folds and run.notebook.subtasks and not run.notebook.is_ensemble:
            notices.append(f"{run.name} runs once, without folds: its notebook has no parameter `fold`.")
        for new in made:
            # A fold that the profile lists is not made a second time.
            same_name = listed.get(new.name, new)
            if recorded(same_name.parameters) != recorded(new.parameters):
                raise IfonlyError(
                    f"--folds would make the run {new.name!r}, which the profile has with other values."
                )
            runs.setdefault(new.name, same_name if "fold" in new.parameters else new)
        final_names[run.name] = made[-1].name
        if made[-1].name != run.name and not run.folds:
            renamed_by_flag.add(run.name)
    chosen = [name for name in (final_names.get(name, name) for name in plan.chosen) if name in runs]
    in_order = sorted((runs[name] for name in chosen), key=lambda run: run.notebook.is_report)
    return Plan(with_needs(in_order, (listed | runs).get), chosen, tuple(notices))


def list_all_runs(profile: Profile) -> list[RunSpec]:
    """List every run that the profile can make without a flag, folds and runs on request included."""
    return make_folds(choose(profile, ["*"]), profile).runs if profile.runs else []


def check_needs(plan: Plan, profile: Profile, added: Collection[str] = ()) -> None:
    """Raise IfonlyError unless each need is a run that comes earlier in the plan, or an added one."""
    known = set(added)
    for run in plan.runs:
        if missing := [need for need in run.needs if need not in known]:
            names = [other.name for other in profile.runs if other.name != missing[0]]
            raise unknown(f"run of this profile that {run.name!r} can need", missing[0], [*names, *added])
        known.update(run.names)


def _cross_validate(
    run: RunSpec, final_names: dict[str, str], folds_of: dict[str, list[str]]
) -> list[RunSpec]:
    """Return the run's five folds, and then the run that averages them."""
    before, _, after = run.name.partition(suffix({"fold": run.parameters["fold"]}))
    run = replace(run, request=replace(run.request, folds=True))
    vary = RunSpec.with_settings if run.folds else as_variant
    folds = []
    for index, ending in enumerate(FOLD_ENDINGS):
        # A fold may learn only from runs that held out the same fold.
        needs = (
            folds_of[need][index] if need in folds_of else final_names.get(need, need) for need in run.needs
        )
        fold = vary(run, before + ending + after, {"fold": index + 1}, needs=tuple(dict.fromkeys(needs)))
        folds.append(replace(fold, paper_row=""))
    average = vary(
        run, before + after + CROSS_VALIDATED, {"fold": 0}, needs=tuple(fold.name for fold in folds)
    )
    return [*folds, replace(average, is_average=True, minutes=0.1, megabytes=1)]


def as_variant(run: RunSpec, name: str, values: Parameters, **changes: Any) -> RunSpec:
    """A run that a flag has made stands for no published system, and is no part of the saved model."""
    variant = run.with_settings(name, values, paper_row="", **changes)
    if "keep_weights" in run.parameters and "keep_weights" not in variant.request.settings:
        variant.parameters["keep_weights"] = run.notebook.defaults["keep_weights"]
    return variant


def change_runs(plan: Plan, change: Callable[[RunSpec, bool], RunSpec]) -> Plan:
    """Replace each run by `change(run, has_new_need)`. Needs and `chosen` follow a run to its new name."""
    runs: dict[str, RunSpec] = {}
    names: dict[str, str] = {}
    for old in plan.runs:
        needs = tuple(dict.fromkeys(names.get(need, need) for need in old.needs))
        new = change(replace(old, needs=needs), needs != old.needs)
        if runs.setdefault(new.name, new).parameters != new.parameters:
            raise IfonlyError(f"Two different runs would both be named {new.name!r}.")
        names |= zip(old.names, new.names, strict=True)
    return replace(plan, runs=list(runs.values()), chosen=[names.get(name, name) for name in plan.chosen])
