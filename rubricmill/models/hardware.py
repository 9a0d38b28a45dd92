"""What this machine can do for a model that runs in the build."""

import ctypes
import platform

import torch

# From malloc.h.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


def has_bfloat16(device: str) -> bool:
    """It halves the time where the hardware has it, and multiplies it where it is emulated."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # `ATEN_CPU_CAPABILITY` can keep torch from instructions that the processor has.
    if device != "cpu" or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(capabilities.get("avx512_bf16"))


def reuse_freed_memory() -> None:
    """`generate` allocates its keys and values anew at each step, and glibc would fault them in each time."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**30), (_M_TOP_PAD, 2**28)):
            ctypes.CDLL(None).mallopt(option, size)
