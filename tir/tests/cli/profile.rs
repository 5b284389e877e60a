//! `tir profile`, and the traces and watches of `tir run`.

use std::fs;

use ptx_table::Target;
use serde_json::{Value, json};

use crate::Folder;

/// A warp stores one word a lane, at a stride of two words, in both memories.
const PTX: &str = "\
.version 8.0
.target sm_80
.address_size 64
.visible .entry strided(.param .u64 words) {
    .reg .b32 %r<2>;
    .reg .b64 %d;
    .shared .align 4 .b8 tile[256];
    ld.param.u64 %d, [words];
    mov.u32 %r0, %tid.x;
    mov.u32 %r1, tile;
    mad.lo.u32 %r1, %r0, 8, %r1;
    st.shared.u32 [%r1], %r0;
    bar.sync 0;
    mad.wide.u32 %d, %r0, 8, %d;
    st.global.u32 [%d], %r0;
}
";

fn folder(ptx: &str) -> Folder {
    let launch = json!({
        "module": "strided.ptx",
        "grid": [1, 1, 1],
        "block": [32, 1, 1],
        "params": [{"kind": "buffer", "name": "words", "type": "u32", "bytes": 256}],
    });
    let folder = Folder::with("launch.json", launch.to_string());
    fs::write(folder.0.path().join("strided.ptx"), ptx).unwrap();
    folder
}

const JSON: [&str; 3] = ["profile", "launch.json", "--json"];

#[test]
fn json_is_one_object_with_totals_lines_and_what_ptxas_says() {
    ptx_toolkit::install().unwrap();
    let run = folder(PTX).tir(&[&JSON[..], &["--watch", "words+8"]].concat()).says(0, &[]);
    assert!(run.err.starts_with("watch: "), "{}", run.err);
    let profile: Value = serde_json::from_str(&run.out).unwrap();
    let names =
        ["shared_wavefronts", "ideal_shared_wavefronts", "global_sectors", "ideal_global_sectors"];
    assert_eq!(names.map(|name| profile["totals"][name].as_u64().unwrap()), [2, 1, 8, 4]);
    assert_eq!(profile["totals"]["instructions"], 8);
    assert_eq!([&profile["lines"][0]["ptx_line"], &profile["lines"][1]["ptx_line"]], [15, 12]);
    assert_eq!(profile["lines"][1]["worst_conflict"]["lanes"], json!([0, 16]));
    assert!((4..32).contains(&profile["registers"].as_u64().unwrap()), "{profile}");
    assert_eq!(profile["spill_store_bytes"], 0);
    let occupancy = json!({"blocks": 32, "warps": 32, "max_warps": 64, "limited_by": ["blocks"]});
    assert_eq!(profile["occupancy"], occupancy);
}

#[test]
fn without_ptxas_it_has_no_registers_and_says_why() {
    let folder = folder(PTX);
    let output = |arguments: &[&str]| {
        let mut command = folder.command(arguments);
        let output = command.env_clear().env("TIR_CACHE", folder.0.path()).output().unwrap();
        assert!(output.status.success());
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [text, note] = output(&JSON[..2]);
    assert!(note.contains("cannot find ptxas"), "{note}");
    assert!(text.contains("occupancy  at most 32 of 64 warps"), "{text}");
    assert!(text.contains("^ 2-way conflict: lanes 0, 16 meet in bank 0"), "{text}");
    let profile: Value = serde_json::from_str(&output(&JSON)[0]).unwrap();
    assert_eq!(profile["registers"], Value::Null);
}

#[test]
fn a_fault_gives_no_profile() {
    let run = folder(&PTX.replace("[256]", "[128]")).tir(&JSON).says(1, &["out_of_bounds"]);
    assert_eq!(run.out, "");
}

#[test]
fn ptxas_agrees_on_how_many_warps_and_blocks_are_resident() {
    ptx_toolkit::install().unwrap();
    let ptxas = ptx_toolkit::Ptxas::find().unwrap();
    for &target in Target::ALL.iter().filter(|target| !target.is_specific()) {
        // It warns of bounds that no multiprocessor can meet.
        let fits = |warps: u32, blocks: u32| {
            let head = format!(".version {}\n.target {target}\n.address_size 64\n", target.since());
            let bounds = format!(".maxntid {} .minnctapersm {blocks}", 32 * warps);
            let assembly = ptxas.assemble(&format!("{head}.entry k() {bounds} {{ ret; }}"), target);
            !assembly.unwrap().log.to_string().contains("warning")
        };
        let blocks = target.resident_blocks();
        let eighth = target.resident_warps() / 8;
        let verdicts = [fits(1, blocks), fits(1, blocks + 1), fits(eighth, 8), fits(eighth, 9)];
        assert_eq!(verdicts, [true, false, true, false], "{target}");
    }
}

#[test]
fn a_trace_is_written_after_a_deadlock_too() {
    let run = ["run", "launch.json", "--trace", "trace.json"];
    for (barrier, status, name) in
        [("0;", 0, "wait: bar.sync"), ("0, 64;", 1, "wait that never ends: bar.sync")]
    {
        let folder = folder(&PTX.replace("sync 0;", &format!("sync {barrier}")));
        folder.tir(&run).says(status, &[]);
        let trace: Value = serde_json::from_slice(&folder.read("trace.json")).unwrap();
        assert!(trace["traceEvents"].as_array().unwrap().iter().any(|it| it["name"] == name));
    }
    folder(PTX).tir(&["run", "launch.json", "--trace", "no/trace.json"]).says(2, &["cannot write"]);
}

#[test]
fn a_watch_prints_writes_and_one_on_nothing_is_misuse() {
    let watch = |what| folder(PTX).tir(&["run", "launch.json", "--watch", what]);
    let wanted = "watch: block (0, 0, 0), thread (3, 0, 0): \
                  [byte 24 of `words`, which has 256 bytes] = 3 (PTX line 15)\n";
    assert_eq!(watch("words+24").says(0, &[]).out, wanted);
    watch("word").says(2, &["nothing is called `word`", "`words`, `tile`"]);
    watch("thread:32").says(2, &["no thread (32, 0, 0)"]);
    watch("thread:x").says(2, &["is not a watch"]);
}
