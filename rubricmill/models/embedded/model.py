"""The weights and the tokenizer, in the fastest form that this machine has."""

import inspect
import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import jinja2
import llguidance.hf
import torch
import transformers

from rubricmill.core.hashing import digest
from rubricmill.models.calls import Turn
from rubricmill.models.hardware import has_bfloat16, reuse_freed_memory

_ATTENTION = (transformers.DynamicLayer, transformers.cache_utils.DynamicSlidingWindowLayer)


class ChatModel:
    def __init__(self, name: str) -> None:
        transformers.logging.disable_progress_bar()
        device = (
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not self.tokenizer.chat_template:
            raise ValueError("It has no chat template.")
        bfloat16 = has_bfloat16(device)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16 if bfloat16 else "auto", trust_remote_code=False
        )
        self.batch_bytes = model.num_parameters() if device == "cpu" else math.inf
        """Each step copies a batch's keys and values, which beyond this costs more than the batch saves."""
        if device == "cpu" and not bfloat16:
            _keep_weights_in_16_bits(model)
        self.network = (model if bfloat16 else model.float()).to(device)
        if device == "cpu":
            reuse_freed_memory()
        self.weights = _identity_of(name)
        config = model.config.get_text_config()
        self.context_length: int = getattr(config, "max_position_embeddings", 2048)
        self.vocabulary_size: int = config.vocab_size
        stops = model.generation_config.eos_token_id
        stops = stops if isinstance(stops, list) else [stops]
        self.stop_tokens: list[int] = sorted({self.tokenizer.eos_token_id, *stops} - {None})
        # Only the request decides how a reply is sampled, and not the defaults that came with the weights.
        model.generation_config = transformers.GenerationConfig(pad_token_id=0)
        # transformers has renamed this argument.
        renamed = "cache" in inspect.signature(model.forward).parameters
        self.cache_argument = "cache" if renamed else "past_key_values"
        with torch.inference_mode():
            trial = transformers.DynamicCache(config=model.config)
            model(torch.tensor([[0]], device=device), **{self.cache_argument: trial})
        if any(type(layer) not in _ATTENTION or layer.keys is None for layer in trial.layers):
            raise ValueError("It has recurrent layers, or others that are not supported.")
        self.bytes_a_token = sum(layer.keys.nbytes + layer.values.nbytes for layer in trial.layers)

    def encode(self, turns: list[Turn], template_options: Any) -> list[int]:
        try:
            text = self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, **(template_options or {})
            )
        except jinja2.TemplateError as error:
            raise ValueError(f"its chat template refuses the conversation: {error}") from error
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    @cached_property
    def grammar_tokenizer(self) -> Any:
        return llguidance.hf.from_tokenizer(self.tokenizer, max(self.vocabulary_size, len(self.tokenizer)))


def _keep_weights_in_16_bits(model: Any) -> None:
    """The arithmetic stays in float32, and each step reads half the bytes, which is most of its time."""
    try:
        from torch.ao.nn.quantized.dynamic import Linear
    except ImportError:
        # torch means to drop it. Plain layers give the same replies.
        return
    if model.dtype == torch.float32 or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return

    def pack(name: str) -> None:
        layer, packed = model.get_submodule(name), Linear(1, 1, dtype=torch.float16)
        packed.set_weight_bias(layer.weight.float(), None if layer.bias is None else layer.bias.float())
        model.set_submodule(name, packed)

    # Packing is most of the time that loading takes, and torch does it on one core.
    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(
            threads.map(
                pack, [name for name, layer in model.named_modules() if type(layer) is torch.nn.Linear]
            )
        )


def _identity_of(name: str) -> str:
    """The commit on the Hub, or a stamp of a folder's files."""
    if not Path(name).is_dir():
        return Path(str(huggingface_hub.try_to_load_from_cache(name, "config.json"))).parent.name
    files = sorted(Path(name).glob("*.safetensors"))
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
