"""Exported functions, called from C through their generated headers."""

import subprocess
from pathlib import Path

import pytest
from conftest import Tir

SOURCE = Path(__file__).parent / "programs/exported.c"
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]


@pytest.fixture(scope="module")
def folder(built, tmp_path_factory):
    """The two headers, and the program built with them."""
    folder = tmp_path_factory.mktemp("exported")
    for name in "ready", "cases":
        Tir(built / "tir", folder)("header", built / f"lib{name}.so", "-o", f"{name}.h").says(0)
    (folder / "libcuda.so.1").symlink_to(built / "libptx_driver.so")
    libraries = [f"-L{built}", f"-Wl,-rpath,{built}:{folder}", "-lready", "-lcases", "-lptx_driver"]
    command = ["cc", "-std=c99", *WARNINGS, "-I.", SOURCE, *libraries, "-o", "exported"]
    subprocess.run(command, cwd=folder, check=True)
    return folder


def test_the_headers_are_also_cpp(folder):
    command = ["c++", "-std=c++11", *WARNINGS, "-I.", "-fsyntax-only", "-xc++", SOURCE]
    subprocess.run(command, cwd=folder, check=True)


def test_on_the_simulator(folder):
    assert subprocess.check_output([folder / "exported"], text=True) == "all right\n"


@pytest.mark.parametrize("gpu", ["sm_80", "sm_90", "sm_100"])
def test_on_a_gpu(tir, folder, gpu):
    tir.exec(folder / "exported", "gpu", options=["--gpu", gpu]).says(0, "all right")


def test_the_work_is_on_the_stream_that_was_given(tir, folder):
    tir.exec(folder / "exported", "elsewhere").says(3, "race")


def test_a_header_has_the_doc_comments(tir, built):
    signature = "int ready_saxpy(tir_place place, float a_, float *x_, size_t x_count_, float *y_"
    tir("header", built / "libready.so").says(
        0, "/* `y[:n] += a * x[:n]`, in float32. */", signature
    )


def test_a_file_that_is_no_such_library(tir, built):
    tir("header", "absent.so").says(2, "cannot load `absent.so`", "No such file")
    tir("header", built / "libptx_driver.so").says(1, "tir::export!")
