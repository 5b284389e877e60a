//! Finds the driver library that belongs to this `tir`, or builds it.
//!
//! The command depends on `ptx-driver`, so cargo builds the two together. But `cargo install` keeps
//! only executables, so the library is then copied from cargo's folder if that is still there, or
//! else built again from the same source. It is also built here for a `tir` without the feature
//! `gpu`. A library is used only if it has the stamp that this `tir` was compiled with, which is a
//! digest of that source.

use std::ffi::{CStr, c_char};
use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ptx_driver::stamp::{BUILT_IN, PROFILE, SOURCE, STAMP};
use serde_json::Value;

use super::cannot;
use crate::report::Failure;
use crate::{console, files};

const FILE: &str = "libptx_driver.so";

/// The library's path. An installed `tir` keeps it in `folder`, which the caller has locked.
pub fn get(executable: &Path, folder: &Path) -> Result<PathBuf, Failure> {
    let kept = folder.join(FILE);
    let in_checkout = executable.with_file_name("deps").join(FILE);
    let places = [in_checkout, executable.with_file_name(FILE), kept.clone()];
    if let Some(found) = places.into_iter().find(|place| is_ours(place)) {
        return Ok(found);
    }

    // `cargo install --path` leaves it in the checkout, where the next build would replace it.
    let left_behind = Path::new(BUILT_IN).join(FILE);
    if is_ours(&left_behind) {
        return keep(&left_behind, kept);
    }

    // A build that is interrupted goes on from here the next time.
    let scratch = folder.join("build");
    let built = build(&scratch)?;
    if !is_ours(&built) {
        return Err(missing(format!("`{SOURCE}` has changed since this `tir` was built")));
    }
    let kept = keep(&built, kept)?;
    fs::remove_dir_all(&scratch).map_err(cannot("remove", &scratch))?;
    Ok(kept)
}

fn keep(library: &Path, place: PathBuf) -> Result<PathBuf, Failure> {
    files::write(&place, &fs::read(library).map_err(cannot("read", library))?)?;
    Ok(place)
}

#[expect(unsafe_code, reason = "the stamp is read by loading the library")]
fn is_ours(path: &Path) -> bool {
    // SAFETY: no version of the library runs code when it is loaded, and in every version that has
    // this function it returns a C string, which is compared while the library is still loaded.
    unsafe {
        libloading::Library::new(path).is_ok_and(|library| {
            let stamp = library.get::<extern "C" fn() -> *const c_char>(c"ptx_driver_stamp");
            stamp.is_ok_and(|stamp| CStr::from_ptr(stamp()) == STAMP)
        })
    }
}

/// Builds the library with `target` as cargo's folder, and returns its path.
fn build(target: &Path) -> Result<PathBuf, Failure> {
    if !Path::new(SOURCE).is_dir() {
        return Err(missing(format!("its source, `{SOURCE}`, is gone")));
    }
    console::complain("note: building the driver library, which is needed only once\n");
    let mut cargo = Command::new("cargo");
    cargo.args(["build", "--lib", "--profile", PROFILE, "--target-dir"]).arg(target);
    cargo.arg("--message-format=json-render-diagnostics");
    // From the user's folder, cargo would take the settings of the user's project.
    cargo.current_dir(SOURCE).stdin(Stdio::null()).stderr(Stdio::inherit());
    let done = cargo.output().map_err(|error| missing(format!("cannot run `cargo`: {error}")))?;
    let built = serde_json::Deserializer::from_slice(&done.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .filter_map(|message| message["filenames"].as_array().cloned())
        .flatten()
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .find(|file| file.ends_with(FILE));
    built.ok_or_else(|| missing(format!("cargo could not build it ({})", done.status)))
}

fn missing(why: impl Display) -> Failure {
    let help = format!(
        "in a checkout of tir, run `cargo install --force --path tir --features cli`;\n\
         or put the `{FILE}` that was built with this `tir` beside it"
    );
    Failure::misuse_with_help(format!("this `tir` has no driver library: {why}"), &help)
}
