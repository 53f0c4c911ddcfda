"""Keep what a run's trainings have learnt, so that `ifonly submit` can load it in place of training."""

import io

import pandas as pd
import safetensors.torch
import torch
from torch import nn

from ifonly import resuming
from ifonly.errors import IfonlyError


def trainable_state(model: nn.Module) -> dict[str, torch.Tensor]:
    """Return what training changes: the weights that are not frozen, and buffers such as a batch norm's."""
    weights = {name: tensor.detach() for name, tensor in model.named_parameters() if tensor.requires_grad}
    return weights | dict(model.named_buffers())


def keep_trained(model: nn.Module, history: pd.DataFrame | None = None) -> None:
    """Call this when a training has ended. `run.save` then stores the weights, unless they are too large."""
    if (kept := resuming.kept_weights) is None:
        return
    state = trainable_state(model)
    if getattr(getattr(model, "encoder", None), "has_adapter", False):
        # An adapter is kept in float16. The model is rounded too, so that it predicts as the file will.
        for name, weights in model.named_parameters():
            if weights.requires_grad:
                state[name] = weights.detach().half()
                weights.data.copy_(state[name])
    if sum(map(len, kept.saved)) + sum(tensor.nbytes for tensor in state.values()) > kept.most_bytes:
        kept.saved.append(b"")
        return
    # safetensors refuses tensors that share their memory, as those of an LSTM do on a GPU.
    copies = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in state.items()}
    metadata = None if history is None else {"history": history.to_csv(index=False)}
    kept.saved.append(safetensors.torch.save(copies, metadata))


def load_trained(model: nn.Module) -> bool:
    """Under `ifonly submit`, load the weights of the run's next training, and return True: skip training."""
    return load_with_history(model) is not None


def load_with_history(model: nn.Module) -> pd.DataFrame | None:
    if (kept := resuming.kept_weights) is None or not kept.to_load:
        return None
    with safetensors.safe_open(kept.to_load.pop(0), "pt") as file:
        state = {name: file.get_tensor(name) for name in list(file.keys())}
        history = (file.metadata() or {}).get("history")
    if _shapes(state) != _shapes(trainable_state(model)):
        if kept.must_load:
            raise IfonlyError(
                "The kept weights do not fit this model. Undo the change to it, or train it again."
            )
        # Tuned word vectors do this, since their vocabulary includes the test file's words.
        print("The kept weights do not fit this model, so it is trained again.")
        kept.to_load.clear()
        return None
    model.load_state_dict(state, strict=False)
    kept.has_loaded = True
    return pd.read_csv(io.StringIO(history)) if history else pd.DataFrame()


def _shapes(state: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}
