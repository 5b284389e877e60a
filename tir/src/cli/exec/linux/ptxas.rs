//! Stands in for ptxas under Triton, and gives back the PTX unchanged.
//!
//! A cubin of Triton's keeps its PTX, but not the `.loc` directives that name Python lines. With
//! this in place of ptxas, the driver is handed the PTX itself. It is `tir`, run through a link.
//!
//! Triton's cache is keyed by all that `ptxas --version` prints. Ours is like no real ptxas's, so
//! what we give back is never taken for a cubin, and no cached cubin is used in its place.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::cannot;
use crate::console;
use crate::report::Failure;

/// The name of the link.
pub(super) const NAME: &str = "ptxas";

pub(super) fn give_to_triton(folder: &Path, command: &mut Command) {
    command.env("TRITON_PTXAS_PATH", folder.join(NAME));
    command.env("TRITON_PTXAS_BLACKWELL_PATH", folder.join(NAME));
    // This would replace our version in the cache's key.
    command.env_remove("TRITON_MOCK_PTX_VERSION");
}

/// Whether this process was started through the link.
pub fn is_called() -> bool {
    env::args_os().next().is_some_and(|program| Path::new(&program).ends_with(NAME))
}

pub fn run() -> Result<(), Failure> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--version") {
        // Triton reads the release, to choose a version of PTX.
        let (release, _) = ptx_toolkit::PINNED_VERSION.rsplit_once('.').unwrap_or_default();
        return console::print(format!(
            "The pass-through of `tir exec`, which writes PTX and no cubin, for release {release}\n"
        ));
    }
    // Triton's options vary, but its command always ends in this way.
    match &arguments[..] {
        [.., input, flag, output] if flag == "-o" => {
            fs::copy(input, output).map(drop).map_err(cannot("copy", Path::new(input)))
        }
        _ => Err(Failure::misuse(
            "this stands in for ptxas under `tir exec`, and takes `[OPTIONS] INPUT -o OUTPUT`",
        )),
    }
}
