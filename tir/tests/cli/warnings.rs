//! The warnings of `tir check`.

use serde_json::{Value, json};

use super::Folder;

const PTX: &str = "\
.version 8.0
.target sm_80
.address_size 64
.file 1 \"scale.cu\"
.visible .entry scale(.param .u64 data) {
    .reg .pred %p; .reg .b32 %x, %t; .reg .b64 %a;
    ld.param.u64 %a, [data];
    mov.u32 %t, %tid.x;
    setp.lt.u32 %p, %t, 5;
    @%p ld.global.u32 %x, [%a];
    .loc 1 12 3
    st.global.u32 [%a], %x;
}
";

#[test]
fn a_warning_names_both_lines_and_fails_only_a_strict_check() {
    let folder = Folder::with("a.ptx", PTX);
    let line =
        "a.ptx:12:5: warning: `%x` reaches memory, but may be undefined (from scale.cu:12:3)\n";
    let run = folder.tir(&["check", "--short", "a.ptx"]);
    assert_eq!((run.status, run.err.as_str()), (0, line));
    assert!(run.out.starts_with("a.ptx: no errors for sm_80"), "{run:?}");
    let run = folder.tir(&["check", "--short", "--strict", "a.ptx"]);
    assert_eq!((run.status, run.err.as_str(), run.out.as_str()), (1, line, ""));

    let run = folder.tir(&["check", "a.ptx"]);
    for part in ["--> a.ptx:12:5", "writes nothing where", "from scale.cu:12:3", "has 1 warning"] {
        assert!(run.status == 0 && run.err.contains(part), "{part:?} in {run:?}");
    }
    let mended = Folder::with("a.ptx", PTX.replace("st.global", "@%p st.global"));
    let run = mended.tir(&["check", "--strict", "a.ptx"]);
    assert_eq!((run.status, run.err.as_str()), (0, ""));
}

#[test]
fn json_has_the_findings_of_every_file() {
    let folder = Folder::with("a.ptx", PTX);
    std::fs::write(folder.0.path().join("b.ptx"), PTX.replace("mov.u32", "mov.u33")).unwrap();
    std::fs::write(folder.0.path().join("c.ptx"), b"\x7fELF\0\0\0\0").unwrap();
    assert_eq!(folder.tir(&["check", "--json", "a.ptx"]).status, 0);
    let run = folder.tir(&["check", "--json", "a.ptx", "b.ptx", "c.ptx"]);
    assert_eq!((run.status, run.err.as_str()), (1, ""));
    let all: Value = serde_json::from_str(&run.out).unwrap();
    let keys = ["file", "line", "severity", "kind"];
    let found =
        all["findings"].as_array().unwrap().iter().map(|it| json!(keys.map(|key| &it[key])));
    let wanted = json!([
        ["a.ptx", 12, "warning", "undefined"],
        ["b.ptx", 8, "error", "syntax"],
        ["c.ptx", 1, "error", "syntax"],
    ]);
    assert_eq!(found.collect::<Value>(), wanted);
    let warning = &all["findings"][0];
    assert_eq!(warning["source"], json!([{"file": "scale.cu", "line": 12, "column": 3}]));
    assert_eq!(warning["related"][0]["line"], 10);
}
