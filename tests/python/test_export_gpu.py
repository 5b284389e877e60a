"""Exported functions on a GPU's tensors, where `tir exec` plays two GPUs."""

import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent / "export_on_gpu.py"


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90", "sm_100"])
def test_on_a_gpu(tir, gpu):
    inner = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", TESTS]
    tir.exec(*inner, options=["--gpu", gpu, "--gpu", "sm_86"]).says(0, "passed")
