"""Watch a Jupyter kernel's cells as they run, for what would make a saved run untrue."""

import sys
from functools import cache
from typing import Any

from ifonly import progress, resuming
from ifonly.runs.cell_code import find_variables_set, find_variables_updated
from ifonly.runs.hashing import hash_code

_INTERRUPTED = "was interrupted. Run again from that cell."
FAILED = "ended in an error. Run again from that cell."
_TRAINED_TWICE = (
    "went on training a model that it had trained before. Run again from the cell that builds it."
)


class CellWatcher:
    """Note the cells whose last execution did not end, or trained the same model a second time."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # by the cell's hash
        self.edited: set[str] = set()  # the hashes of cells that have run again with other code
        self.overwritten: set[str] = set()  # those of them whose new code sets all their variables anew
        # For the id of each cell that trains, how many kept weights and logged trainings came before it.
        self.first_training: dict[str, list[int]] = {}
        self._counts_before: list[int] = []
        self._source_by_id: dict[str, str] = {}
        self._cell_id, self._execution = "", 0
        self._step_hook: object = None

    def before_cell(self, info: Any) -> None:
        cell = hash_code(info.raw_cell)
        self._cell_id = getattr(info, "cell_id", None) or cell  # Some editors send no id.
        self._execution += 1
        earlier = self._source_by_id.get(self._cell_id, info.raw_cell)
        self._source_by_id[self._cell_id] = info.raw_cell
        self.edited.add(hash_code(earlier))
        set_anew = find_variables_set(info.raw_cell) - find_variables_updated(info.raw_cell)
        if (set_earlier := find_variables_set(earlier)) and set_earlier <= set_anew:
            self.overwritten.add(hash_code(earlier))
        self.edited.discard(cell)
        self.overwritten.discard(cell)
        self.problems.pop(cell, None)
        # A cell that trains again replaces its weights and its history, and those of later trainings.
        for items, count in zip(_list_trainings(), self.first_training.pop(self._cell_id, []), strict=False):
            del items[count:]
        self._counts_before = list(map(len, _list_trainings()))
        if "torch.optim" in sys.modules and self._step_hook is None:
            from torch.optim.optimizer import register_optimizer_step_pre_hook

            self._step_hook = register_optimizer_step_pre_hook(self._before_step)

    def after_cell(self, result: Any) -> None:
        if any(
            len(items) > count for items, count in zip(_list_trainings(), self._counts_before, strict=False)
        ):
            self.first_training[self._cell_id] = self._counts_before
        if result and result.error_in_exec:
            is_interrupted = isinstance(result.error_in_exec, KeyboardInterrupt)
            self.problems[hash_code(result.info.raw_cell)] = _INTERRUPTED if is_interrupted else FAILED

    def _before_step(self, optimizer: Any, *_: Any) -> None:
        # The model's first tensor remembers in which execution of each cell it was first trained.
        trained_in = vars(optimizer.param_groups[0]["params"][0]).setdefault("_ifonly_trained_in", {})
        cell = hash_code(self._source_by_id.get(self._cell_id, ""))
        is_repeat = trained_in.setdefault(self._cell_id, self._execution) != self._execution
        if is_repeat and cell not in self.problems:
            self.problems[cell] = _TRAINED_TWICE
            print(f"Warning: this run cannot be saved, because this cell {_TRAINED_TWICE}")


def _list_trainings() -> list[list[Any]]:
    kept, log = resuming.kept_weights, progress.training_log
    return [kept.saved, log.trainings] if kept and log else []


@cache
def watch(shell: Any) -> CellWatcher:
    watcher = CellWatcher()
    shell.events.register("pre_run_cell", watcher.before_cell)
    shell.events.register("post_run_cell", watcher.after_cell)
    return watcher
