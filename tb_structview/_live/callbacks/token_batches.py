"""Gives batches of text that vary in length one shape, so that every seed logs the same model.

A graph holds the length of its example, and transformers runs other ops for a mask without padding.
Both depend on which sentences were shuffled into the first batch.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import torch

from tb_structview._live.pytorch.state import process_restored

# Short enough to fit wherever training does, and long enough for attention to show in the FLOPs.
_LENGTH = 128
_ROWS = 2
_SAMPLED_EXAMPLES = 256
_MASKS = ("attention_mask", "decoder_attention_mask")
_SEQUENCES = ("input_ids", "token_type_ids", "decoder_input_ids", *_MASKS)
_SPAN_WORDS = ("window", "chunk", "local_attention")


def standard_batch(inputs: Mapping[str, Any], config: Any, dataset: Any) -> dict[str, Any] | None:
    """None where the batch is best logged as it is: of a fixed length, or more than tokens."""
    tensors = {name: value for name, value in inputs.items() if isinstance(value, torch.Tensor)}
    is_text = all(name in _SEQUENCES and value.ndim == 2 for name, value in tensors.items())
    if not is_text or "input_ids" not in tensors or not _lengths_vary(tensors, dataset):
        return None
    length = _safe_length(config)
    if not length or _hides_window(config, length, tensors["input_ids"].shape[1]):
        return None
    resized = {name: _resized(value, length) for name, value in tensors.items()}
    for name in resized.keys() & _MASKS:
        resized[name].fill_(1)[:, -1] = 0
    return {**inputs, **resized}


def _lengths_vary(batch: Mapping[str, Any], dataset: Any) -> bool:
    # Reading a dataset of another class may open files, or advance a stream.
    is_table = any(kind.__module__ == "datasets.arrow_dataset" for kind in type(dataset).__mro__)
    if is_table or isinstance(dataset, list | tuple):
        with suppress(Exception), process_restored(set()):  # The collator may be what tokenizes.
            sampled = range(min(len(dataset), _SAMPLED_EXAMPLES))
            return len({len(dataset[index]["input_ids"]) for index in sampled}) > 1
    if "attention_mask" not in batch:
        return False
    return bool(batch["attention_mask"].bool().all(dim=1).any())  # Padded to its longest row.


def _safe_length(config: Any) -> int:
    """0 if unknown: on a GPU, a position past the end of its table would end the training.

    Half of the table is left for offsets and prompt tokens.
    """
    positions = getattr(config, "max_position_embeddings", None)
    if isinstance(positions, int) and positions > 0:
        return min(_LENGTH, positions // 2)
    return _LENGTH if type(config).__module__.startswith("transformers.models.") else 0


def _hides_window(config: Any, length: int, real_length: int) -> bool:
    """An attention window shows only in a sequence that is longer than it."""
    spans = (v for name, v in vars(config).items() if any(word in name for word in _SPAN_WORDS))
    return any(isinstance(span, int) and length <= span < real_length for span in spans)


def _resized(tokens: Any, length: int) -> Any:
    """The first row, cut or repeated, so that every id is one that the model takes."""
    columns = torch.arange(length, device=tokens.device) % tokens.shape[1]
    return tokens[:1, columns].repeat(_ROWS, 1)
