//! A whole program that was written for a GPU.

use std::process::Command;

use crate::harness::*;

/// `cargo test` builds the examples too, unless it is told to build only some targets.
fn cudarc_saxpy(arguments: &[&str]) -> Report {
    let nvrtc = ptx_toolkit::install().unwrap().join("lib");
    let example = library().with_file_name("../examples/cudarc_saxpy");
    assert!(example.exists(), "build it with `cargo build --example cudarc_saxpy`");
    exec(Command::new(example).args(arguments), Settings::default(), Some(&nvrtc))
}

#[test]
fn a_cudarc_program_with_nvrtc_runs_unchanged() {
    let report = cudarc_saxpy(&[]);
    assert_eq!((report.is_quiet().status, &*report.out), (Some(0), "the sum is 1000000\n"));
}

#[test]
fn its_faulty_kernel_is_reported_at_its_line_and_fails_its_copy() {
    let report = cudarc_saxpy(&["--faulty"]);
    let parts = ["error[out_of_bounds]", "saxpy.cu:4", "CUDA_ERROR_ILLEGAL_ADDRESS"];
    assert_eq!(report.has_faults(&["out_of_bounds"]).says(&parts).status, Some(1));
}
