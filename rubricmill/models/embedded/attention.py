"""Attention for many sequences laid end to end in one forward pass, each with a memory of its own.

Nothing is padded, a sequence can join or leave between any two passes, and a prefix can be copied.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention


class Memory:
    """The keys and values of `tokens`, by layer."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.tokens: list[int] = []
        self.layers: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    @property
    def size(self) -> int:
        return sum(2 * keys.nbytes for keys, _ in self.layers.values())

    def shared_with(self, tokens: list[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next(
            (at for at, (mine, theirs) in pairs if mine != theirs), min(len(self.tokens), len(tokens))
        )

    def copy_prefix(self, other: "Memory", length: int) -> None:
        for layer, (keys, values) in other.layers.items():
            self.write(layer, 0, keys[:, :, :length], values[:, :, :length])
        self.tokens = other.tokens[:length]

    def write(
        self, layer: int, start: int, keys: torch.Tensor, values: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns all that the layer then holds."""
        if layer not in self.layers:
            self.layers[layer] = (self._room_for(keys), self._room_for(values))
        all_keys, all_values = self.layers[layer]
        count = keys.shape[2]
        all_keys.narrow(2, start, count).copy_(keys)
        all_values.narrow(2, start, count).copy_(values)
        return all_keys.narrow(2, 0, start + count), all_values.narrow(2, 0, start + count)

    def _room_for(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_empty(1, like.shape[1], self.capacity, like.shape[3])


@dataclass
class Chunk:
    """The tokens that one sequence adds in this pass."""

    memory: Memory
    tokens: list[int]
    device: torch.device

    @cached_property
    def distances(self) -> torch.Tensor:
        """From each new token back to each token."""
        positions = torch.arange(len(self.memory.tokens) + len(self.tokens), device=self.device)
        return positions[-len(self.tokens) :, None] - positions

    @cached_property
    def causal(self) -> torch.Tensor:
        return self.distances >= 0


def attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: object,
    *,
    chunks: list[Chunk],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Has the signature of transformers' `AttentionInterface`. Tensors are (1, heads, tokens, width)."""
    if options.get("softcap") or options.get("s_aux") is not None:
        raise ValueError("Its kind of attention is not supported.")
    counts = [len(chunk.tokens) for chunk in chunks]
    heads, key_heads = query.shape[1], key.shape[1]
    outputs = []
    for chunk, queries, keys, values in zip(
        chunks, query.split(counts, 2), key.split(counts, 2), value.split(counts, 2), strict=True
    ):
        start = len(chunk.memory.tokens)
        keys, values = chunk.memory.write(module.layer_idx, start, keys, values)
        windowed = sliding_window is not None and keys.shape[2] > sliding_window
        if len(chunk.tokens) == 1 and not windowed:
            # Heads that share keys go in as if they were tokens, so that the keys are read once.
            grouped = queries.reshape(1, key_heads, heads // key_heads, -1)
            output = scaled_dot_product_attention(grouped, keys, values, scale=scaling)
            outputs.append(output.reshape(1, 1, heads, -1))
            continue
        mask = chunk.causal & (chunk.distances < sliding_window) if windowed else chunk.causal
        output = scaled_dot_product_attention(queries, keys, values, mask, scale=scaling, enable_gqa=True)
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, dim=1), None
