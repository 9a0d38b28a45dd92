"""The other end of `Workers`: a line of arguments in, a line with the result out."""

import importlib
import json
import os
import resource
import signal
import sys
from contextlib import suppress

_MEMORY_BYTES = 4 << 30


def main(name: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    # What a library prints must not pass for a reply.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        module, _, attribute = name.partition(":")
        function = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        replies.write(json.dumps(f"{type(error).__name__}: {error}") + "\n")
        return
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    # With no handler the timer's signal ends the process, even in the middle of C code.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    replies.write("null\n")
    for line in sys.stdin:
        seconds, arguments = json.loads(line)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        result = function(*arguments)
        signal.setitimer(signal.ITIMER_PROF, 0)
        replies.write(json.dumps(result) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
