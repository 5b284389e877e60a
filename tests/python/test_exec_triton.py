"""Triton scripts with no torch, under `tir exec`."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
SOFTMAX = PROGRAMS / "softmax.py"
MATMUL = PROGRAMS / "matmul.py"
CACHED = PROGRAMS / "cached.py"

MULTIPLIES = {"sm_80": "mma.sync", "sm_90": "wgmma.mma_async", "sm_100": "tcgen05.mma"}
LOADS = {
    "pointers": "cp.async.cg",
    "host": "cp.async.bulk.tensor",
    "device": "tensormap.replace",
}
# sm_80 has no TMA.
MATMULS = [("sm_80", "pointers")] + [(gpu, way) for gpu in ["sm_90", "sm_100"] for way in LOADS]


@pytest.fixture(scope="module", autouse=True)
def triton_cache(tmp_path_factory):
    """One new cache for all of these tests, so that Triton builds its launcher only once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(tmp_path_factory.mktemp("triton")))
        yield


def faulty_line(program):
    lines = enumerate(program.read_text().splitlines(), start=1)
    [number] = [number for number, line in lines if line.endswith("# the fault")]
    return f"{program.name}:{number}"


def test_softmax(tir):
    tir.exec(sys.executable, SOFTMAX, options=["--strict"]).says(0, "correct")


def test_softmax_with_no_mask(tir):
    run = tir.exec(sys.executable, SOFTMAX, "faulty")
    run.says(1, "error[out_of_bounds]", faulty_line(SOFTMAX), "CUDA_ERROR_ILLEGAL_ADDRESS")


@pytest.mark.parametrize(("gpu", "way"), MATMULS)
def test_matmul(tir, gpu, way):
    run = tir.exec(sys.executable, MATMUL, way, options=["--gpu", gpu])
    run.says(0, "correct", f".target {gpu}", MULTIPLIES[gpu], LOADS[way])


@pytest.mark.parametrize(("gpu", "way"), MATMULS)
def test_matmul_whose_tiles_overlap_and_its_saved_launch(tir, gpu, way):
    options = ["--gpu", gpu, "--save-faults", "faults"]
    fault = ("error[race]", faulty_line(MATMUL))
    tir.exec(sys.executable, MATMUL, way, "faulty", options=options).says(1, *fault)
    [launch] = tir.folder.glob("faults/*/launch.json")
    tir("run", launch).says(1, *fault)


@pytest.mark.parametrize("mocked", [False, True])
def test_cubins_and_ptx_share_a_cache_and_never_meet(tir, monkeypatch, mocked):
    if mocked:
        monkeypatch.setenv("TRITON_MOCK_PTX_VERSION", "12.8")
    # In the second round each finds the other's image in the cache, beside its own.
    for _ in range(2):
        assert subprocess.check_output([sys.executable, CACHED], text=True) == "cubin\n"
        run = tir.exec(sys.executable, CACHED, "launch")
        assert run.says(1, "error[out_of_bounds]", faulty_line(CACHED)).out == "text\n"


def test_a_real_cubin_runs_from_the_ptx_inside_it(tir):
    own_ptxas = ["env", "-u", "TRITON_PTXAS_PATH", "-u", "TRITON_PTXAS_BLACKWELL_PATH"]
    run = tir.exec(*own_ptxas, sys.executable, CACHED, "launch")
    assert run.says(1, "error[out_of_bounds]").out == "cubin\n"


def test_strict_makes_a_warning_a_fault(tir):
    def run(*options):
        return tir.exec(sys.executable, MATMUL, "host", options=["--gpu", "sm_100", *options])

    assert "warning[missing_fence]" in run().says(0, "correct").err
    run("--strict").says(1, "error[missing_fence]", MATMUL.name)
