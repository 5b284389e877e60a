//! The suite itself, against the stand-in driver and with none of NVIDIA's tools in reach.

#![cfg(target_os = "linux")]

use std::process::Command;

/// Whether it succeeded, and all that it printed.
fn suite(arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardware-suite"));
    command.args(arguments).env_clear().env("LD_PRELOAD", stand_in_driver::path());
    let output = command.env("TIR_CACHE", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn hopper_runs_every_example_but_blackwells_from_both_back_ends() {
    let (succeeded, text) = suite(&["--quick", "--gpu", "1"]);
    assert!(succeeded && text.starts_with("Stand-in (GPU 1, sm_90)"), "{text}");
    let lines = |with: &str| -> Vec<&str> {
        let lines = text.lines().filter(|line| line.contains(with));
        lines.filter_map(|line| line.split(' ').next()).collect()
    };
    assert_eq!(lines("no code"), ["gemm_blackwell", "gemm_blackwell", "gemm_fp4", "gemm_fp4"]);
    assert_eq!(lines("TFLOP/s"), ["gemm_ampere", "gemm_ampere", "gemm_hopper", "gemm_hopper"]);
    assert!(text.ends_with(&format!("{} passed, 0 failed\n", lines("equals the simulator").len())));
}

#[test]
fn running_nothing_is_a_failure() {
    let (succeeded, text) = suite(&["--quick", "--gpu", "1", "gemm_blackwell"]);
    assert!(!succeeded && text.contains("0 passed, 0 failed"), "{text}");
}
