//! Runs the program with its environment pointed at the simulator.

mod child;
mod folder;
mod library;
pub mod ptxas;

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use ptx_sim::exec::Settings;
use tempfile::NamedTempFile;

use super::Exec;
use crate::report::Failure;

pub fn run(exec: Exec) -> Result<ExitCode, Failure> {
    let Exec { gpus, checking, profile, save_faults, command } = exec;
    // This may take minutes. It comes first, so that an interrupt leaves no temporary file behind.
    let folder = folder::prepare()?;
    // Every process that loads the library adds a line to this for each of its faults.
    let fault_log = NamedTempFile::new().map_err(cannot("write to", &env::temp_dir()))?;
    let settings = Settings {
        gpus,
        strict: checking.strict,
        seed: checking.seed,
        checks: !checking.no_checks,
        step_limit: checking.step_limit,
        profile,
        save_faults: save_faults.as_deref().map(make_folder).transpose()?,
        fault_log: Some(fault_log.path().to_owned()),
    };

    let (program, arguments) = command.split_first().expect("clap requires a command");
    let mut command = Command::new(program);
    command.args(arguments);
    settings.apply(&mut command);
    point_at(&folder, &mut command);
    let status = child::run(&mut command).map_err(cannot("run", Path::new(program)))?;

    let faults = fs::read_to_string(&fault_log).map_err(cannot("read", fault_log.path()));
    // `pass_on` may end the process, which would leave the file behind.
    drop(fault_log);
    if !status.success() {
        return Ok(child::pass_on(status));
    }
    let faults = faults?;
    let mut kinds = Vec::from_iter(faults.lines());
    if kinds.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    kinds.sort_unstable();
    kinds.dedup();
    let message = format!("the program exited with 0, but had a fault ({})", kinds.join(", "));
    Err(Failure::finding(message, None))
}

/// The folder's path is absolute, since the program may change its own folder.
fn make_folder(folder: &Path) -> Result<PathBuf, Failure> {
    let made = fs::create_dir_all(folder).and_then(|()| path::absolute(folder));
    made.map_err(cannot("make the folder", folder))
}

/// Makes the loader, the linker and Triton look in `folder`.
fn point_at(folder: &Path, command: &mut Command) {
    command.env("LD_LIBRARY_PATH", search_path(folder, "LD_LIBRARY_PATH"));
    // For a command that builds its program with `-lcuda` before it runs it.
    command.env("LIBRARY_PATH", search_path(folder, "LIBRARY_PATH"));
    command.env("TRITON_LIBCUDA_PATH", folder);
    ptxas::give_to_triton(folder, command);
}

/// The list of folders in `variable`, with `first` before them.
fn search_path(first: &Path, variable: &str) -> OsString {
    let mut folders = OsString::from(first);
    // An empty entry would stand for the current folder.
    if let Some(before) = env::var_os(variable).filter(|list| !list.is_empty()) {
        folders.push(":");
        folders.push(before);
    }
    folders
}

fn cannot(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| Failure::misuse(format!("cannot {action} `{}`: {error}", path.display()))
}
