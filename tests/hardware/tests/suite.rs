//! The suite itself, on the simulated driver and with none of NVIDIA's tools in reach.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use driver_spy::settings::{ARITHMETIC, CRASHES, FAULTS, HANGS, IDLES};
use serde_json::{Value, json};
use tempfile::TempDir;

fn command(arguments: &[&str]) -> Command {
    command_on("1", arguments)
}

/// GPU 0 is sm_86, 1 is sm_90, 2 is sm_100 and 3 is sm_120.
fn command_on(gpu: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hardware-suite"));
    command.args(["--quick", "--gpu", gpu]).args(arguments);
    command.env_clear().env("LD_PRELOAD", driver_spy::path());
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
fn hopper_runs_everything_but_what_needs_blackwell() {
    let (succeeded, text) = run(&mut command(&["--deadline", "3600"]));
    assert!(
        succeeded && text.starts_with("tir simulator (GPU 1, sm_90), 6 multiprocessors"),
        "{text}"
    );
    let lines = |words| examples(&text, words);
    assert_eq!(lines("no code"), ["gemm_blackwell", "gemm_blackwell", "gemm_fp4", "gemm_fp4"]);
    assert_eq!(
        lines("not run"),
        ["ready/scaled_mxfp8", "ready/scaled_mxfp4", "ready/scaled_nvfp4"]
    );
    let passed = lines("equals the simulator");
    assert!(text.ends_with(&format!("{} passed, 0 failed\n", passed.len())), "{text}");

    let is_ready = |name: &&str| name.starts_with("ready/");
    let (products, others): (Vec<_>, Vec<_>) = lines("TFLOP/s").into_iter().partition(is_ready);
    assert_eq!(others, ["gemm_ampere", "gemm_ampere", "gemm_hopper", "gemm_hopper"]);
    let copies = Vec::from_iter(lines("GB/s").into_iter().filter(is_ready));
    assert_eq!([products.len(), copies.len()], [14, 9], "{text}");
    assert_eq!([products, copies].concat(), Vec::from_iter(passed.into_iter().filter(is_ready)));
}

#[test]
fn each_generation_runs_its_own_variants_of_the_ready_kernels() {
    for (gpu, target, filters, count) in [
        ("0", "sm_86", &["ready/gemm_f16", "ready/scaled"][..], 1),
        ("2", "sm_100a", &["ready/gemm_bf16", "ready/scaled", "ready/attention_causal"], 6),
        ("3", "sm_120a", &["ready/scaled"], 4),
    ] {
        let (succeeded, text) = run(command_on(gpu, filters).args(["--deadline", "3600"]));
        assert!(succeeded && text.ends_with(&format!("{count} passed, 0 failed\n")), "{text}");
        assert_eq!(examples(&text, &format!("{target:<8} ok, equals")).len(), count, "{text}");
    }
}

#[test]
fn a_ready_kernel_that_writes_no_result_fails_its_case() {
    let mut command = command(&["--deadline", "3600", "ready/rms_norm", "ready/swiglu"]);
    let (succeeded, text) = run(command.env(IDLES, "rms_norm_kernel"));
    assert!(!succeeded && text.ends_with("1 passed, 1 failed\n"), "{text}");
    assert_eq!(examples(&text, "FAILED: [0, 0] of 5x1000.bf16 is NaN"), ["ready/rms_norm"]);
}

#[test]
fn running_nothing_is_a_failure() {
    let (succeeded, text) = run(&mut command(&["gemm_blackwell"]));
    assert!(!succeeded && text.contains("0 passed, 0 failed"), "{text}");
}

#[test]
fn a_fault_or_a_crash_costs_only_its_own_case() {
    let mut command = command(&["gamma", "saxpy", "rmsnorm"]);
    let (succeeded, text) = run(command.env(FAULTS, "gamma_kernel").env(CRASHES, "saxpy_kernel"));
    assert!(!succeeded && text.ends_with("2 passed, 4 failed\n"), "{text}");
    assert_eq!(examples(&text, "CUDA_ERROR_LAUNCH_FAILED"), ["gamma"; 2]);
    assert_eq!(examples(&text, "FAILED: its process ended with exit status: 70"), ["saxpy"; 2]);
    assert_eq!(examples(&text, "equals the simulator"), ["rmsnorm"; 2]);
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

/// Adds 8 products of 2^-25 to 1. Hopper keeps them, and Ampere cuts each to nothing.
const SUM: &str = ".version 8.0
.target sm_80
.address_size 64
.entry sum(.param .u64 factors, .param .u64 out) {
    .reg .b32 %a, %b, %c, %d<4>, %lane; .reg .b64 %at;
    ld.param.u64 %at, [factors]; ld.global.v2.b32 {%a, %b}, [%at]; mov.b32 %c, 0x3f800000;
    mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32
        {%d0, %d1, %d2, %d3}, {%a, %a}, {%b}, {%c, %c, %c, %c};
    ld.param.u64 %at, [out]; mov.u32 %lane, %tid.x; mad.wide.u32 %at, %lane, 4, %at;
    st.global.b32 [%at], %d0;
}";

/// A folder with a program for each name, whose `case.json` has this value in one place.
fn programs(changes: &[(&str, &str, Value)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, pointer, value) in changes {
        let mut case = json!({
            "name": name, "about": "", "needs": "ampere", "entry": "sum", "target": "sm_80",
            "grid": [1, 1, 1], "block": [32, 1, 1], "cluster": null, "dynamic_shared_bytes": 0,
            "expect_fault": null,
            "params": [
                {"kind": "buffer", "name": "factors", "type": "f16", "bytes": 8,
                 "input": "factors.bin", "expected": null, "tolerance": null},
                {"kind": "buffer", "name": "out", "type": "f32", "bytes": 128,
                 "input": null, "expected": "out.expected.bin", "tolerance": null},
            ],
        });
        *case.pointer_mut(pointer).unwrap() = value.clone();
        let folder = root.path().join(name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("case.json"), case.to_string()).unwrap();
        fs::write(folder.join("kernel.ptx"), SUM).unwrap();
        fs::write(folder.join("factors.bin"), [0, 0x0c, 0, 0x0c, 0, 0x08, 0, 0x08]).unwrap();
    }
    root
}

fn on_folder(folder: &TempDir) -> Command {
    command(&["--deadline", "3600", "--cases", folder.path().to_str().unwrap()])
}

#[test]
fn a_folder_is_compared_with_a_simulator_of_the_gpus_own_architecture() {
    const TOLERANCE: &str = "/params/1/tolerance";
    let folder = programs(&[
        ("exact", TOLERANCE, Value::Null),
        ("loose", TOLERANCE, json!({"abs": 0.0, "rel": 1e-6})),
        ("tight", TOLERANCE, json!({"abs": 1e-9, "rel": 0.0})),
    ]);
    let (succeeded, text) = run(&mut on_folder(&folder));
    assert!(succeeded && text.ends_with("3 passed, 0 failed\n"), "{text}");
    assert_eq!(examples(&text, "equals the simulator"), ["exact", "loose", "tight"]);

    // A GPU that adds otherwise than the model says.
    let (succeeded, text) = run(on_folder(&folder).env(ARITHMETIC, "80"));
    assert!(!succeeded && text.ends_with("0 passed, 1 within tolerance, 2 failed\n"), "{text}");
    let difference = "32 of 32 elements of `out` differ; element 0 is 0x3f800000 on the GPU and \
                      0x3f800002 on the simulator";
    assert_eq!(examples(&text, &format!("FAILED: {difference}")), ["exact", "tight"]);
    assert_eq!(examples(&text, &format!("within tolerance: {difference}")), ["loose"]);
}

#[test]
fn a_folder_of_which_nothing_can_run_is_a_failure() {
    let folder = programs(&[
        ("later", "/target", json!("sm_100a")),
        ("racy", "/expect_fault", json!("race")),
    ]);
    let (succeeded, text) = run(&mut on_folder(&folder));
    assert!(!succeeded && text.ends_with("0 passed, 0 failed\n"), "{text}");
    assert_eq!(examples(&text, "not run: it is for sm_100a"), ["later"]);
    assert_eq!(examples(&text, "not run: it has the fault `race`"), ["racy"]);
    assert!(!run(&mut command(&["--cases", "no such folder"])).0);
}

#[test]
fn a_program_that_faults_on_either_side_fails() {
    let folder =
        programs(&[("good", "/about", json!("")), ("short", "/params/1/bytes", json!(64))]);
    let (succeeded, text) = run(on_folder(&folder).env(FAULTS, "sum"));
    assert!(!succeeded && text.ends_with("0 passed, 2 failed\n"), "{text}");
    assert_eq!(examples(&text, "CUDA_ERROR_LAUNCH_FAILED"), ["good"]);
    assert_eq!(examples(&text, "FAILED: on the simulator"), ["short"]);
}
