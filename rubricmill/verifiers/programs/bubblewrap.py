"""One run of the harness under bubblewrap, where it sees Python, the system's libraries and nothing else."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rubricmill.core.errors import RunError
from rubricmill.recipe.reward import Sandbox
from rubricmill.verifiers.programs.system_calls import one_process_filter

_OUTPUT_BYTES = 8 << 20
_SCRATCH_BYTES = 64 << 20
# The limit is on CPU time, so that a busy machine changes no reward. The clock ends a program that sleeps.
_WALL_FACTOR = 3
_START_SECONDS = 5
_READY = "ready\n"

_places = threading.Semaphore(len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1)


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    report: str
    """What the harness wrote on its own channel."""
    overran: bool


@cache
def _python_mounts() -> list[str]:
    """The interpreter and its standard library under /python, so that no path of the user's shows."""
    prefix = Path(sys.base_prefix).resolve()
    library = Path(sysconfig.get_path("stdlib")).resolve()
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    mounts = ["--ro-bind", str(Path(sys.executable).resolve()), "/python/bin/python"]
    mounts += ["--ro-bind", str(library.parent), f"/python/{sys.platlibdir}"]
    mounts += ["--ro-bind-try", str(prefix / "lib"), "/python/lib"] if sys.platlibdir != "lib" else []
    if (library / "site-packages").is_dir():
        hidden = f"/python/{sys.platlibdir}/{name}/site-packages"
        mounts += ["--tmpfs", hidden, "--remount-ro", hidden]
    for folder in ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/usr/share/zoneinfo"):
        mounts += ["--ro-bind-try", folder, folder]
    return mounts


@cache
def _package_mounts(package: str) -> list[str]:
    found = importlib.util.find_spec(package)
    if found is None or not found.origin or not found.has_location:
        raise RunError(f"Code tests may import `{package}`, which is not installed here. Install it.")
    path = Path(found.origin).parent if found.submodule_search_locations else Path(found.origin)
    # A wheel keeps its shared libraries in a folder beside the package.
    beside = [f"{path}.libs", f"/packages/{path.name}.libs"]
    return ["--ro-bind", str(path), f"/packages/{path.name}", "--ro-bind-try", *beside]


def _command(limits: Sandbox, filter_descriptor: int, input_descriptor: int) -> list[str]:
    bubblewrap = shutil.which("bwrap")
    if bubblewrap is None:
        raise RunError(
            "Code tests run only in a sandbox, and `bwrap` is not on the PATH. Install bubblewrap "
            "(`apt install bubblewrap`, `dnf install bubblewrap` or `conda install bubblewrap`; Linux only)."
        )
    return [
        bubblewrap,
        *(
            "--unshare-all",
            "--die-with-parent",
            "--new-session",
            "--cap-drop",
            "ALL",
            "--hostname",
            "sandbox",
        ),
        *("--seccomp", str(filter_descriptor)),
        *_python_mounts(),
        *(argument for package in limits.packages for argument in _package_mounts(package)),
        *("--ro-bind", str(Path(__file__).with_name("inside")), "/harness"),
        *("--dev", "/dev", "--remount-ro", "/dev"),
        # Where /dev/stdin leads. There is no real /proc, which would show the harness's own files.
        *("--ro-bind-data", str(input_descriptor), "/proc/self/fd/0"),
        *("--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp", "--remount-ro", "/"),
        *("--setenv", "LD_LIBRARY_PATH", "/python/lib"),
        *("/python/bin/python", "-S", "-B", "/harness/harness.py"),
    ]


_ENVIRONMENT = {
    "HOME": "/tmp",
    "PYTHONHOME": "/python",
    "PYTHONPATH": "/packages",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "PYTHONINTMAXSTRDIGITS": "0",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
}


def run_job(job: Mapping[str, object], stdin: str, limits: Sandbox, output_bytes: int = 0) -> Outcome:
    """Raises RunError if the harness never started, since that is no fault of the program."""
    most_output = max(_OUTPUT_BYTES, output_bytes)
    bounds = {"seconds": limits.seconds, "memory": limits.memory_mb << 20, "output": most_output}
    with _places, ExitStack() as stack:
        # Nameless files rather than pipes: nothing can block on them, and the limit on file size bounds them.
        files = [stack.enter_context(tempfile.TemporaryFile(buffering=0)) for _ in range(7)]
        seccomp, request, given, given_by_name, output, errors, report = files
        contents = [
            one_process_filter(),
            json.dumps({**job, **bounds}).encode(),
            *[stdin.encode(errors="replace")] * 2,
        ]
        for file, content in zip((seccomp, request, given, given_by_name), contents, strict=True):
            file.write(content)
            file.seek(0)
        process = subprocess.Popen(
            [
                *_command(limits, seccomp.fileno(), given_by_name.fileno()),
                str(request.fileno()),
                str(report.fileno()),
            ],
            stdin=given,
            stdout=output,
            stderr=errors,
            pass_fds=[seccomp.fileno(), given_by_name.fileno(), request.fileno(), report.fileno()],
            env=_ENVIRONMENT,
        )
        timer = threading.Timer(_START_SECONDS + _WALL_FACTOR * limits.seconds, process.kill)
        timer.start()
        try:
            status = process.wait()
        finally:
            timer.cancel()
            process.kill()
        printed, complaint, reported = (
            os.pread(file.fileno(), min(most_output, os.fstat(file.fileno()).st_size), 0).decode(
                errors="replace"
            )
            for file in (output, errors, report)
        )
        # The harness overwrites the request and closes it before the program runs.
        started = os.pread(request.fileno(), len(_READY), 0) == _READY.encode()
    if not started:
        raise RunError(
            f"The sandbox did not start: {complaint.strip()[-500:] or f'status {status}'}. It needs "
            "bubblewrap 0.7 or later and user namespaces; in Docker, pass `--security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined`."
        )
    killed = (-signal.SIGKILL, 128 + signal.SIGKILL, 128 + signal.SIGXCPU)
    return Outcome(status, printed, reported, overran=status in killed)
