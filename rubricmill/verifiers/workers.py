"""Trusted functions on untrusted text, in processes that are killed when a call will not end.

A thread cannot be stopped, and signals serve only the main thread, where trainers do not call rewards.
"""

import atexit
import json
import os
import select
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from rubricmill.core.errors import RunError

_START_SECONDS = 300
# The limit is on CPU time, so that a busy machine changes no reward. The clock only backs it up.
_WALL_FACTOR = 30


class Overran(Exception):
    """The call used up its time or memory."""


class _Worker:
    def __init__(self, function: str) -> None:
        package_parent = str(Path(__file__).parents[2])
        search_path = os.pathsep.join([*filter(None, sys.path), package_parent])
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker_main.py")), function],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": search_path, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        try:
            problem = self._read(_START_SECONDS)
        except Overran:
            problem = "it gave no sign of life"
        if problem:
            self.stop()
            raise RunError(f"Cannot start a process for {function}: {problem}. Install rubricmill again.")

    def _read(self, seconds: float) -> Any:
        assert self.process.stdout
        poller = select.poll()
        poller.register(self.process.stdout, select.POLLIN)
        line = self.process.stdout.readline() if poller.poll(seconds * 1000) else b""
        if not line.endswith(b"\n"):
            raise Overran
        return json.loads(line)

    def call(self, arguments: tuple[object, ...], seconds: float) -> Any:
        assert self.process.stdin
        try:
            self.process.stdin.write(json.dumps([seconds, arguments]).encode() + b"\n")
            self.process.stdin.flush()
        except BrokenPipeError:
            raise RunError(
                "A scoring process was killed from outside. Is the machine out of memory?"
            ) from None
        return self._read(seconds * _WALL_FACTOR)

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


class Workers:
    """Calls `module:function` with JSON arguments, from any thread. Processes start when needed."""

    def __init__(self, function: str, seconds: float) -> None:
        self._function = function
        self._seconds = seconds
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._stop)

    def _forget(self) -> None:
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()
        self._places = threading.Semaphore(min(4, os.cpu_count() or 1))

    def _stop(self) -> None:
        while self._idle:
            self._idle.pop().stop()

    def _take(self) -> _Worker:
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.process.poll() is None:
                    return worker
                worker.stop()
        return _Worker(self._function)

    def call(self, *arguments: object) -> Any:
        with self._places:
            worker = self._take()
            try:
                result = worker.call(arguments, self._seconds)
            except BaseException:
                worker.stop()
                raise
            self._idle.append(worker)
            return result
