"""Work out which runs a profile's saved model is made of. Each part is one run, or an ensemble's members."""

from collections.abc import Mapping

from ifonly.inference.record import Part, Vote
from ifonly.runs.folders import RunFolder

# For each ensemble notebook, these parameters and choices of a run say how its members vote.
VOTE_SETTINGS = {
    "06_ensemble": ("vote", "threshold"),
    "11_spans_ensemble": ("no_consequent_threshold", "clean_up"),
}


def runs_with_weights(folder: RunFolder) -> list[str]:
    """Name the runs whose weights it takes to answer as `folder` did."""
    return folder.record.choices["members"] if folder.record.notebook in VOTE_SETTINGS else [folder.name]


def as_part_or_vote(folder: RunFolder, others: Mapping[str, RunFolder]) -> Part | Vote:
    record = folder.record
    if record.notebook not in VOTE_SETTINGS:
        return folder.as_part()
    values = record.parameters | record.choices
    return Vote(
        {name: others[name].weights for name in runs_with_weights(folder)},
        {name: values[name] for name in VOTE_SETTINGS[record.notebook]},
        folder.name,
        record.parameters,
        record.dev_scores,
        record.predictions_hash,
    )
