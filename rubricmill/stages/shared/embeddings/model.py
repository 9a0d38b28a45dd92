"""A sentence-transformers model, run as fast as the hardware allows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rubricmill.core.errors import InputError

LENGTH_STEP = 4
TOKENS_A_CPU_BATCH = 1024
TOKENS_A_GPU_BATCH = 32_768
# No model reads further, and tokenizing what it would cut off is wasted.
MOST_CHARACTERS_A_TOKEN = 12


@cache
def load(name: str) -> Any:
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    from rubricmill.models.hardware import has_bfloat16

    logging.disable_progress_bar()
    try:
        try:
            model = SentenceTransformer(name, local_files_only=True)
        except (OSError, ValueError, TypeError):
            model = SentenceTransformer(name)
    except (OSError, ValueError) as error:
        cause = re.sub(r"\s+", " ", str(error))[:300]
        raise InputError(
            f"Cannot load the embedding model `{name}`: {cause} Set `embedding_model` to a "
            "sentence-transformers model or folder. To do without, set `decontaminate.semantic: false` and "
            "leave out `rubrics.embedding_model`."
        ) from error
    if model.device.type == "cpu" and has_bfloat16("cpu"):
        model.to(torch.bfloat16)
    return model.eval()


def encode(model: Any, texts: Sequence[str]) -> NDArray[np.float32]:
    """Unit rows. Each text is padded to a length that it alone decides, so its batch cannot change it."""
    import torch

    if not hasattr(model.tokenizer, "pad"):
        return np.asarray(model.encode(list(texts), normalize_embeddings=True), np.float32)

    longest = model.max_seq_length
    prefix = model.prompts.get(model.default_prompt_name) or ""
    cut = [prefix + text.strip()[: longest * MOST_CHARACTERS_A_TOKEN] for text in texts]
    tokens = model.tokenizer(cut, truncation=True, max_length=longest)
    by_length = defaultdict(list)
    for position, ids in enumerate(tokens["input_ids"]):
        by_length[min(-(-max(len(ids), 1) // LENGTH_STEP) * LENGTH_STEP, longest)].append(position)

    room = TOKENS_A_CPU_BATCH if model.device.type == "cpu" else TOKENS_A_GPU_BATCH
    rows: dict[int, NDArray[np.float32]] = {}
    for length, positions in by_length.items():
        size = max(room // length, 1)
        for start in range(0, len(positions), size):
            batch = positions[start : start + size]
            chosen = {name: [values[position] for position in batch] for name, values in tokens.items()}
            padded = model.tokenizer.pad(chosen, padding="max_length", max_length=length)
            features = {name: torch.tensor(values, device=model.device) for name, values in padded.items()}
            with torch.inference_mode():
                vectors = torch.nn.functional.normalize(model(features)["sentence_embedding"].float())
            rows.update(zip(batch, vectors.cpu().numpy(), strict=True))
    return np.array([rows[position] for position in range(len(texts))], np.float32)
