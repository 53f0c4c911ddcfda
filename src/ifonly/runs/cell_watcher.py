"""Watch a Jupyter kernel's cells as they run, for what would make a saved run untrue."""

import sys
from functools import cache
from typing import Any

from ifonly import resuming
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
        self.first_training: dict[str, int] = {}  # for each cell's id, its place in the kept weights
        self._trainings_before = 0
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
        if kept := resuming.kept_weights:
            # A cell that trains again replaces the weights that it had kept, and those of later trainings.
            del kept.saved[self.first_training.pop(self._cell_id, len(kept.saved)) :]
            self._trainings_before = len(kept.saved)
        if "torch.optim" in sys.modules and self._step_hook is None:
            from torch.optim.optimizer import register_optimizer_step_pre_hook

            self._step_hook = register_optimizer_step_pre_hook(self._before_step)

    def after_cell(self, result: Any) -> None:
        if resuming.kept_weights and len(resuming.kept_weights.saved) > self._trainings_before:
            self.first_training[self._cell_id] = self._trainings_before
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


@cache
def watch(shell: Any) -> CellWatcher:
    watcher = CellWatcher()
    shell.events.register("pre_run_cell", watcher.before_cell)
    shell.events.register("post_run_cell", watcher.after_cell)
    return watcher
