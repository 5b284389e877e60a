//! The `tir` command, run as a user runs it.

// Without `gpu`, each of these would build the driver library.
#[cfg(all(target_os = "linux", feature = "gpu"))]
mod exec;
mod layout;
mod profile;
mod run;
mod warnings;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const PTX: &str = "\
.version 8.7
.target sm_100a
.address_size 64
.visible .entry pick() {
    .reg .pred %p<2>;
    .reg .b32 %r<2>;
    elect.sync %r1|%p1, -1;
}
";

const IR: &str = r#"tir 1
exposed "first"(%0 "out") {
  reg %0: ptr<global, u32>
  reg %1: u32
  reg %2: pred
  device_entry 1, 1, 1, 32, 1, 1, 0 {
    elect.sync %1|%2, -1;
    [pred] @%2 st.global.u32 [%0], %1;
  }
}
"#;

/// A folder in which the command runs.
struct Folder(TempDir);

#[derive(Debug)]
struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn with(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.0.path().join(name), contents).unwrap();
        folder
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tir"));
        command.args(arguments).current_dir(&self.0).env("NO_COLOR", "1");
        command
    }

    fn tir(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}

fn tir(arguments: &[&str]) -> Run {
    Folder(TempDir::new().unwrap()).tir(arguments)
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    /// Asserts the status, and that the stream which goes with it has each of `parts`.
    #[track_caller]
    fn says(self, status: i32, parts: &[&str]) -> Self {
        let text = if status == 0 { &self.out } else { &self.err };
        let fits = self.status == status && parts.iter().all(|part| text.contains(part));
        assert!(
            fits,
            "wanted {status} and {parts:?}, got {}:\n{}{}",
            self.status, self.out, self.err
        );
        self
    }
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn help_teaches_and_misuse_is_status_2() {
    for command in ["check", "explain", "render", "compile", "run", "profile", "exec", "header"] {
        tir(&[command, "--help"]).says(0, &["Examples:", &format!("  tir {command} ")]);
    }
    tir(&[]).says(2, &["Exit status"]);
    tir(&["check"]).says(2, &["<FILE>"]);
    tir(&["check", "absent.ptx"]).says(2, &["cannot read `absent.ptx`"]);
    tir(&["check", "a.ptx", "--target", "sm_91"]).says(2, &["unknown target", "sm_90a"]);
}

#[test]
fn check_says_where_a_good_file_could_run() {
    let run = Folder::with("a.ptx", PTX).tir(&["check", "a.ptx"]).says(0, &[]);
    let wanted = "a.ptx: no errors for sm_100a\n  targets: sm_90 and later\n  lowest .version: 8.0 (8.6 on sm_100a)\n";
    assert_eq!((&run.out[..], &run.err[..]), (wanted, ""));
}

#[test]
fn check_shows_the_line_the_cause_and_the_mend() {
    let text = PTX.replace("    elect.sync %r1|%p1, -1;", "    /* é */ ld.sharde.u32 %r1, [%r0];");
    let run = Folder::with("a.ptx", text).tir(&["check", "a.ptx"]).says(1, &[]);
    let wanted = "\
error: `ld` has no modifier `.sharde`
 --> a.ptx:7:13
  |
7 |     /* é */ ld.sharde.u32 %r1, [%r0];
  |             ^^^^^^^^^^^^^
  |
  = help: the nearest legal spelling is `ld.shared.u32`

error: `a.ptx` has 1 error
";
    assert_eq!((&run.out[..], &run.err[..]), ("", wanted));
}

#[test]
fn short_errors_are_one_line_each_with_no_cap() {
    let folder =
        Folder::with("a.ptx", PTX.replace("-1;\n", &format!("-1;\n{}", "nope;\n".repeat(500))));
    let run = folder.tir(&["check", "--short", "--target", "sm_80", "a.ptx"]).says(1, &[]);
    let first = "a.ptx:7:5: error: `elect.sync` is not on sm_80; it is on sm_90 and later";
    assert_eq!((run.err.lines().next(), run.err.lines().count()), (Some(first), 501));
    folder.tir(&["check", "a.ptx"]).says(1, &["has 500 errors", "--short"]);
}

#[test]
fn check_goes_on_to_the_next_file() {
    let folder = Folder::with("a.ptx", PTX);
    fs::write(folder.0.path().join("b.cubin"), b"\x7FELF\x02").unwrap();
    let run =
        folder.tir(&["check", "b.cubin", "a.ptx"]).says(1, &["b.cubin:1:1: error: this is an ELF"]);
    assert!(run.out.starts_with("a.ptx: no errors"));
}

#[test]
fn files_read_alike_however_they_were_saved() {
    for (command, text) in [("check", PTX), ("compile", IR)] {
        let output = |bytes: &[u8]| {
            Folder::with("my kernel", bytes).tir(&[command, "my kernel"]).says(0, &[]).out
        };
        let windows = text.replace('\n', "\r\n");
        let old_mac = text.replace('\n', "\r");
        let marked = format!("\u{FEFF}{text}");
        for variant in [
            windows.as_bytes(),
            old_mac.as_bytes(),
            marked.as_bytes(),
            &utf16(&windows),
            text.trim_end().as_bytes(),
        ] {
            assert_eq!(output(variant), output(text.as_bytes()));
        }
        Folder::with("empty", "").tir(&[command, "empty"]).says(1, &["empty:1:1"]);
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    for (input, status) in [(PTX, 0), ("nope", 1)] {
        let (folder, (reader, writer)) = (Folder::with("unused", ""), std::io::pipe().unwrap());
        drop(reader);
        let mut command = folder.command(&["check", "-"]);
        // The stream that this input writes to is the closed one.
        match status {
            0 => command.stdout(writer).stderr(Stdio::piped()),
            _ => command.stderr(writer).stdout(Stdio::piped()),
        };
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), output.stdout.len() + output.stderr.len()),
            (Some(status), 0)
        );
    }
}

#[test]
fn explain_describes_forms_names_and_registers() {
    tir(&["explain", "@p shfl.sync.b32.bfly d, a, 1, 31, -1;"]).says(
        0,
        &[
            "shfl.sync.bfly.b32 d|p, a",
            "every target, from PTX 6.3",
            "ptx::shfl().sync().bfly().b32().emit(",
        ],
    );
    tir(&["explain", "shfl.sync"]).says(0, &[".up .down .bfly .idx", ".with_mode(_)"]);
    tir(&["explain", "wgmma"]).says(0, &["wgmma.mma_async", "wgmma.fence"]);
    tir(&["explain", "%cluster_ctarank"]).says(0, &["sm_90 and later", "special::CLUSTER_CTARANK"]);
    tir(&["explain"]).says(0, &["tcgen05.mma"]);
    tir(&["explain", "ld.globl.f32"]).says(1, &["`ld.global.f32`"]);
    tir(&["explain", "%nope"]).says(1, &["%laneid"]);
}

#[test]
fn render_follows_the_predication_flags() {
    let ex2 = |flags: &[&str]| tir(&[&["render", "ex2.approx.ftz.f32"], flags].concat());
    ex2(&[]).says(0, &["ptx_ex2_approx_ftz_f32(", "\"=f\""]);
    ex2(&["--pred"]).says(0, &["_pred_undef(", "\"=f\""]);
    ex2(&["--pred", "--preserve-dst"]).says(0, &["_pred_keep(", "\"+f\""]);
    ex2(&["--preserve-dst"]).says(2, &["needs a predicate"]);
    let store =
        ex2(&["st.shared.f32", "--pred", "--preserve-dst"]).says(1, &["writes no register"]);
    assert_eq!(store.out, "");
    tir(&["render", "bra"]).says(1, &["cannot branch"]);
}

#[test]
fn render_and_explain_know_rust_s_asm() {
    let rust = |arguments: &[&str]| tir(&[&["render", "--lang", "rust"], arguments].concat());
    rust(&["ex2.approx.f32", "--pred"]).says(0, &["_pred_undef(", " out(reg32) *d"]);
    let kept =
        rust(&["ex2.approx.ftz.f32", "--pred", "--preserve-dst"]).says(0, &["inout(reg32) *d"]);
    assert!(include_str!("../../../docs/command.md").contains(&kept.out), "{}", kept.out);
    rust(&["shfl.sync.idx.b32"]).says(0, &["options(nomem)"]);
    rust(&["ld.global.b128"]).says(0, &["<const A_OFFSET: i32>(d: &mut u128", "options(readonly)"]);
    for ordering in ["ld.acquire.gpu.u32", "mbarrier.try_wait.shared.b64", "bar.sync"] {
        assert!(!rust(&[ordering]).says(0, &["asm!("]).out.contains("options"), "{ordering}");
    }
    rust(&["st.shared.f32", "--pred", "--preserve-dst"]).says(1, &["writes no register"]);
    tir(&["explain", "add.s32"]).says(0, &["ptx_asm::ptx!(add.s32 d, a, b)", "--lang rust"]);
}

#[cfg(feature = "nvrtc")]
#[test]
fn a_rendered_header_compiles() {
    let spellings = ["render", "mov.b64", "ld.global.b128", "ld.b128.global", "st.global.b128"];
    let header = tir(&spellings).says(0, &["#pragma once"]).out;
    let kernel = "__global__ void copy(unsigned long long from, unsigned long long to) {
        ptx_b128 value; ptx_ld_global_b128<16>(value, from); ptx_st_global_b128(to, value); }";
    ptx_toolkit::install().unwrap();
    let nvrtc = ptx_toolkit::Nvrtc::find().unwrap();
    let ptx = nvrtc.compile_to_ptx(&(header + kernel), tir::Target::Sm90).unwrap();
    assert!(ptx.contains("ld.global.b128") && ptx.contains("+16]"), "{ptx}");
}

#[test]
fn compile_prints_the_ir_after_any_pass() {
    let halving = IR.replace("    [pred]", "    %1 = div %1, 2\n    [pred]");
    let folder = Folder::with("a.tir", halving);
    let after = |pass| folder.tir(&["compile", "a.tir", "--after", pass]);
    after("bind").says(0, &["device_with_host(sm_90)", "device_entry"]);
    after("split").says(0, &["launch \"first_kernel\"", "div %1, 2"]);
    after("optimize").says(0, &["shr %1, 1"]);
    after("nothing").says(2, &["legalize"]);
}

#[test]
fn compile_gives_a_warning_once_however_many_targets_it_tries() {
    let folder = Folder::with("a.tir", IR.replace("device_entry", "device_entry programmatic"));
    let run = folder.tir(&["compile", "a.tir"]);
    assert_eq!((run.status, run.err.matches("warning[").count()), (0, 1), "{run:?}");
}

#[test]
fn compile_picks_the_first_target_that_can_run_the_kernel() {
    let folder = Folder::with("a.tir", IR);
    folder.tir(&["compile", "a.tir", "--emit", "ptx"]).says(0, &[".target sm_90\n", "elect.sync"]);
    folder.tir(&["compile", "a.tir", "--emit", "cuda"]).says(0, &["__global__", "ptx_elect_sync"]);
    folder
        .tir(&["compile", "a.tir", "--target", "sm_80"])
        .says(1, &["a.tir:7:5", "sm_90 and later"]);

    folder
        .tir(&["compile", "a.tir", "--emit", "ir", "-t", "sm_120", "-o", "bound.tir"])
        .says(0, &[]);
    folder.tir(&["compile", "bound.tir", "-o", "a.ptx"]).says(0, &[]);
    folder.tir(&["check", "a.ptx"]).says(0, &["no errors for sm_120"]);
}

#[test]
fn compile_makes_a_cubin() {
    ptx_toolkit::install().unwrap();
    let folder = Folder::with("a.tir", IR);
    let run = folder.tir(&["compile", "a.tir", "--emit", "cubin", "-o", "a.cubin"]).says(0, &[]);
    assert!(run.err.contains("compiling for sm_90"));
    assert!(folder.read("a.cubin").starts_with(b"\x7FELF"));
    folder.tir(&["compile", "a.tir", "--emit", "sass"]).says(0, &["ELECT"]);
}

#[test]
fn a_failed_compile_leaves_the_output_as_it_was() {
    let folder = Folder::with("a.tir", IR.replace("st.global", "st.globl"));
    fs::write(folder.0.path().join("a.ptx"), "old").unwrap();
    folder.tir(&["compile", "a.tir", "-o", "a.ptx"]).says(1, &["a.tir:8:", "`.globl`"]);
    assert_eq!(folder.read("a.ptx"), b"old");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
    Folder::with("a.tir", IR)
        .tir(&["compile", "a.tir", "-o", "absent/a.ptx"])
        .says(2, &["cannot write"]);
}
