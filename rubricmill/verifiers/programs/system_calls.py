"""A seccomp filter that keeps a program to one process, and its memory inside its address space.

The kernel's limit on processes does not bind root, and trainers often run as root.
"""

import errno
import platform
import struct

from rubricmill.core.errors import RunError

# The audit architecture, the number of clone, and the calls refused: fork and vfork where they exist,
# unshare, memfd_create, shmget, msgget and io_uring_setup.
_MACHINES = {
    "x86_64": (0xC000003E, 56, [57, 58, 272, 319, 29, 68, 425]),
    "aarch64": (0xC00000B7, 220, [97, 279, 194, 186, 425]),
}
_CLONE3 = 435
_CLONE_THREAD = 0x10000
_X32_CALLS = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_SET, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def one_process_filter() -> bytes:
    if platform.machine() not in _MACHINES:
        raise RunError(f"The sandbox runs on {' and '.join(_MACHINES)} Linux, not on {platform.machine()}.")
    architecture, clone, refused = _MACHINES[platform.machine()]
    refuse = _step(_RETURN, _FAIL | errno.EPERM)
    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, architecture, skip_if_true=1), refuse]
    steps += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, _X32_CALLS, skip_if_false=1), refuse]
    for call in refused:
        steps += [_step(_IF_EQUAL, call, skip_if_false=1), refuse]
    # A filter cannot read the flags of clone3. Told that it does not exist, libc uses clone.
    steps += [_step(_IF_EQUAL, _CLONE3, skip_if_false=1), _step(_RETURN, _FAIL | errno.ENOSYS)]
    steps += [_step(_IF_EQUAL, clone, skip_if_false=3), _step(_LOAD, _FIRST_ARGUMENT)]
    steps += [_step(_IF_SET, _CLONE_THREAD, skip_if_true=1), refuse, _step(_RETURN, _ALLOW)]
    return b"".join(steps)
