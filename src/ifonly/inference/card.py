"""Write the README of a saved model."""

from typing import Any

_METRICS = {"f1": "F1", "exact_match": "exact match"}
_PARTS = ("detector", "spans")


def training_data(record: dict[str, Any]) -> str:
    if record.get("description"):
        return record["description"]
    from ifonly.task.dataset import DESCRIPTIONS  # it loads pandas, which would delay the first answer

    return DESCRIPTIONS.get(record["data"], "unknown data")


def model_card(record: dict[str, Any], check: dict[str, Any] | None = None) -> str:
    """Describe the model. `check` says how its short cuts did on dev, if it has them."""
    marks = ", and marks their antecedent and consequent" if "spans" in record else ". It has no span model"
    lines = [
        "# An ifonly model",
        "",
        f"It finds counterfactual sentences{marks}.",
        f"It was trained on {training_data(record)}.",
        "",
        "| Part | Backbone | Scores on dev, which also chose the checkpoint and the threshold |",
        "|---|---|---|",
        *(_row(name, record[name]) for name in _PARTS if name in record),
        "",
    ]
    if check:
        lines += [
            f"Its short cuts change {check['changed']} of {check['sentences']:,} verdicts on dev, and F1 "
            f"from {100 * check['exact_f1']:.1f} to {100 * check['fast_f1']:.1f}.",
            "`--exact` turns them off.",
            "",
        ]
    lines += [
        "It reads English, a sentence at a time. Expect lower scores on text unlike its training data;",
        "the task's data is news.",
        "",
        "Use it with `ifonly predict FILE --model THIS_FOLDER`, or `ifonly.load(THIS_FOLDER)` in Python.",
        "An `encoder/` loads with plain transformers, and an `adapter/` with peft, over its backbone.",
        "",
    ]
    return "\n".join(lines)


def _row(name: str, part: dict[str, Any]) -> str:
    scores = (
        f"{_METRICS.get(metric, metric)} {100 * value:.1f}" for metric, value in part["dev_scores"].items()
    )
    voters = ", ".join(part.get("members", []))
    backbone = f"a vote of the runs {voters}" if voters else part["parameters"].get("backbone", "")
    return f"| {name} | {backbone} | {', '.join(scores)} |"
