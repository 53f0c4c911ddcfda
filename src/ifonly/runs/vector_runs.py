"""Settle which word vectors a profile's runs will get, so that no run is named for vectors it lacks."""

from collections.abc import Callable
from dataclasses import replace

from ifonly.models.vector_sources import DOWNLOADS, TRAINED, find_source, why_missing
from ifonly.runs.profiles import RunSpec

TRAINED_NAME = "trained-vectors"


def vectors_of(run: RunSpec) -> str | None:
    """Return None for a run that reads no word vectors. With a backbone, 05_discourse_bilstm does not."""
    return None if run.parameters.get("backbone") else run.parameters.get("vectors")


def with_available_vectors(
    planned: list[RunSpec], is_finished: Callable[[str], object]
) -> tuple[list[RunSpec], dict[str, str], list[str]]:
    """Return the runs as this machine can make them, their new names, and notices of what it lacks."""
    runs: dict[str, RunSpec] = {}
    new_names: dict[str, str] = {}
    missing = set()
    for listed in planned:
        run = replace(listed, needs=tuple(dict.fromkeys(new_names.get(need, need) for need in listed.needs)))
        vectors = vectors_of(run)
        # A finished or restored run needs its vectors no longer.
        if vectors in DOWNLOADS and not is_finished(run.name) and find_source(vectors) is None:
            missing.add(vectors)
            name = (
                run.name.replace(vectors, TRAINED_NAME)
                if vectors in run.name
                else f"{run.name}-{TRAINED_NAME}"
            )
            run = replace(run, name=name, parameters=run.parameters | {"vectors": TRAINED}, paper_row="")
            run = replace(run, listed_as=listed.listed_as or listed.name)
            # The GloVe and the word2vec run of one recipe are now the same run; two recipes are not.
            while run.name in runs and runs[run.name].parameters != run.parameters:
                run = replace(run, name=f"{run.name}-2")
        new_names[listed.name] = run.name
        runs.setdefault(run.name, run)
    notices = [
        f"{why_missing(name)} Until then, its runs train word2vec, and are renamed."
        for name in sorted(missing)
    ]
    return list(runs.values()), new_names, notices


def has_other_vectors(run: RunSpec, used: str | None) -> bool:
    """Tell whether the run would now get other vectors than those whose identity it recorded."""
    vectors = vectors_of(run)
    source = find_source(vectors) if vectors else None
    return source is not None and source.identity != used
