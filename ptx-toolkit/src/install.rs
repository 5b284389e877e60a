//! Installs the pinned tools from NVIDIA's packages on PyPI.
//!
//! pip fills a staging folder, which is renamed into place once its tools are seen to start. So
//! an installation is whole or absent, whenever the process dies.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};

use crate::Error;
use crate::error::{Doing, bullets};
use crate::program::Program;
use crate::search::{in_toolkit, program_name, variable};

/// The version of the tools that [`install`] gets, and that the table is certified against.
pub const PINNED_VERSION: &str = "13.5.37";

const PACKAGES: [&str; 3] = ["nvidia-cuda-nvcc", "nvidia-cuda-nvrtc", "nvidia-cuda-nvdisasm"];
const PROGRAMS: [&str; 2] = ["ptxas", "nvdisasm"];
const STAGING_PREFIX: &str = "staging-";

/// `TIR_CACHE`, or else `tir` in the user's cache folder, if the system has one.
pub fn cache_folder() -> Option<PathBuf> {
    let of_user = || Some(choose_native_strategy().ok()?.cache_dir().join("tir"));
    variable("TIR_CACHE").map(PathBuf::from).or_else(of_user)
}

/// Puts the pinned ptxas, nvdisasm and NVRTC in the [cache](cache_folder), unless they are there,
/// and returns the folder that serves as their `CUDA_PATH`. From then on `find` gives these.
///
/// It needs Python with pip. Any number of threads and processes may call it at once.
pub fn install() -> Result<PathBuf, Error> {
    let no_cache = || Error::Install("this user has no cache folder; set TIR_CACHE".to_owned());
    install_with(&cache_folder().ok_or_else(no_cache)?, download)
}

fn installation(cache: &Path) -> PathBuf {
    cache.join(format!("cuda-{PINNED_VERSION}"))
}

/// The packages unpack into a folder that is laid out as a toolkit is.
fn unpacked(installation: &Path) -> PathBuf {
    installation.join("nvidia").join("cu13")
}

pub(crate) fn toolkit_root(cache: &Path) -> PathBuf {
    unpacked(&installation(cache))
}

fn program(root: &Path, tool: &str) -> Option<PathBuf> {
    in_toolkit(root, &[program_name(tool)])
}

fn install_with(
    cache: &Path,
    fill: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let root = toolkit_root(cache);
    let installed = || PROGRAMS.iter().all(|tool| program(&root, tool).is_some());
    if installed() {
        return Ok(root);
    }
    let writing = || format!("write to the cache, {}", cache.display());
    fs::create_dir_all(cache).doing(writing)?;
    // The system drops the lock with the process, so an interrupted run blocks nobody.
    let lock = File::create(cache.join("install.lock")).doing(writing)?;
    lock.lock().doing(writing)?;
    if installed() {
        return Ok(root);
    }
    for entry in fs::read_dir(cache).doing(writing)?.flatten() {
        let abandoned = entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX);
        if abandoned || entry.path() == installation(cache) {
            // What cannot go now only wastes space, or makes the rename below say why.
            fs::remove_dir_all(entry.path()).ok();
        }
    }
    let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(cache);
    let staging = staging.doing(writing)?;
    let filled = staging.path().join("packages");
    fill(&filled)?;
    fs::rename(filled, installation(cache)).doing(writing)?;
    Ok(root)
}

fn download(folder: &Path) -> Result<(), Error> {
    let mut pip = find_pip()?;
    pip.args(["install", "--quiet", "--no-deps", "--no-user", "--only-binary=:all:"])
        .args(["--no-input", "--disable-pip-version-check", "--target"])
        .arg(folder)
        .args(PACKAGES.map(|package| format!("{package}=={PINNED_VERSION}")))
        .env("PIP_REQUIRE_VIRTUALENV", "false");
    let output = pip.output().doing(|| "run pip".to_owned())?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Install(format!(
            "pip failed ({}):\n{}",
            output.status,
            said.trim_end()
        )));
    }
    for tool in PROGRAMS {
        let file = program(&unpacked(folder), tool).ok_or("it is not in the packages".to_owned());
        file.and_then(|file| Program::open(tool, &file))
            .map_err(|reason| Error::Install(format!("{tool} does not start: {reason}")))?;
    }
    Ok(())
}

fn find_pip() -> Result<Command, Error> {
    const WAYS: [&str; 5] = ["python3 -m pip", "python -m pip", "py -m pip", "pip3", "pip"];
    let command = |way: &str| {
        let mut words = way.split(' ');
        let mut command = Command::new(words.next().unwrap_or(way));
        command.args(words).stdin(Stdio::null());
        command
    };
    let works = |way: &&str| {
        command(way).arg("--version").output().is_ok_and(|output| output.status.success())
    };
    WAYS.into_iter().find(works).map(command).ok_or_else(|| {
        Error::Install(format!("pip is missing. Tried:{}", bullets(&WAYS.map(str::to_owned))))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;

    use super::*;

    fn fake_packages(folder: &Path) -> Result<(), Error> {
        let bin = unpacked(folder).join("bin");
        fs::create_dir_all(&bin).unwrap();
        PROGRAMS.iter().for_each(|tool| fs::write(bin.join(program_name(tool)), "").unwrap());
        Ok(())
    }

    #[test]
    fn racing_callers_download_once() {
        let (cache, downloads) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let install = || {
            let root = install_with(cache.path(), |folder| {
                downloads.fetch_add(1, Ordering::Relaxed);
                thread::yield_now();
                fake_packages(folder)
            });
            assert!(program(&root.unwrap(), "nvdisasm").is_some());
        };
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(install))));
        assert_eq!(downloads.into_inner(), 1);
    }

    #[test]
    fn a_failed_download_installs_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let outcome = install_with(cache.path(), |folder| {
            fake_packages(folder)?;
            Err(Error::Install("the network went away".to_owned()))
        });
        assert!(outcome.unwrap_err().to_string().contains("the network went away"));
        assert!(!installation(cache.path()).exists());
    }

    #[test]
    fn abandoned_and_damaged_installations_are_replaced() {
        let cache = tempfile::tempdir().unwrap();
        let abandoned = cache.path().join(format!("{STAGING_PREFIX}old"));
        fake_packages(&abandoned).unwrap();
        fake_packages(&installation(cache.path())).unwrap();
        fs::remove_file(program(&toolkit_root(cache.path()), "ptxas").unwrap()).unwrap();
        let root = install_with(cache.path(), fake_packages).unwrap();
        assert!(program(&root, "ptxas").is_some());
        assert!(!abandoned.exists());
    }
}
