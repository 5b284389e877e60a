//! What `tir exec` does for any program. CUDA programs are tested by `cargo xtask python`.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::UNIX_EPOCH;

use crate::{Folder, Run};

const TIR: &str = env!("CARGO_BIN_EXE_tir");

/// A folder with a cache of its own.
struct User(Folder);

impl User {
    fn new() -> Self {
        Self(Folder::with("notes.txt", "not a program"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.0.path().join(name)
    }

    fn exec(&self, tir: impl AsRef<Path>, words: &[&str]) -> Command {
        let mut command = Command::new(tir.as_ref());
        command.args(["exec", "--"]).args(words).current_dir(self.path("."));
        command.env("NO_COLOR", "1").env("TIR_CACHE", "cache");
        command
    }

    fn shell(&self, script: &str) -> Command {
        self.exec(TIR, &["/bin/sh", "-c", script])
    }

    /// Copies `file` here, with three other letters for the profile in its stamp. Another process
    /// writes it, since a file that this one had open for writing could be too busy to run.
    fn install(&self, file: &Path, profile: &str) {
        let version = env!("CARGO_PKG_VERSION");
        let edit = format!("s/{version} dev /{version} {profile} /g");
        let script = r#"LC_ALL=C sed "$0" "$1" > "$2" && chmod +x "$2""#;
        let copy = self.0.0.path().join(file.file_name().unwrap());
        Run::of(Command::new("sh").args(["-c", script, &edit]).arg(file).arg(copy)).says(0, &[]);
    }

    /// Puts a `cargo` here that runs `script`.
    #[cfg(debug_assertions)]
    fn set_cargo(&self, script: &str) {
        let write = r#"printf '#!/bin/sh\n%s\n' "$0" > cargo && chmod +x cargo"#;
        Run::of(Command::new("sh").args(["-c", write, script]).current_dir(self.path(".")))
            .says(0, &[]);
    }

    /// Runs `script` under the `tir` that was installed here, with only this folder on `PATH`.
    fn installed(&self, script: &str) -> Run {
        let mut command = self.exec(self.path("tir"), &["/bin/sh", "-c", script]);
        Run::of(command.env("PATH", self.path(".")))
    }

    /// Starts `script`, and waits until it has printed a line.
    fn start(&self, script: &str) -> Child {
        let mut tir =
            self.shell(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(tir.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        tir
    }
}

#[test]
fn the_status_and_the_streams_are_the_programs() {
    let user = User::new();
    let notes = fs::File::open(user.path("notes.txt")).unwrap();
    let run = Run::of(user.shell("cat; echo oh >&2; exit 42").stdin(notes));
    assert_eq!((run.status, &*run.out, &*run.err), (42, "not a program", "oh\n"));
    Run::of(&mut user.exec(TIR, &["echo", "--seed", "--help"])).says(0, &["--seed --help"]);
    for (name, number) in [("KILL", 9), ("SEGV", 11), ("PIPE", 13), ("TERM", 15)] {
        let status = user.shell(&format!("ulimit -c 0; kill -{name} $$")).status().unwrap();
        assert_eq!(status.signal(), Some(number));
    }
}

#[test]
fn signals_reach_the_program() {
    let user = User::new();
    let mut tir = user.start("trap 'exit 9' TERM; echo ready; while sleep 0.1; do :; done");
    Command::new("sh").args(["-c", &format!("kill -TERM {}", tir.id())]).status().unwrap();
    assert_eq!(tir.wait().unwrap().code(), Some(9));

    let mut tir = user.start("echo ready; read line; echo survived");
    let input = tir.stdin.take();
    tir.kill().unwrap();
    tir.wait().unwrap();
    drop(input);
    let mut rest = String::new();
    tir.stdout.unwrap().read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "");
}

#[test]
fn what_cannot_be_run_is_misuse() {
    let user = User::new();
    Run::of(&mut user.exec(TIR, &["absent"])).says(2, &["cannot run `absent`: No such file"]);
    Run::of(&mut user.exec(TIR, &["./notes.txt"])).says(2, &["`./notes.txt`: Permission denied"]);
    for (cache, why) in [("a:b", "a `:`"), ("a;b", "a `;`"), ("notes.txt", "cannot write")] {
        Run::of(user.shell("true").env("TIR_CACHE", cache)).says(2, &[why, "set TIR_CACHE"]);
    }
    user.0.tir(&["exec"]).says(2, &["<COMMAND>"]);
    user.0.tir(&["exec", "--gpu", "sm_91", "--", "true"]).says(2, &["unknown target"]);
    let saving = ["exec", "--save-faults", "notes.txt", "--", "true"];
    user.0.tir(&saving).says(2, &["cannot make the folder `notes.txt`"]);
}

#[test]
fn the_folder_is_stable_and_comes_first() {
    let user = User::new();
    let list = |before| {
        let mut command = user.shell(r#"printf %s "$LD_LIBRARY_PATH""#);
        Run::of(command.env("LD_LIBRARY_PATH", before)).says(0, &[]).out
    };
    let folder = list("");
    assert!(Path::new(&folder).is_absolute());
    assert!(Path::new(&folder).join("libcuda.so.1").is_file());
    assert_eq!(list("/mine"), format!("{folder}:/mine"));
}

#[test]
fn runs_share_a_folder_of_any_name_and_leave_it_alone_once_it_is_ready() {
    let user = User::new();
    let cache = user.path(".").join(OsStr::from_bytes(b"my \xff cache"));
    let start = || {
        let mut command = user.shell(r#"test -f "$TRITON_LIBCUDA_PATH/libcuda.so.1""#);
        command.env("TIR_CACHE", &cache).spawn().unwrap()
    };
    for mut run in [(); 8].map(|()| start()) {
        assert!(run.wait().unwrap().success());
    }

    let folder = fs::read_dir(cache.join("exec")).unwrap().next().unwrap().unwrap().path();
    fs::File::open(&folder).unwrap().set_modified(UNIX_EPOCH).unwrap();
    assert!(start().wait().unwrap().success());
    assert_eq!(fs::metadata(&folder).unwrap().modified().unwrap(), UNIX_EPOCH);
}

#[test]
fn signals_may_be_inherited_as_ignored_or_blocked() {
    let user = User::new();
    for option in ["--ignore-signal=CHLD", "--block-signal=CHLD"] {
        let mut env = Command::new("env");
        env.args([option, "--ignore-signal=HUP", TIR, "exec", "--", "sh", "-c"]);
        env.arg("kill -HUP $$; sleep 0.1; exit 3");
        Run::of(env.env("TIR_CACHE", user.path("cache"))).says(3, &[]);
    }
}

#[test]
fn an_installed_tir_keeps_the_library_that_cargo_left() {
    let user = User::new();
    user.install(Path::new(TIR), "dev");
    let script = r#"/bin/readlink "$TRITON_LIBCUDA_PATH/libcuda.so.1""#;
    user.installed(script).says(0, &["/cache/exec/"]);
}

#[test]
#[cfg(debug_assertions)] // An optimised `tir` need not hold its stamp as text.
fn a_library_of_another_build_is_never_used() {
    let user = User::new();
    let library = Path::new(TIR).with_file_name("deps").join("libptx_driver.so");
    user.install(Path::new(TIR), "new");
    user.install(&library, "old");
    user.installed("true").says(2, &["no driver library: cannot run `cargo`", "cargo install"]);
    user.set_cargo("exit 101");
    user.installed("true").says(2, &["cargo could not build it", "cargo install"]);
    let message = serde_json::json!({"filenames": [user.path("libptx_driver.so")]});
    user.set_cargo(&format!("echo '{message}'"));
    user.installed("true").says(2, &["has changed since this `tir` was built", "cargo install"]);

    user.install(&library, "new");
    user.installed("echo ran").says(0, &["ran"]);
}
