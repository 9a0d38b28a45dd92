"""Matrix products on one thread.

Ours take milliseconds. After each, BLAS's other threads spin for longer than that, on the cores that the
tokenizer and the model need.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# The limit holds for the whole process, so two threads at once could restore each other's.
_LOCK = threading.Lock()
_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    with _LOCK, _controller().limit(limits=1, user_api="blas"):
        yield
