"""One build of an output folder at a time. The system frees the lock when its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rubricmill.core.errors import InputError, RunError


class BuildRunning(RunError):
    pass


@contextmanager
def build_lock(output: Path) -> Iterator[None]:
    lock = FileLock(output / "cache" / "build.lock", thread_local=False)
    try:
        (output / "cache").mkdir(parents=True, exist_ok=True)
        # Long enough to outlast a sensor that only looks.
        lock.acquire(timeout=1)
    except Timeout:
        raise BuildRunning(f"Another build is using {output}. Wait for it to end, or stop it.") from None
    except OSError as error:
        raise InputError(
            f"Cannot write to {output}: {error.strerror}. Set `output` to a folder of yours."
        ) from None
    try:
        yield
    finally:
        lock.release()


def is_building(output: Path) -> bool:
    try:
        with build_lock(output):
            return False
    except BuildRunning:
        return True
