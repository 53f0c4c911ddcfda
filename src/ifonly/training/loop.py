"""The one training loop, for every neural model on every device.

A model is a torch module whose `forward(batch)` gives logits and whose `loss(logits, batch)` gives their
mean loss. Parameters under its `encoder` attribute, if it has one, count as pre-trained.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device, set_seed
from torch import nn

from ifonly.errors import IfonlyError
from ifonly.inference.examples import Example
from ifonly.models.batching import MemoryLimit, collate, shuffled_batches
from ifonly.models.checkpoints import Checkpoint
from ifonly.models.device import gpu_pass_tokens, new_accelerator, release_freed_memory
from ifonly.models.encoder import speeding_up
from ifonly.progress import track
from ifonly.training.callbacks import Callback
from ifonly.training.history import History
from ifonly.training.kept_weights import keep_trained, load_with_history, trainable_state
from ifonly.training.skipping import drop_small_rows, use_skipping_linears

# A batch of long sentences goes through in parts, which gives the same gradient in less memory.
_CPU_PASS_TOKENS = 1280
# An encoder of over 12 layers stores more activations, so it needs smaller parts to stay under 8 GB.
_DEEP_CPU_PASS_TOKENS = 896
# Memory is released only now and then, since the next step has to get it from the system again.
_STEPS_BETWEEN_RELEASES = 20


@dataclass(frozen=True)
class Recipe:
    learning_rate: float = 3e-5
    head_learning_rate: float | None = None  # None: the same as the encoder's
    batch_size: int = 16
    warmup_share: float = 1 / 12
    weight_decay: float = 0.01
    max_gradient_norm: float = 1.0
    patience: int = 0  # stop after this many checks without a new best; 0 never stops early
    # A later checkpoint has trained longer, so it is kept unless it scores this far below the best.
    checkpoint_margin: float = 0.0
    seed: int = 0
    # On a CPU, a sentence with an error below this mostly skips the backward pass. 0 never skips.
    skip_below: float = 0.0
    check_every: int = 0  # check after every so many steps and after the last; 0 checks after each epoch
    layer_decay: float = 1.0  # each layer of the encoder learns at this share of the rate of the one above
    curve_points: int = 0  # the least number of scores for the learning curve; extra ones choose nothing

    def __post_init__(self) -> None:
        for name in ("learning_rate", "batch_size"):
            if not getattr(self, name) > 0:
                raise IfonlyError(f"{name} is {getattr(self, name)}, but must be above 0.")
        for name in ("skip_below", "check_every", "curve_points"):
            if getattr(self, name) < 0:
                raise IfonlyError(f"{name} is {getattr(self, name)}, but must be 0 or more.")
        if not 0 < self.layer_decay <= 1:
            raise IfonlyError(f"layer_decay is {self.layer_decay}, but must be above 0 and at most 1.")


@dataclass
class _Progress:
    history: list[dict[str, Any]] = field(default_factory=list)
    kept: dict[str, torch.Tensor] = field(default_factory=dict)  # the best weights so far
    best_score: float = -math.inf
    checks_since_best: int = 0
    is_done: bool = False
    callback_states: list[dict[str, Any]] = field(default_factory=list)


def seed_everything(seed: int) -> None:
    """Seed every random generator. Call this before building a model, since its new weights are random."""
    set_seed(seed)


def train(
    model: Any,
    epochs: Sequence[Sequence[Example]],
    evaluate: Callable[[], float] | None = None,
    recipe: Recipe = Recipe(),
    callbacks: Sequence[Callback] = (),
    is_stage: bool = False,
) -> pd.DataFrame:
    """Train on each list of `epochs` in turn. Keep the weights that `evaluate()` rates best, or the last.

    Returns a row per step: `step`, `epoch`, `loss`, `score` where it was checked, and whether
    that checkpoint was `kept`; the last one kept is the result.

    In a run it can be interrupted: the same call resumes from its last checkpoint, to the same result.
    The run keeps the weights, and under `ifonly submit` the same call loads them and trains nothing.
    With `is_stage` it does neither: call `load_trained` before all stages, and `keep_trained` after them.
    """
    accelerator = new_accelerator()
    seed_everything(recipe.seed)
    if not is_stage and (history := load_with_history(model)) is not None:
        model.to(accelerator.device).eval()
        return history
    steps = _plan_steps(epochs, recipe)
    curve_steps = _curve_steps([epoch for epoch, _, _ in steps], recipe.curve_points)
    is_cpu = accelerator.device.type == "cpu"
    # Only a CPU skips, since a GPU gains nothing from smaller matrix products at this size.
    skip_below = recipe.skip_below if is_cpu else 0.0
    if skip_below:
        use_skipping_linears(model)
    for callback in callbacks:
        callback.state = {}
    settings = (recipe, list(map(len, epochs)), evaluate is None)
    checkpoint = Checkpoint(model, chain(*epochs), settings, callbacks)
    optimizer = _build_optimizer(model.to(accelerator.device), recipe)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, _warm_up_then_decay(len(steps), recipe))
    prepared, optimizer, schedule = accelerator.prepare(model, optimizer, schedule)
    # The scaler is for float16's gradients, and is None in other precisions.
    stateful = [component for component in (optimizer, schedule, accelerator.scaler) if component is not None]
    progress = _resume(checkpoint, model, stateful)
    for callback, state in zip(callbacks, progress.callback_states, strict=False):
        callback.state = send_to_device(state, accelerator.device)
    if progress.history:
        print(f"Going on from a checkpoint, after step {len(progress.history)} of {len(steps)}.")
    remaining = [] if progress.is_done else steps[len(progress.history) :]
    cpu_tokens = _DEEP_CPU_PASS_TOKENS if _encoder_depth(model) > 12 else _CPU_PASS_TOKENS
    limit = MemoryLimit(
        cpu_tokens if is_cpu else gpu_pass_tokens(model, accelerator.device, is_training=True)
    )

    with speeding_up(model, epochs), ExitStack() as at_end:
        # If this attribute stayed, accelerate would not give the model's next training mixed precision.
        at_end.callback(vars(model).pop, "_is_accelerate_prepared", None)
        at_end.callback(accelerator.unwrap_model, prepared, keep_fp32_wrapper=False)
        log = at_end.enter_context(closing(History(progress.history)))
        for epoch, examples, is_check in track(remaining, "training", len(remaining), log.describe):
            if progress.history and checkpoint.is_due(early=is_check):
                progress.callback_states = [callback.state for callback in callbacks]
                _save(checkpoint, model, stateful, progress)
            number = len(progress.history) + 1
            prepared.train()
            loss = limit.run_in_parts(
                examples, partial(_backward, prepared, examples, accelerator, skip_below, callbacks)
            )
            if not math.isfinite(loss):
                raise IfonlyError(f"The loss became {loss} at step {number}. Lower the learning rate.")
            norm = float(accelerator.clip_grad_norm_(model.parameters(), recipe.max_gradient_norm))
            # In float16, gradients overflow now and then by design, and the scaler skips that step.
            if not math.isfinite(norm) and accelerator.scaler is None:
                raise IfonlyError(
                    f"The gradient became {norm} at step {number}, though the loss is {loss:.3g}. Suspect a "
                    "kernel or the precision before the learning rate: try IFONLY_PRECISION=float32."
                )
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            for callback in callbacks:
                callback.after_step(model)
            if is_check or number % _STEPS_BETWEEN_RELEASES == 0:
                release_freed_memory()

            is_scored = evaluate is not None and (is_check or number in curve_steps)
            with _scoring(model, callbacks if is_scored else ()):
                score = float(evaluate()) if evaluate and is_scored else math.nan
                is_kept = is_check and score >= progress.best_score - recipe.checkpoint_margin
                if is_kept:
                    progress.kept.clear()  # two copies would otherwise be in memory at once
                    progress.kept = _copy_weights(model)
            log.add({"step": number, "epoch": epoch, "loss": loss, "score": score, "kept": is_kept})
            if is_check and score >= progress.best_score:
                progress.best_score, progress.checks_since_best = score, 0
            elif is_check and evaluate:
                progress.checks_since_best += 1
                if progress.checks_since_best == recipe.patience:
                    break
    if not progress.is_done:
        if callbacks and not progress.kept:
            with _scoring(model, callbacks):
                progress.kept = _copy_weights(model)
        model.load_state_dict(progress.kept, strict=False)
        _save(checkpoint, model, [], _Progress(progress.history, is_done=True))
    checkpoint.finish()
    model.eval()
    history = pd.DataFrame(progress.history)
    if not is_stage:
        keep_trained(model, history)
    return history


@contextmanager
def _scoring(model: nn.Module, callbacks: Sequence[Callback]) -> Iterator[None]:
    with ExitStack() as blocks:
        for callback in callbacks:
            blocks.enter_context(callback.around_scoring(model))
        yield


def _copy_weights(model: nn.Module) -> dict[str, torch.Tensor]:
    return {name: tensor.to("cpu", copy=True) for name, tensor in trainable_state(model).items()}


def _save(checkpoint: Checkpoint, model: nn.Module, stateful: list[Any], progress: _Progress) -> None:
    device = torch.get_device_module(next(model.parameters()).device)
    random = torch.get_rng_state(), None if device is torch.cpu else device.get_rng_state()
    states = [component.state_dict() for component in stateful]
    checkpoint.save(
        {"weights": trainable_state(model), "steppers": states, "random": random, **vars(progress)}
    )


def _resume(checkpoint: Checkpoint, model: nn.Module, stateful: list[Any]) -> _Progress:
    if saved := checkpoint.load():
        model.load_state_dict(saved.pop("weights"), strict=False)
        for component, state in zip(stateful, saved.pop("steppers"), strict=False):
            component.load_state_dict(state)
        on_cpu, on_device = saved.pop("random")
        torch.set_rng_state(on_cpu)
        if on_device is not None:
            torch.get_device_module(next(model.parameters()).device).set_rng_state(on_device)
    return _Progress(**saved)


def _backward(
    model: Any,
    examples: list[Example],
    accelerator: Accelerator,
    skip_below: float,
    callbacks: Sequence[Callback],
    parts: list[list[int]],
) -> float:
    """Add up one step's gradients, a part of `examples` at a time, and return its loss."""

    def backward(rows: list[int]) -> float:
        batch = collate([examples[row] for row in rows], accelerator.device)
        logits = model(batch)
        if skip_below and logits.ndim < 3:  # pointers, with logits for each token, learn from every sentence
            logits.register_hook(lambda gradient: drop_small_rows(gradient, skip_below / len(examples)))
        loss = model.loss(logits, batch) * len(rows) / len(examples)
        accelerator.backward(loss)
        return loss.item()

    model.zero_grad()  # an attempt that ran out of memory may have left gradients
    total = 0.0
    for rows in parts:
        total += backward(rows)
        for callback in callbacks:
            callback.after_backward(model, partial(backward, rows))
    return total


def _plan_steps(epochs: Sequence[Sequence[Example]], recipe: Recipe) -> list[tuple[int, list[Example], bool]]:
    """List every step's epoch, its examples, and whether the held-out score follows it."""
    if not epochs or not all(epochs):
        raise IfonlyError("There is nothing to train on: it takes at least one epoch, with examples in each.")
    rng = np.random.default_rng(recipe.seed)
    steps = []
    for epoch, examples in enumerate(epochs, start=1):
        batches = shuffled_batches(examples, recipe.batch_size, rng)
        steps += [(epoch, batch, number == len(batches)) for number, batch in enumerate(batches, start=1)]
    if recipe.check_every:
        return [
            (epoch, batch, number % recipe.check_every == 0 or number == len(steps))
            for number, (epoch, batch, _) in enumerate(steps, start=1)
        ]
    return steps


def _curve_steps(epoch_of_step: list[int], points: int) -> set[int]:
    """Cut each epoch into enough equal parts for so many points, and return the steps that end a part."""
    sizes = Counter(epoch_of_step).values()
    parts = math.ceil(points / len(sizes))
    return {
        start + math.ceil(size * part / parts)
        for start, size in zip(accumulate(sizes, initial=0), sizes, strict=False)
        for part in range(1, parts + 1)
    }


def _build_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weights in model.named_parameters():
        if weights.requires_grad:
            rate = recipe.head_learning_rate or recipe.learning_rate
            if name.startswith("encoder."):
                rate = recipe.learning_rate * recipe.layer_decay ** _layers_above(name, model)
            decay = recipe.weight_decay if weights.ndim > 1 else 0.0  # biases and norms do not decay
            groups.setdefault((float(rate), float(decay)), []).append(weights)
    return torch.optim.AdamW(
        [{"params": members, "lr": rate, "weight_decay": decay} for (rate, decay), members in groups.items()],
        fused=True,
    )


def _encoder_depth(model: Any) -> int:
    """Count the layers of the model's encoder. It is 0 if there is none, or if it does not say."""
    return getattr(getattr(model, "encoder", None), "depth", 0)


def _layers_above(name: str, model: Any) -> int:
    """Count the encoder layers above this weight. ALBERT's one shared layer counts as the top one."""
    depth = _encoder_depth(model)
    if layer := re.search(r"\.(?:layers?|h)\.(\d+)\.", name):
        return depth - 1 - int(layer[1])
    return depth if re.search(r"embed|\.w[tp]e\.", name) else 0  # GPT-2's embeddings are wte and wpe


def _warm_up_then_decay(total: int, recipe: Recipe) -> Callable[[int], float]:
    warmup = max(1, round(total * recipe.warmup_share))
    return lambda step: min((step + 1) / warmup, (total - step) / max(1, total - warmup))
