//! Launch files, as tools write them and as people type them.

use std::error::Error as _;
use std::{fs, io};

use ptx_sim::Device;
use ptx_sim::launch_file::{Error, LaunchFile};

use crate::harness::assert_contains;

const KERNEL: &str = ".version 8.0\n.target sm_80\n.address_size 64
.entry put(.param .u64 out, .param .f32 x) {
    .reg .b64 %out; .reg .f32 %x;
    ld.param.u64 %out, [out]; ld.param.f32 %x, [x]; st.f32 [%out], %x;
}";

const TYPED: &str = r#"{
    "module": "k.ptx", "block": 1,
    "params": [{"kind": "buffer", "name": "out", "bytes": 4}, {"kind": "scalar", "type": "f32", "value": 1.5}]
}"#;

fn run(launch: &[u8], module: &[u8]) -> Result<Vec<u8>, Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ptx"), module).unwrap();
    fs::write(folder.path().join("three.bin"), [0; 3]).unwrap();
    fs::write(folder.path().join("launch.json"), launch).unwrap();
    Ok(LaunchFile::open(folder.path().join("launch.json"))?.run(&mut Device::new())?.concat())
}

/// Files like this one exist, so it must always open. A new version gets a new fixture.
#[test]
fn a_file_of_version_1_runs_and_replaces_its_outputs() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/fixtures/version1/launch.json");
    let file = LaunchFile::open(path).unwrap();
    let mut device = Device::new();
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("new/out");
    file.write_outputs(&out, &[b"stale and longer", b""]).unwrap();
    file.write_outputs(&out, &file.run(&mut device).unwrap()).unwrap();
    assert_eq!(fs::read(out.join("text.bin")).unwrap(), b"tir ");
    assert_eq!(fs::read(out.join("tensor.bin")).unwrap(), [0; 32]);
    assert_eq!(fs::read_dir(&out).unwrap().count(), 2);
    assert_contains(file.write_outputs(&out.join("text.bin"), &[]).unwrap_err(), "cannot write");
}

#[test]
fn an_im2col_map_reaches_the_kernel_and_is_checked_first() {
    // It stores two pixels of ones, which land on every other pixel from the second on.
    let module = b".version 8.0 .target sm_90 .address_size 64
    .entry k(.param .align 64 .b8 map[128]) {
        .shared .align 128 .b8 rows[32]; .reg .b64 %map;
        st.shared.v2.b64 [rows], {-1, -1}; st.shared.v2.b64 [rows+16], {-1, -1};
        fence.proxy.async; cvta.param.u64 %map, map;
        cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group
            [%map, {0, 1, 0}], [rows];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
    }";
    let launch = r#"{"module": "k.ptx", "block": 1, "params": [{
        "kind": "im2col_map", "data_type": "UINT8", "global_dim": [16, 4, 1], "mode": "SPATIAL",
        "lower_corner": [1], "upper_corner": [0], "element_strides": [1, 2, 1],
        "channels_per_pixel": 16, "pixels_per_column": 2, "buffer": {"name": "x", "bytes": 64}
    }]}"#;
    let expected = [[0; 16], [255; 16], [0; 16], [255; 16]].concat();
    assert_eq!(run(launch.as_bytes(), module).unwrap(), expected);
    for (old, new, words) in [
        ("[0]", "[-3]", "params[0]: invalid tensor map: `lower_corner[0]` and `upper_corner[0]`"),
        ("64}", "48}", "the tensor spans 64 bytes, but `x` has 48"),
        ("SPATIAL", "WIDE", "`mode` must be `SPATIAL`, `W` or `W128`"),
        (r#""pixels_per_column": 2,"#, "", "`pixels_per_column` must be 1 to 1024"),
    ] {
        assert_contains(run(launch.replace(old, new).as_bytes(), module).unwrap_err(), words);
    }
}

#[test]
fn an_error_has_its_cause_as_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let missing = LaunchFile::open(folder.path().join("launch.json")).unwrap_err();
    let cause: &io::Error = missing.source().unwrap().downcast_ref().unwrap();
    assert_eq!(cause.kind(), io::ErrorKind::NotFound);

    let malformed = run(TYPED.as_bytes(), b"not PTX").unwrap_err();
    let of_simulator = malformed.source().unwrap();
    assert!(of_simulator.is::<ptx_sim::Error>());
    assert!(of_simulator.source().unwrap().is::<ptx_read::Errors>());
}

#[test]
fn optional_keys_may_be_absent_in_any_encoding() {
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        assert_eq!(run(&encode(TYPED), &encode(KERNEL)).unwrap(), 1.5_f32.to_le_bytes());
    }
    for (old, new, value) in [
        ("\"block\": 1", "\"block\": [1, 1], \"version\": 1", 1.5),
        ("1.5", "\"-inf\"", f32::NEG_INFINITY),
        ("\"type\": \"f32\", \"value\": 1.5", "\"hex\": \"00000040\"", 2.0),
    ] {
        assert_eq!(
            run(TYPED.replace(old, new).as_bytes(), KERNEL.as_bytes()).unwrap(),
            value.to_le_bytes()
        );
    }
}

#[test]
fn a_mistake_is_named() {
    let cases = [
        ("\"block\"", "\"blocks\"", "unknown field `blocks`"),
        ("\"block\": 1", "\"block\": [1, -1]", "block: [1,-1] is not one to three"),
        ("\"block\": 1", "\"block\": 2048", "threads along x in a block: 2048"),
        ("\"block\": 1", "\"block\": 1, \"entry\": \"get\"", "no kernel `get`; it has `put`"),
        ("\"block\": 1", "\"version\": 2, \"queue\": 1", "`version` is 2"),
        ("\"block\": 1,", "\"block\": 1", "line 3"),
        ("k.ptx", "gone.ptx", "gone.ptx"),
        ("\"bytes\": 4", "\"size\": 4", "params[0]: size: unknown field"),
        ("\"bytes\": 4", "\"bytes\": 99999999999", "too many bytes of buffers"),
        ("\"bytes\": 4", "\"bytes\": 4, \"input\": \"three.bin\"", "the input of `out` has 3"),
        ("\"bytes\": 4", "\"input\": \"three.bin\"", "byte 0 of `out`, which has 3 bytes"),
        ("\"bytes\": 4", "\"bytes\": 4, \"type\": \"f64\"", "not whole elements of `f64`"),
        ("\"out\"", "\"../out\"", "the name \"../out\""),
        ("\"out\"", "\"/out\"", "the name \"/out\""),
        ("\"out\"", "\"c:\\\\out\"", "the name"),
        (
            "\"scalar\", \"type\": \"f32\", \"value\": 1.5",
            "\"buffer\", \"name\": \"OUT\", \"bytes\": 1",
            "also called",
        ),
        ("\"scalar\"", "\"number\"", "params[1]: `kind` must be"),
        ("\"f32\"", "\"f64\"", "params[1]: `f64` of 8 bytes does not fit `x`"),
        ("\"f32\", \"value\": 1.5", "\"u32\", \"value\": 1", "`u32` of 4 bytes does not fit `x`"),
        ("\"f32\"", "\"u32\"", "1.5 is not a value of `u32`"),
        ("1.5", "1e39", "is not a value of `f32`"),
        ("1.5", "1.5, \"hex\": \"00000040\"", "but `hex` is not"),
        ("1.5", "1.5, \"hex\": \"0g\"", "hexadecimal digits"),
        ("1.5}", "1.5}, {\"kind\": \"null\"}", "`put` has 2 parameters, and `params` 3"),
    ];
    for (old, new, message) in cases {
        assert!(TYPED.contains(old), "{old}");
        assert_contains(
            run(TYPED.replace(old, new).as_bytes(), KERNEL.as_bytes()).unwrap_err(),
            message,
        );
    }
}

#[test]
fn buffers_under_memory_keep_their_addresses() {
    let launch = r#"{"module": "k.ptx", "block": 1, "gpu": "sm_90",
        "params": [{"kind": "scalar", "hex": "0400000038000000"}, {"kind": "scalar", "hex": "01020304"}],
        "memory": [{"name": "a", "address": "0x3800000000", "bytes": 8},
                   {"name": "b", "address": "0x1800000000", "bytes": 1}]}"#;
    let edited = |old, new| run(launch.replace(old, new).as_bytes(), KERNEL.as_bytes());
    assert_eq!(edited("", "").unwrap(), [0, 0, 0, 0, 1, 2, 3, 4, 0]);
    for (old, new, message) in [
        ("0400000038", "0400000028", "in a buffer that was freed"),
        ("0x1800000000", "0x1800000004", "memory[1]: no buffer can start at `0x1800000004`"),
        ("0x1800000000", "0xfffffff800000000", "no buffer can start at"),
        ("0x1800000000", "0x3800000000", "an earlier buffer is also at 0x3800000000"),
        (r#""bytes": 1"#, r#""bytes": 1, "variable": "v""#, "the module has no variable `v`"),
        ("sm_90", "sm_75", "code for sm_80 does not run on sm_75"),
        ("sm_90", "hopper", "`gpu`: unknown target"),
    ] {
        assert_contains(edited(old, new).unwrap_err(), message);
    }
}
