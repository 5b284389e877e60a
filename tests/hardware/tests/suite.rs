//! The suite itself, against the stand-in driver and with none of NVIDIA's tools in reach.

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use stand_in_driver::settings::{CRASHES, FAULTS, HANGS};

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardware-suite"));
    command.args(["--quick", "--gpu", "1"]).args(arguments);
    command.env_clear().env("LD_PRELOAD", stand_in_driver::path());
    command.env("TIR_CACHE", env!("CARGO_TARGET_TMPDIR")).current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

/// Whether it succeeded, and its results.
fn run(command: &mut Command) -> (bool, String) {
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

/// The example that each line with these words is about.
fn examples<'a>(text: &'a str, words: &str) -> Vec<&'a str> {
    let lines = text.lines().filter(|line| line.contains(words));
    lines.filter_map(|line| line.split(' ').next()).collect()
}

#[test]
fn hopper_runs_every_example_but_blackwells_from_both_back_ends() {
    let (succeeded, text) = run(&mut command(&["--deadline", "3600"]));
    assert!(succeeded && text.starts_with("Stand-in (GPU 1, sm_90), 6 multiprocessors"), "{text}");
    let lines = |words| examples(&text, words);
    assert_eq!(lines("no code"), ["gemm_blackwell", "gemm_blackwell", "gemm_fp4", "gemm_fp4"]);
    assert_eq!(lines("TFLOP/s"), ["gemm_ampere", "gemm_ampere", "gemm_hopper", "gemm_hopper"]);
    assert!(text.ends_with(&format!("{} passed, 0 failed\n", lines("equals the simulator").len())));
}

#[test]
fn running_nothing_is_a_failure() {
    let (succeeded, text) = run(&mut command(&["gemm_blackwell"]));
    assert!(!succeeded && text.contains("0 passed, 0 failed"), "{text}");
}

#[test]
fn a_fault_or_a_crash_costs_only_its_own_case() {
    let mut command = command(&["gamma", "saxpy", "softmax"]);
    let (succeeded, text) = run(command.env(FAULTS, "gamma_kernel").env(CRASHES, "saxpy_kernel"));
    assert!(!succeeded && text.ends_with("2 passed, 4 failed\n"), "{text}");
    assert_eq!(examples(&text, "CUDA_ERROR_LAUNCH_FAILED"), ["gamma"; 2]);
    assert_eq!(examples(&text, "FAILED: its process ended with exit status: 70"), ["saxpy"; 2]);
    assert_eq!(examples(&text, "equals the simulator"), ["softmax"; 2]);
}

#[test]
fn a_hang_is_stopped_at_the_deadline_and_the_next_case_runs() {
    let (succeeded, text) = run(command(&["--deadline", "1", "gamma"]).env(HANGS, "gamma_kernel"));
    assert!(!succeeded && text.ends_with("0 passed, 2 failed\n"), "{text}");
    assert_eq!(examples(&text, "FAILED: stopped at its deadline of 1 s"), ["gamma"; 2]);
}

#[test]
fn a_run_that_is_killed_has_printed_its_results_and_leaves_no_process() {
    let mut command = command(&["--deadline", "3600", "gamma", "saxpy"]);
    let mut suite = command
        .env(HANGS, "saxpy_kernel")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(suite.stderr.take().unwrap()).lines();
    assert!(notes.any(|line| line.unwrap().contains("`saxpy_kernel` hangs")));
    suite.kill().unwrap();
    suite.wait().unwrap();
    // The pipe ends only when the case that hangs has gone too.
    let mut text = String::new();
    suite.stdout.unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(examples(&text, "equals the simulator"), ["gamma"; 2]);
}
