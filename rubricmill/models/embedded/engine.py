"""Continuous batching on one thread: requests join and leave between passes, and share prefixes."""

from collections import deque
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress

import torch

from rubricmill.core.errors import RunError
from rubricmill.models.calls import Completion, Request, Tokens
from rubricmill.models.embedded.attention import Chunk, Memory
from rubricmill.models.embedded.network import Network
from rubricmill.models.embedded.sequence import Sequence

Result = Future[tuple[Completion, Tokens]]

_MOST_RUNNING = 32
_TOKENS_A_CHUNK = 512
_RUNNING_BYTES = 2**31
_KEPT_BYTES = 2**29


class Engine:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.tokens_read = 0
        """All that went through the network, which a shared prefix does only once."""
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="embedded-model")
        self._waiting: deque[tuple[Request, int, int, Result]] = deque()
        self._running: list[Sequence] = []
        self._kept: list[Memory] = []
        """Of finished replies, the least recently useful first."""

    def submit(self, request: Request, seed: int, most_tokens: int) -> Result:
        """The result can be cancelled. It raises ValueError or TooLong for a request that cannot be met."""
        result: Result = Future()
        self._waiting.append((request, seed, most_tokens, result))
        self._thread.submit(self._work)
        return result

    def _work(self) -> None:
        with torch.inference_mode():
            while self._waiting or self._running:
                try:
                    self._admit()
                    self._step()
                except Exception as error:
                    failure = RunError(
                        f"The embedded model failed: {error!r}. Try a smaller one, or a server."
                    )
                    for sequence in self._running:
                        _resolve(sequence.result, failure)
                    self._running, self._kept = [], []

    def _admit(self) -> None:
        """A long prompt is read alone, so that the next can copy what it shares with it."""
        while self._waiting and self._has_room() and all(len(each.unread) < 32 for each in self._running):
            request, seed, most_tokens, result = self._waiting.popleft()
            if result.cancelled():
                continue
            try:
                sequence = Sequence(self.network, request, seed, most_tokens, result)
            except Exception as error:
                _resolve(result, error)
                continue
            if sequence.done:
                _resolve(result, sequence.finished())
            else:
                self._running.append(sequence)
                self._reuse_prefix(sequence)

    def _has_room(self) -> bool:
        held = sum(sequence.memory.capacity for sequence in self._running) * self.network.bytes_a_token
        return len(self._running) < _MOST_RUNNING and held < _RUNNING_BYTES

    def _reuse_prefix(self, sequence: Sequence) -> None:
        # The last token is always read, for the logits that follow it.
        wanted = sequence.tokens[:-1]
        memories = [*self._kept, *(each.memory for each in self._running)]
        length, best = max((memory.shared_with(wanted), index) for index, memory in enumerate(memories))
        if length:
            sequence.memory.copy_prefix(memories[best], length)
            if best < len(self._kept):
                self._kept.append(self._kept.pop(best))

    def _step(self) -> None:
        self._running = [sequence for sequence in self._running if not sequence.result.cancelled()]
        if not self._running:
            return
        device = self.network.device
        chunks = [Chunk(each.memory, each.unread[:_TOKENS_A_CHUNK], device) for each in self._running]
        self.tokens_read += sum(len(chunk.tokens) for chunk in chunks)
        for sequence, logits in zip(self._running, self.network.forward(chunks), strict=True):
            if sequence.unread:
                continue
            try:
                sequence.advance(logits)
            except ValueError as error:
                _resolve(sequence.result, error)
                continue
            if sequence.done:
                self._keep(sequence)
                _resolve(sequence.result, sequence.finished())
        self._running = [sequence for sequence in self._running if not sequence.result.done()]

    def _keep(self, sequence: Sequence) -> None:
        """Only its prompt can recur, so a memory whose prompt is kept already adds nothing."""
        prompt = sequence.tokens[: sequence.prompt_length]
        if all(memory.shared_with(prompt) < len(prompt) for memory in self._kept):
            self._kept.append(Memory(len(prompt)))
            self._kept[-1].copy_prefix(sequence.memory, len(prompt))
        while sum(memory.capacity for memory in self._kept) * self.network.bytes_a_token > _KEPT_BYTES:
            self._kept.pop(0)


def _resolve(result: Result, outcome: tuple[Completion, Tokens] | Exception) -> None:
    with suppress(InvalidStateError):
        if isinstance(outcome, Exception):
            result.set_exception(outcome)
        else:
            result.set_result(outcome)
