//! A whole program that was written for a GPU.

use crate::harness::*;

#[path = "../../examples/cudarc_saxpy.rs"]
#[expect(dead_code, reason = "only the example has a use for `main`")]
mod cudarc_saxpy;

#[test]
fn a_cudarc_program_with_nvrtc_runs_unchanged() {
    let program = || cudarc_saxpy::run(false).unwrap();
    run_bare(Settings::default(), program, |report| {
        assert!(report.is_quiet().out.ends_with("the sum is 1000000\n"), "{}", report.out);
    });
}

#[test]
fn its_faulty_kernel_is_reported_at_its_line_and_fails_its_copy() {
    let program = || {
        let error = cudarc_saxpy::run(true).unwrap_err().to_string();
        assert!(error.contains("CUDA_ERROR_ILLEGAL_ADDRESS"), "{error}");
    };
    run_bare(Settings::default(), program, |report| {
        report.has_faults(&["out_of_bounds"]).says(&["error[out_of_bounds]", "saxpy.cu:4"]);
    });
}
