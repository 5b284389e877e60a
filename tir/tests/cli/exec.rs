//! What `tir exec` does for any program. CUDA programs are tested by `cargo xtask python`.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::{Folder, Run};

const TIR: &str = env!("CARGO_BIN_EXE_tir");
const LIBRARY: &str = "libptx_driver.so";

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
    let mut tir = user.start("trap 'exit 9' TERM; echo ready; read line");
    let _input = tir.stdin.take();
    Command::new("sh").args(["-c", &format!("kill -TERM {}", tir.id())]).status().unwrap();
    assert_eq!(tir.wait().unwrap().code(), Some(9));

    // The pipe closes only when the program has gone too.
    let mut tir = user.start("echo ready; sleep 20 >&-; echo survived");
    tir.kill().unwrap();
    tir.wait().unwrap();
    let mut rest = String::new();
    tir.stdout.unwrap().read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "");
}

#[test]
fn what_cannot_be_run_is_misuse() {
    let user = User::new();
    Run::of(&mut user.exec(TIR, &["absent"])).says(2, &["cannot run `absent`: No such file"]);
    Run::of(&mut user.exec(TIR, &["./notes.txt"])).says(2, &["`./notes.txt`: Permission denied"]);
    Run::of(user.shell("true").env("TIR_CACHE", "a:b")).says(2, &["LD_LIBRARY_PATH", "TIR_CACHE"]);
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
fn only_the_library_of_this_build_is_used() {
    let user = User::new();
    // Another process copies it, since a file that this one had open for writing could be busy.
    assert!(Command::new("cp").arg(TIR).arg(user.path("tir")).status().unwrap().success());
    let without_cargo = || {
        let mut command = user.exec(user.path("tir"), &["/bin/echo", "ran"]);
        Run::of(command.env("PATH", user.path("absent")))
    };
    let refusal = ["no driver library: cannot run `cargo`", "cargo install"];
    without_cargo().says(2, &refusal);

    let mut library = fs::read(Path::new(TIR).with_file_name("deps").join(LIBRARY)).unwrap();
    fs::write(user.path(LIBRARY), &library).unwrap();
    without_cargo().says(0, &["ran"]);

    // The same version, built from other source.
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let before_digest = format!("{} {profile} ", env!("CARGO_PKG_VERSION")).into_bytes();
    let start = library.windows(before_digest.len()).position(|bytes| bytes == before_digest);
    library[start.unwrap() + before_digest.len()] ^= 1;
    fs::write(user.path(LIBRARY), &library).unwrap();
    without_cargo().says(2, &refusal);
}
