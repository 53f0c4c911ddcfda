"""Load a backbone with transformers, and refuse one whose weights or tokenizer are incomplete."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import constants, hf_hub_download

from ifonly.errors import IfonlyError, remedy

_DAMAGED = "Its download is damaged, and cannot be fetched again. Check the connection to huggingface.co."


def load_pretrained(
    backbone: str, dropout: float | None, revision: str | None, may_repair: bool = True
) -> tuple[Any, Any]:
    """Return the tokenizer and the model. With `dropout` None, the model keeps its own."""
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(backbone, revision=revision)
            if dropout is not None:
                config.update(dict.fromkeys(_dropout_settings(config), float(dropout)))
            # XLNet and decoders would otherwise keep each layer's state for generating text.
            config.update({name: False for name in ("use_mems_eval", "use_cache") if hasattr(config, name)})
            # For single sentences fused attention is no faster, and on CUDA it has turned the loss into NaN.
            # On CUDA, kernels from the hub would be fetched in the middle of a run, which fails offline.
            model, report = transformers.AutoModel.from_pretrained(
                backbone,
                config=config,
                dtype=torch.float32,
                attn_implementation="eager",
                use_kernels=False,
                output_loading_info=True,
                revision=revision,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(backbone, revision=revision)
    except Exception as error:  # the hub, tokenizers and safetensors share no base class
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        advice = remedy(str(error)) or _advice(backbone, error)
        if advice == _DAMAGED and may_repair:
            print(f"The download of {backbone} is damaged. Fetching it again.")
            # Transformers' own force_download fails on the optional files that a backbone lacks.
            with suppress(Exception):  # loading then fails again, and says so
                for path in _list_cached_files(backbone):
                    hf_hub_download(backbone, path.name, revision=path.parent.name, force_download=True)
            return load_pretrained(backbone, dropout, revision, may_repair=False)
        raise IfonlyError(f"Cannot load the backbone {backbone!r}. {advice} The cause: {cause}") from error
    # Transformers accepts missing weights or tokenizer files. No head reads the pooler, which may be absent.
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise IfonlyError(
            f"The backbone {backbone!r} lacks {len(missing)} weights, such as {missing[0]}, or has them "
            "under other names. They would be random. Save the encoder alone, with its save_pretrained."
        )
    # Without its files, a tokenizer has only its special tokens and at most two others.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 2:
        raise IfonlyError(
            f"The backbone {backbone!r} has no tokenizer files, so every word would be unknown to it. "
            "Save its tokenizer into the same folder."
        )
    if dropout and not _dropout_settings(config):
        raise IfonlyError(f"dropout is {dropout}, but the backbone {backbone!r} has no dropout. Set it to 0.")
    return tokenizer, model


def _dropout_settings(config: Any) -> list[str]:
    """Name the config's dropout rates. ALBERT gives its own as integers, and GPT-2 calls them "pdrop"."""
    settings = config.to_dict().items()
    return [
        name for name, value in settings if re.search("dropout|pdrop", name) and type(value) in (int, float)
    ]


def _advice(backbone: str, error: Exception) -> str:
    if isinstance(error, ImportError) or re.search(
        "pip install (?!.*transformers)|sentencepiece|tiktoken", str(error)
    ):
        return "It needs a library that is not installed."
    if re.search("trust_remote_code|does not recognize this architecture", str(error)):
        return f"Transformers {transformers.__version__} does not know its kind of model."
    if re.search("gated repo", str(error)):
        return "It is gated: accept its terms on huggingface.co, and sign in with `hf auth login`."
    if Path(backbone).is_dir():
        return "Its folder is incomplete or damaged: copy or train it again."
    if _list_cached_files(backbone):
        return _DAMAGED
    return "Check the name and the connection to huggingface.co, or give a folder."


def _list_cached_files(backbone: str) -> list[Path]:
    cached = Path(constants.HF_HUB_CACHE) / f"models--{backbone.replace('/', '--')}"
    return [path for path in cached.glob("snapshots/*/*") if not path.is_dir()]


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' progress bars, and its report that the pre-training head is unused."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
