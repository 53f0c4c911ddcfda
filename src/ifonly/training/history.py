"""Record a training's loss and scores as it goes: in the run's history.csv, and for TensorBoard."""

import importlib.util
import math
from typing import Any

from ifonly import progress
from ifonly.files import write_whole

Step = dict[str, Any]  # `step`, `epoch`, `loss`, `score` and `kept`
_RUNNING_STEPS = 20  # The progress line shows the mean loss of this many steps.


class History:
    """One training's `steps`, which start with those of its checkpoint. Outside a run, nothing is written."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps, self._log, self._board = steps, progress.training_log, None
        if self._log is None:
            return
        self._steps_before = sum(map(len, self._log.trainings))
        self._log.trainings.append(steps)
        write_whole(self._log.path, self._log.as_csv())
        if importlib.util.find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            # This hides the events of an earlier attempt, from the first step that is made again.
            first = self._steps_before + len(steps) + 1
            self._board = SummaryWriter(self._log.events, purge_step=first, flush_secs=10)

    def add(self, step: Step) -> None:
        self.steps.append(step)
        if self._log:
            self._log.append_last_step()
        for name in ("loss", "score"):
            if self._board and not math.isnan(step[name]):
                self._board.add_scalar(name, step[name], self._steps_before + step["step"])

    def describe(self) -> str:
        """Give the running loss and the last held-out score, for the progress line."""
        losses = [step["loss"] for step in self.steps[-_RUNNING_STEPS:]]
        score = next((step["score"] for step in reversed(self.steps) if not math.isnan(step["score"])), None)
        text = f"loss {sum(losses) / len(losses):.3f}" if losses else ""
        return text if score is None else f"{text}, held-out score {100 * score:.1f}"

    def close(self) -> None:
        if self._board:
            self._board.close()
