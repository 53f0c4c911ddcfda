"""The names of the task's columns and of the findings' columns, and the conventions for offsets."""

ID = "sentenceID"
SENTENCE = "sentence"
GOLD_LABEL = "gold_label"
PRED_LABEL = "pred_label"
PROBABILITY = "probability"

ROLES = ("antecedent", "consequent")
# Offsets count characters from 0, and the end is inclusive.
OFFSETS = ["antecedent_startid", "antecedent_endid", "consequent_startid", "consequent_endid"]
# The task always marks an antecedent. In a finding it may be only implied, as in "It would have been
# cheaper". These columns hold such a lone consequent's offsets, and -1 where the antecedent is stated.
LONE_OFFSETS = ["lone_startid", "lone_endid"]
ABSENT = -1

SUBTASKS = (1, 2)
GOLD_COLUMNS = {1: [GOLD_LABEL], 2: OFFSETS}
PREDICTED_COLUMNS = {1: [PRED_LABEL], 2: OFFSETS}

FILE, ROW = "file", "row"
IS_COUNTERFACTUAL, IS_ENGLISH, IS_PROSE = "is_counterfactual", "is_english", "is_prose"
# Every file of findings has these columns. IS_ENGLISH and IS_PROSE follow, except in earlier releases.
FINDING_COLUMNS = [SENTENCE, IS_COUNTERFACTUAL, PROBABILITY, *ROLES, *OFFSETS]
MADE_BY = ["ifonly_model", "ifonly_threshold"]
FINDING_ID = "finding_id"

# Bounds are the first and the last character of a span.
Bounds = tuple[int, int]
Offsets = tuple[int, int, int, int]
NO_SPAN: Bounds = (ABSENT, ABSENT)


def trim(sentence: str, start: int, end: int) -> Bounds | None:
    """Return the inclusive span without the white space at its ends, or None if nothing is left."""
    text = sentence[start : end + 1]
    if not text.strip():
        return None
    return start + len(text) - len(text.lstrip()), start + len(text.rstrip()) - 1


def offsets_fault(offsets: Offsets, length: int | None = None, is_finding: bool = False) -> str | None:
    """Say why a row is illegal, or return None. Without `length`, only the organisers' rules apply.

    Unlike the task's rows, a finding may have a consequent alone.
    """
    antecedent_start, antecedent_end, consequent_start, consequent_end = offsets
    is_implied = is_finding and offsets[:2] == NO_SPAN
    if min(offsets) < ABSENT:
        return f"the offset {min(offsets)} is below -1"
    if ABSENT in (antecedent_start, antecedent_end) and not is_implied:
        rule = "an implied one is written -1,-1" if is_finding else "in the task every sentence has one"
        return f"an antecedent offset is -1, but {rule}"
    if (consequent_start == ABSENT) != (consequent_end == ABSENT):
        return "only one consequent offset is -1; no consequent is written -1,-1"
    if antecedent_start >= antecedent_end and not is_implied:
        return f"the antecedent's start ({antecedent_start}) is not below its end ({antecedent_end})"
    if consequent_start > consequent_end:
        return f"the consequent's start ({consequent_start}) is above its end ({consequent_end})"
    if length is not None and max(offsets) >= length:
        return f"the offset {max(offsets)} is past the last character ({length - 1}); ends are inclusive"
    return None
