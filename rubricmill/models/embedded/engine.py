"""Which requests share the next call of `generate`, and what each can take over from an earlier prompt."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from rubricmill.core.errors import RunError
from rubricmill.models.calls import Request
from rubricmill.models.embedded.batch import generate
from rubricmill.models.embedded.model import ChatModel
from rubricmill.models.embedded.sequence import KeyValues, Result, Sequence, fail

_MOST_RUNNING = 32
_RUNNING_BYTES = 2**31
_PREFIX_BYTES = 2**30


class PrefixCache:
    """The keys and values of recent prompts, the least recently used first."""

    def __init__(self, most_tokens: int) -> None:
        self._most_tokens = most_tokens
        self._prompts: dict[tuple[int, ...], KeyValues] = {}

    def longest(self, tokens: list[int]) -> KeyValues:
        def shared(prompt: tuple[int, ...]) -> int:
            differing = (at for at, (a, b) in enumerate(zip(prompt, tokens, strict=False)) if a != b)
            return next(differing, min(len(prompt), len(tokens)))

        best = max(self._prompts, key=shared, default=())
        if not (length := shared(best)):
            return []
        self._prompts[best] = self._prompts.pop(best)
        return [states[:length] for states in self._prompts[best]]

    def add(self, prompt: list[int], past: KeyValues) -> None:
        self._prompts[tuple(prompt)] = list(past)
        while sum(map(len, self._prompts)) > self._most_tokens:
            del self._prompts[next(iter(self._prompts))]


class Engine:
    """Works on one thread of its own, for any number of event loops."""

    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="embedded-model")
        self._waiting: deque[tuple[Request, int, int, Result]] = deque()
        self._running: list[Sequence] = []
        self._prefixes = PrefixCache(_PREFIX_BYTES // model.bytes_a_token)

    def submit(self, request: Request, seed: int, most_tokens: int) -> Result:
        """The result can be cancelled. It raises ValueError or TooLong for a request that cannot be met."""
        result: Result = Future()
        self._waiting.append((request, seed, most_tokens, result))
        self._thread.submit(self._work)
        return result

    def _work(self) -> None:
        while self._waiting or self._running:
            try:
                if self._can_admit():
                    self._admit(*self._waiting.popleft())
                else:
                    generate(self.model, self._running, self._can_admit)
            except Exception as error:
                for sequence in self._running:
                    message = f"The embedded model failed: {error!r}. Try a smaller one, or a server."
                    fail(sequence.result, RunError(message))
            self._running = [each for each in self._running if not each.result.done()]

    def _can_admit(self) -> bool:
        running, model = self._running, self.model
        bytes_a_position = len(running) * model.bytes_a_token
        return (
            bool(self._waiting)
            and len(running) < _MOST_RUNNING
            and all(len(each.tokens) * bytes_a_position < model.batch_bytes for each in running)
            and all(each.max_length * bytes_a_position < _RUNNING_BYTES for each in running)
        )

    def _admit(self, request: Request, seed: int, most_tokens: int, result: Result) -> None:
        if result.cancelled():
            return
        try:
            sequence = Sequence(self.model, request, seed, most_tokens, result)
        except Exception as error:
            fail(result, error)
            return
        self._running.append(sequence)
        self._read_prompt(sequence)

    def _read_prompt(self, sequence: Sequence) -> None:
        """Alone, so that nothing is padded, and the next prompt can take over what it shares with this."""
        known = len(sequence.tokens)
        # The last token is always read, for the logits that follow it.
        sequence.past = self._prefixes.longest(sequence.tokens[:-1])
        if sequence.past and sequence.read == known - 1:
            return
        while sequence.read < known and not sequence.result.done():
            generate(self.model, [sequence], lambda: True)
        self._prefixes.add(sequence.tokens[: sequence.read], sequence.past)
