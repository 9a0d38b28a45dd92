import pytest
import torch

from rubricmill.models.hardware import has_bfloat16


@pytest.mark.parametrize(
    ("in_use", "native", "expected"),
    [("AVX512", True, True), ("AVX512", False, False), ("AVX2", True, False)],
)
def test_bfloat16_needs_the_processor_to_have_it_and_torch_to_use_it(monkeypatch, in_use, native, expected):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: in_use)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native}, raising=False)
    assert has_bfloat16("cpu") is expected
