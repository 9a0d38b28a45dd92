"""One call of transformers' `generate`, which goes on from what each sequence has read."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from rubricmill.models.embedded.model import ChatModel
from rubricmill.models.embedded.sequence import Sequence

# An interrupt waits for one pass.
_TOKENS_A_PASS = 512


@torch.inference_mode()  # type: ignore[untyped-decorator]
def generate(model: ChatModel, batch: list[Sequence], interrupted: Callable[[], bool]) -> None:
    """Stops when a reply ends, or when all have tokens waiting, which the next call reads in one pass."""
    device, read = model.network.device, max(each.read for each in batch)
    rows = [(each, read - each.read) for each in batch]
    length = read + min(_TOKENS_A_PASS, *(len(each.tokens) - each.read for each in batch))
    cache = _merged_pasts(batch)

    def choose(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        chosen = torch.zeros_like(scores)
        for row, ((each, padding), logits) in enumerate(zip(rows, scores.cpu(), strict=True)):
            chosen[row, each.token_at(tokens.shape[1] - padding, logits)] = 1
        return chosen

    def stop(tokens: torch.Tensor, scores: object, **options: object) -> torch.Tensor:
        waiting = all(padding + len(each.tokens) > tokens.shape[1] for each, padding in rows)
        ended = any(each.result.done() for each in batch)
        return torch.full((len(batch),), waiting or ended or interrupted(), device=device)

    model.network.generate(
        torch.tensor([([0] * padding + each.tokens)[:length] for each, padding in rows], device=device),
        attention_mask=torch.tensor([[0] * n + [1] * (length - n) for _, n in rows], device=device),
        max_length=model.context_length,
        logits_processor=[choose],
        stopping_criteria=[stop],
        **{model.cache_argument: cache},
    )
    held = [states.transpose(1, 2) for layer in cache.layers for states in (layer.keys, layer.values)]
    for row, (each, padding) in enumerate(rows):
        each.past = [states[row, padding:] for states in held]


def _merged_pasts(batch: list[Sequence]) -> Any:
    """Takes them a layer at a time, so that the memory of one layer serves the next."""
    # Without a config it keeps even what has left a sliding window, so that any prefix can be cut from it.
    cache = transformers.DynamicCache()
    while batch[0].past:
        keys, values = (_padded([each.past.pop(0) for each in batch]).transpose(1, 2) for _ in range(2))
        layer = transformers.DynamicLayer()
        # `update` would copy them once more.
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


def _padded(rows: list[torch.Tensor]) -> torch.Tensor:
    return rows[0][None] if len(rows) == 1 else pad_sequence(rows, batch_first=True, padding_side="left")
