"""One reply being written: how each next token is chosen, and when it is done."""

import random
from concurrent.futures import Future
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from rubricmill.models.calls import Completion, Request, Tokens, TooLong
from rubricmill.models.embedded.attention import Memory
from rubricmill.models.embedded.network import Network

Logits = npt.NDArray[np.float32]

# One layout of JSON, so that the grammar forces all that lies between two values.
_LAYOUT: Any = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "json_allowed_escapes": 'n"\\',
}
_USUAL_TEMPERATURE = 0.7


class Sequence:
    def __init__(
        self,
        network: Network,
        request: Request,
        seed: int,
        most: int,
        result: Future[tuple[Completion, Tokens]],
    ) -> None:
        """`most` counts the tokens that close a JSON reply after its limit."""
        self.result = result
        self._network = network
        self._sampling = request.sampling | request.sampling.get("extra_body", {})
        self._random = random.Random(seed)
        self.tokens = network.encode(request.turns, self._sampling.get("chat_template_kwargs"))
        self.prompt_length = len(self.tokens)
        room = network.context_length - self.prompt_length
        if room <= 0:
            raise TooLong(
                f"the prompt has {self.prompt_length:,} tokens; the model reads {network.context_length:,}"
            )
        self._most = min(most, room)
        self._limit = min(request.max_tokens, room if request.schema is None else room // 2)
        self.memory = Memory(self.prompt_length + self._most)
        self._grammar = _grammar(network, request.schema) if request.schema else None
        self._ended = False
        self._add_forced()

    @property
    def unread(self) -> list[int]:
        return self.tokens[len(self.memory.tokens) :]

    @property
    def done(self) -> bool:
        return self._ended or self._written >= self._most

    def finished(self) -> tuple[Completion, Tokens]:
        reply = self.tokens[self.prompt_length :][: self._most]
        completion = Completion(self._network.decode(reply), cut_off=not self._ended)
        return completion, Tokens(self.prompt_length, len(reply))

    def advance(self, after_last: torch.Tensor) -> None:
        logits = after_last.numpy()
        token = self._sample(logits) if self._grammar is None else self._within_grammar(logits, self._grammar)
        if token in self._network.stop_tokens:
            self._ended = True
            return
        self.tokens.append(token)
        if self._grammar is not None:
            self._grammar.consume_token(token)
            self._add_forced()

    @property
    def _written(self) -> int:
        return len(self.tokens) - self.prompt_length

    def _add_forced(self) -> None:
        """Tokens with no alternative are read in the next pass together, not written one pass each."""
        if self._grammar is not None:
            forced = self._grammar.compute_ff_tokens()
            self._grammar.consume_tokens(forced)
            self.tokens += forced
            if self._grammar.is_error():
                raise ValueError(f"constrained decoding failed: {self._grammar.get_error()[:200]}")
            self._ended = self._grammar.is_stopped() and self._written <= self._most

    def _within_grammar(self, logits: Logits, grammar: Any) -> int:
        allowed = np.frombuffer(grammar.compute_logit_bias(), np.uint8)[: len(logits)] > 0
        if self._written >= self._limit:
            inside_a_string = allowed[self._token("~")]
            for closer in '"' if inside_a_string else '"]},':
                if allowed[self._token(closer)]:
                    return self._token(closer)
        return self._sample(np.where(allowed, logits, np.float32(-np.inf)))

    def _token(self, character: str) -> int:
        return int(self._network.grammar_tokenizer.tokenize_str(character)[-1])

    def _sample(self, logits: Logits) -> int:
        """Each reply has its own generator, so what shares its batch does not move its draws."""
        if (penalty := self._sampling.get("repetition_penalty", 1)) != 1:
            logits, seen = logits.copy(), np.unique(self.tokens)
            logits[seen] = np.where(logits[seen] > 0, logits[seen] / penalty, logits[seen] * penalty)
        temperature = self._sampling.get("temperature", _USUAL_TEMPERATURE)
        if temperature < 1e-5:
            return int(logits.argmax())
        weights = np.exp((logits - logits.max()) / temperature)
        top_p, top_k = self._sampling.get("top_p", 1), self._sampling.get("top_k", 0)
        if top_p < 1 or top_k > 0:
            ranked = np.sort(weights)[::-1][: top_k if top_k > 0 else None]
            mass = ranked.cumsum(dtype=np.float64)
            weights[weights < ranked[np.searchsorted(mass, top_p * mass[-1])]] = 0
        totals = weights.cumsum(dtype=np.float64)
        return int(np.searchsorted(totals, self._random.random() * totals[-1], side="right"))


def _grammar(network: Network, schema: dict[str, Any]) -> Any:
    from llguidance import LLMatcher

    grammar = LLMatcher.grammar_from_json_schema(schema, overrides=_LAYOUT)
    return LLMatcher(network.grammar_tokenizer, grammar, log_level=0)
