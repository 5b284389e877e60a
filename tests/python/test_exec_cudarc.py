"""A Rust program that uses cudarc and NVRTC, under `tir exec`."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def saxpy(built, monkeypatch):
    # The program finds NVRTC only if `tir exec` keeps the folders that this already lists.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(os.environ["CUDA_PATH"]) / "lib"))
    return built / "examples" / "cudarc_saxpy"


def test_a_correct_kernel(tir, saxpy):
    total = sum(2 * x + 1 for x in range(1000))
    assert tir.exec(saxpy, options=["--strict"]).says(0, str(total)).err == ""


def test_an_overrun_names_its_line(tir, saxpy):
    run = tir.exec(saxpy, "--faulty")
    run.says(1, "error[out_of_bounds]", "saxpy.cu:4", "CUDA_ERROR_ILLEGAL_ADDRESS")
