//! Installs the pinned tools from NVIDIA's packages on PyPI.
//!
//! pip fills a staging folder, which is renamed into place once its tools are seen to start. So
//! an installation is whole or absent, whenever the process dies.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};

use crate::error::{Doing, bullets};
use crate::program::Program;
use crate::search::{in_toolkit, program_name, variable};
use crate::{Error, Ptxas};

/// The version of the tools that [`install`] gets, and that the table is certified against.
pub const PINNED_VERSION: &str = "13.5.37";

const STAGING_PREFIX: &str = "staging-";

/// Packages of one version that are installed together.
struct Bundle<'a> {
    /// Starts the name of its folder in the cache.
    name: &'a str,
    version: &'a str,
    packages: &'a [&'a str],
    /// The packages unpack into this folder under `nvidia`, which is laid out as a toolkit is.
    root: &'a str,
    programs: &'a [&'static str],
}

const PINNED: Bundle = Bundle {
    name: "cuda",
    version: PINNED_VERSION,
    packages: &["nvidia-cuda-nvcc", "nvidia-cuda-nvrtc", "nvidia-cuda-nvdisasm"],
    root: "cu13",
    programs: &["ptxas", "nvdisasm"],
};

impl Bundle<'_> {
    fn installation(&self, cache: &Path) -> PathBuf {
        cache.join(format!("{}-{}", self.name, self.version))
    }

    fn unpacked(&self, installation: &Path) -> PathBuf {
        installation.join("nvidia").join(self.root)
    }
}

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
    install_bundle(&PINNED)
}

/// Puts one version of ptxas in the [cache](cache_folder), unless it is there, and returns it. The
/// version is given in full, as in `12.8.93`. [`Ptxas::find`] is not affected, so this is how to
/// try code with another toolkit. It needs what [`install`] needs.
pub fn install_ptxas(version: &str) -> Result<Ptxas, Error> {
    let numbers = version.split('.').map(str::parse).collect::<Result<Vec<u16>, _>>();
    let (package, root) = match numbers.as_deref() {
        Ok([12, _, _]) => ("nvidia-cuda-nvcc-cu12", "cuda_nvcc"),
        Ok([13, _, _]) => (PINNED.packages[0], PINNED.root),
        Ok(_) | Err(_) => {
            let reason = format!("`{version}` is not a version of CUDA 12 or 13, such as 12.8.93");
            return Err(Error::Install(reason));
        }
    };
    let bundle =
        Bundle { name: "ptxas", version, packages: &[package], root, programs: &["ptxas"] };
    start(&install_bundle(&bundle)?, "ptxas").map(Ptxas::new)
}

fn install_bundle(bundle: &Bundle) -> Result<PathBuf, Error> {
    let no_cache = || Error::Install("this user has no cache folder; set TIR_CACHE".to_owned());
    install_with(bundle, &cache_folder().ok_or_else(no_cache)?, |folder| download(bundle, folder))
}

pub(crate) fn toolkit_root(cache: &Path) -> PathBuf {
    PINNED.unpacked(&PINNED.installation(cache))
}

fn program(root: &Path, tool: &str) -> Option<PathBuf> {
    in_toolkit(root, &[program_name(tool)])
}

fn install_with(
    bundle: &Bundle,
    cache: &Path,
    fill: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let installation = bundle.installation(cache);
    let root = bundle.unpacked(&installation);
    let installed = || bundle.programs.iter().all(|tool| program(&root, tool).is_some());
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
        if abandoned || entry.path() == installation {
            // What cannot go now only wastes space, or makes the rename below say why.
            fs::remove_dir_all(entry.path()).ok();
        }
    }
    let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(cache);
    let staging = staging.doing(writing)?;
    let filled = staging.path().join("packages");
    fill(&filled)?;
    fs::rename(filled, installation).doing(writing)?;
    Ok(root)
}

fn download(bundle: &Bundle, folder: &Path) -> Result<(), Error> {
    let mut pip = find_pip()?;
    pip.args(["install", "--quiet", "--no-deps", "--no-user", "--only-binary=:all:"])
        .args(["--no-input", "--disable-pip-version-check", "--target"])
        .arg(folder)
        .args(bundle.packages.iter().map(|package| format!("{package}=={}", bundle.version)))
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
    bundle.programs.iter().try_for_each(|tool| start(&bundle.unpacked(folder), tool).map(drop))
}

fn start(root: &Path, tool: &'static str) -> Result<Program, Error> {
    let file = program(root, tool).ok_or("it is not in the packages".to_owned());
    file.and_then(|file| Program::open(tool, &file))
        .map_err(|reason| Error::Install(format!("{tool} does not start: {reason}")))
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
        let bin = PINNED.unpacked(folder).join("bin");
        fs::create_dir_all(&bin).unwrap();
        PINNED
            .programs
            .iter()
            .for_each(|tool| fs::write(bin.join(program_name(tool)), "").unwrap());
        Ok(())
    }

    #[test]
    fn racing_callers_download_once() {
        let cache = tempfile::tempdir().unwrap();
        let downloads = AtomicUsize::new(0);
        let install = || {
            let root = install_with(&PINNED, cache.path(), |folder| {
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
        let outcome = install_with(&PINNED, cache.path(), |folder| {
            fake_packages(folder)?;
            Err(Error::Install("the network went away".to_owned()))
        });
        assert!(outcome.unwrap_err().to_string().contains("the network went away"));
        assert!(!PINNED.installation(cache.path()).exists());
    }

    #[test]
    fn abandoned_and_damaged_installations_are_replaced() {
        let cache = tempfile::tempdir().unwrap();
        let abandoned = cache.path().join(format!("{STAGING_PREFIX}old"));
        fake_packages(&abandoned).unwrap();
        fake_packages(&PINNED.installation(cache.path())).unwrap();
        fs::remove_file(program(&toolkit_root(cache.path()), "ptxas").unwrap()).unwrap();
        let root = install_with(&PINNED, cache.path(), fake_packages).unwrap();
        assert!(program(&root, "ptxas").is_some());
        assert!(!abandoned.exists());
    }
}
