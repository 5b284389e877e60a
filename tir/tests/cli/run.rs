use std::fs;

use crate::{Folder, utf16};

/// Adds `step` times its index to each thread's word.
const PTX: &str = "\
.version 8.0
.target sm_80
.address_size 64
.visible .entry ramp(.param .u64 words, .param .u32 step) {
    .reg .b32 %r<3>;
    .reg .b64 %d<1>;
    ld.param.u64 %d0, [words];
    ld.param.u32 %r0, [step];
    mov.u32 %r1, %tid.x;
    mad.wide.u32 %d0, %r1, 4, %d0;
    ld.global.u32 %r2, [%d0];
    mad.lo.u32 %r2, %r0, %r1, %r2;
    st.global.u32 [%d0], %r2;
}
";

const LAUNCH: &str = r#"{
  "module": "my ramp.ptx",
  "grid": [1, 1, 1],
  "block": [3, 1, 1],
  "params": [
    {"kind": "buffer", "name": "words", "type": "u32", "bytes": 12, "input": "in.bin"},
    {"kind": "scalar", "name": "step", "type": "u32", "value": 10}
  ]
}"#;

const RUN: [&str; 6] = ["run", "--device", "sim", "launch.json", "--out", "out"];

fn words(values: [u32; 3]) -> Vec<u8> {
    values.map(u32::to_le_bytes).concat()
}

fn folder(ptx: &str, launch: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::with("launch.json", launch);
    fs::write(folder.0.path().join("my ramp.ptx"), ptx).unwrap();
    fs::write(folder.0.path().join("in.bin"), words([1, 2, 3])).unwrap();
    folder
}

#[test]
fn it_has_the_shared_memory_of_the_modules_target() {
    let launch = LAUNCH.replace("\"params\"", "\"dynamic_shared_bytes\": 220000, \"params\"");
    let on = |target| folder(&PTX.replace("sm_80", target), &launch).tir(&RUN);
    on("sm_90").says(0, &[]);
    on("sm_75").says(2, &["shared memory on sm_75", "65536"]);
}

#[test]
fn it_writes_each_buffer_however_the_launch_file_was_saved() {
    for launch in
        [LAUNCH.into(), format!("\u{FEFF}{LAUNCH}").into(), utf16(&LAUNCH.replace('\n', "\r\n"))]
    {
        let folder = folder(PTX, launch);
        assert_eq!(folder.tir(&RUN).says(0, &[]).err, "");
        assert_eq!(folder.read("out/words.bin"), words([1, 12, 23]));
    }
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn it_runs_through_a_driver_too() {
    let on_gpu = |folder: &Folder| {
        let mut command = folder.command(&RUN.map(|word| if word == "sim" { "gpu" } else { word }));
        let output = command.env("LD_PRELOAD", driver_spy::path()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    let good = folder(PTX, LAUNCH);
    assert_eq!(on_gpu(&good), (0, String::new()));
    assert_eq!(good.read("out/words.bin"), words([1, 12, 23]));

    let (status, message) = on_gpu(&folder(PTX, LAUNCH.replace("[3, 1, 1]", "[4, 1, 1]")));
    assert!(status == 1 && message.contains("CUDA_ERROR_ILLEGAL_ADDRESS"), "{message}");
    let (status, message) = on_gpu(&folder(&PTX.replace("sm_80", "sm_90a"), LAUNCH));
    assert!(status == 2 && message.contains("code for sm_90a does not run on"), "{message}");
}

#[test]
fn a_fault_is_a_finding_and_leaves_no_output() {
    let folder = folder(PTX, LAUNCH.replace("[3, 1, 1]", "[4, 1, 1]"));
    folder.tir(&RUN).says(1, &["error[out_of_bounds]", "thread (3, 0, 0)", "line 11"]);
    assert!(!folder.0.path().join("out").exists());
}

#[test]
fn options_reach_the_simulator() {
    let racing = folder(PTX, LAUNCH.replace("[1, 1, 1]", "[2, 1, 1]"));
    racing.tir(&["run", "launch.json"]).says(1, &["error[race]"]);
    racing.tir(&["run", "launch.json", "--no-checks"]).says(0, &[]);
    let endless = folder(&PTX.replace("\n}", "\nagain: add.u32 %r0, %r0, 1; bra again; }"), LAUNCH);
    endless.tir(&["run", "launch.json", "--step-limit", "1000"]).says(1, &["error[step_limit]"]);
}

#[test]
fn a_warning_stops_only_a_strict_run() {
    let skip = ".reg .pred %p; setp.eq.u32 %p, %r1, 0; @%p bra end; bar.sync 0; end: st.global";
    let folder = folder(&PTX.replace("st.global", skip), LAUNCH);
    folder.tir(&["run", "launch.json", "--strict"]).says(1, &["error[divergent_barrier]"]);
    assert!(folder.tir(&RUN).says(0, &[]).err.starts_with("warning[divergent_barrier]: "));
    assert_eq!(folder.read("out/words.bin"), words([1, 12, 23]));
}

#[test]
fn bad_ptx_is_shown_as_check_shows_it() {
    let folder = folder(&PTX.replace("st.global", "st.globl"), LAUNCH);
    folder.tir(&RUN).says(1, &["my ramp.ptx:13:5", "`st.global.u32`"]);
}

#[test]
fn a_launch_that_cannot_be_made_is_misuse() {
    for (from, to, part) in [
        ("\"grid\"", "\"gird\"", "`gird`"),
        ("\"u32\", \"value\"", "\"u64\", \"value\"", "does not fit `step`"),
        ("\"words\"", "\"../words\"", "../words"),
        ("in.bin", "absent.bin", "absent.bin"),
    ] {
        folder(PTX, LAUNCH.replace(from, to)).tir(&RUN).says(2, &[part]);
    }
}
