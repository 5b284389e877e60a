"""Scripts that use cuda-bindings, under `tir exec`."""

import sys
from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"
REVERSE = (sys.executable, PROGRAMS / "reverse.py")


def test_a_correct_kernel_runs_with_no_warning(tir):
    assert "warning[" not in tir.exec(*REVERSE).says(0, "correct").err


def test_a_race_names_its_lines_and_fails_the_next_wait(tir):
    run = tir.exec(*REVERSE, "faulty")
    run.says(1, "error[race]", "reverse.cu:4", "reverse.cu:8", "cuStreamSynchronize", "CUDA_ERROR_")
    assert run.out == "launched\n"


def test_a_fault_that_the_program_ignores_is_status_1(tir):
    run = tir.exec(*REVERSE, "faulty", "careless").says(1, "error[race]", "exited with 0")
    assert "Traceback" not in run.err


def test_a_fault_in_a_child_is_status_1_unless_the_program_fails_too(tir):
    for code, status in [(0, 1), (7, 7)]:
        script = f'"$@" faulty; exit {code}'
        tir.exec("sh", "-c", script, "sh", *REVERSE).says(status, "error[race]")


def test_no_checks_lets_a_race_pass(tir):
    tir.exec(*REVERSE, "faulty", "careless", options=["--no-checks"]).says(0, "launched")


def test_the_seed_picks_the_schedule(tir):
    def report(seed):
        options = ["--seed", str(seed)]
        return tir.exec(*REVERSE, "faulty", "careless", options=options).says(1, "error[race]").err

    first = report(0)
    assert report(0) == first
    assert any(report(seed) != first for seed in range(1, 8))


def test_a_profile_counts_source_lines(tir):
    run = tir.exec(*REVERSE, options=["--profile"]).says(0, "correct")
    assert "reverse.cu:8" in run.err


def test_a_saved_launch_faults_again_in_tir_run(tir):
    # The folder is relative to where `tir` started, wherever the program goes.
    script = 'cd / && "$@" faulty'
    run = tir.exec("sh", "-c", script, "sh", *REVERSE, options=["--save-faults", "new/faults"])
    [launch] = tir.folder.glob("new/faults/*/launch.json")
    run.says(1, "error[race]", str(launch))
    tir("run", launch).says(1, "error[race]", "reverse.cu:4", "reverse.cu:8")


def test_a_cubin_with_no_ptx_says_why_it_cannot_run(tir):
    tir.exec(*REVERSE, "cubin").says(
        1, "runs PTX", "only machine code", "RuntimeError: CUDA_ERROR_"
    )


def test_the_runtime_api_says_why_it_cannot_run(tir):
    tir.exec(sys.executable, PROGRAMS / "runtime_api.py").says(1, "runtime API", "cudaError")


def test_a_step_limit_stops_a_kernel(tir):
    tir.exec(*REVERSE, options=["--step-limit", "5"]).says(1, "error[step_limit]")
