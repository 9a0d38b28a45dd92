"""The weights and the tokenizer, in the fastest form that this machine has."""

from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers

from rubricmill.core.hashing import digest
from rubricmill.models.calls import Turn
from rubricmill.models.embedded.attention import Chunk, Memory, attend

transformers.AttentionInterface.register("rubricmill", attend)


class Network:
    def __init__(self, name: str, dtype: torch.dtype | None = None) -> None:
        transformers.logging.disable_progress_bar()
        self.device = torch.device(
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if not self.tokenizer.chat_template:
            raise ValueError("It has no chat template.")
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name,
            dtype=dtype or _best_dtype(self.device),
            attn_implementation="rubricmill",
            trust_remote_code=False,
        )
        self._model = model.to(self.device).eval().requires_grad_(False)
        if self.device.type == "cpu":
            _pack(self._model)
        config = model.config.get_text_config()
        self.context_length: int = getattr(config, "max_position_embeddings", 2048)
        self.vocabulary_size: int = config.vocab_size
        stops = model.generation_config.eos_token_id
        stops = stops if isinstance(stops, list) else [stops]
        self.stop_tokens: list[int] = sorted({self.tokenizer.eos_token_id, *stops} - {None})
        self.weights = getattr(model.config, "_commit_hash", None) or _folder_stamp(Path(name))
        trial = Memory(1)
        try:
            self.forward([Chunk(trial, self.stop_tokens[:1], self.device)])
        except (TypeError, AttributeError) as error:
            raise ValueError("Its architecture is not supported.") from error
        if len(trial.layers) != config.num_hidden_layers or getattr(model, "_is_stateful", False):
            raise ValueError("It has recurrent layers, which are not supported.")
        self.bytes_a_token = trial.size

    def encode(self, turns: list[Turn], template_options: Any) -> list[int]:
        try:
            text = self.tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, **(template_options or {})
            )
        except jinja2.TemplateError as error:
            raise ValueError(f"its chat template refuses the conversation: {error}") from error
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def decode(self, tokens: list[int]) -> str:
        return str(
            self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        )

    @cached_property
    def grammar_tokenizer(self) -> Any:
        from llguidance.hf import from_tokenizer

        return from_tokenizer(self.tokenizer, max(self.vocabulary_size, len(self.tokenizer)))

    def forward(self, chunks: list[Chunk]) -> torch.Tensor:
        """Add each chunk to its memory, and return the logits after each."""
        tokens: list[int] = []
        positions: list[int] = []
        ends = []
        for chunk in chunks:
            start = len(chunk.memory.tokens)
            tokens += chunk.tokens
            positions += range(start, start + len(chunk.tokens))
            ends.append(len(tokens) - 1)
        with torch.inference_mode():
            logits = self._model(
                input_ids=torch.tensor([tokens], device=self.device),
                position_ids=torch.tensor([positions], device=self.device),
                logits_to_keep=torch.tensor(ends, device=self.device),
                use_cache=False,
                chunks=chunks,
            ).logits
        for chunk in chunks:
            chunk.memory.tokens += chunk.tokens
        return logits[0].float().cpu()


def _best_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 halves the time where the hardware has it, and multiplies it where it is emulated."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32


def _pack(model: Any) -> None:
    """Lay each matrix out for oneDNN once, as torch.compile would. Otherwise every pass does it again."""
    operations = torch.ops.mkldnn
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512") or not all(
        hasattr(operations, name) for name in ("_reorder_linear_weight", "_linear_pointwise")
    ):
        return
    multiply = operations._linear_pointwise.default
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            packed = operations._reorder_linear_weight(layer.weight.data, 16)
            layer.forward = lambda rows, weight=packed, bias=layer.bias: multiply(
                rows, weight, bias, "none", [], ""
            )
            layer.weight = torch.nn.Parameter(layer.weight.new_empty(0), requires_grad=False)


def _folder_stamp(folder: Path) -> str | None:
    files = sorted(folder.glob("*.safetensors"))
    return (
        digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
        if files
        else None
    )
