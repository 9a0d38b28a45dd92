"""Stopping an event loop at Ctrl-C, or when Dagster terminates the run."""

import asyncio
import signal
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_until_interrupted(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, but an interrupt first cancels the work, and only then reaches its handler.

    Dagster's handler raises wherever the loop happens to be. A socket's callback would swallow that, and
    the build would go on spending.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM)
        if in_main_thread and callable(handler := signal.getsignal(number))
    }
    received: list[int] = []
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)

        def cancel(number: int, frame: object) -> None:
            received.append(number)
            loop.call_soon_threadsafe(task.cancel)

        for number in handlers:
            signal.signal(number, cancel)
        try:
            return loop.run_until_complete(task)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if received:
                signal.raise_signal(received[0])
