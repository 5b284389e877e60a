//! The folder in which programs find `libcuda.so.1`.
//!
//! Each `tir` executable has its own in the cache, so two versions never share a library. Its path
//! is the same on every run, because Triton compiles its launcher again for each new path.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, io};

use super::{cannot, library, ptxas};
use crate::report::Failure;

/// The loader asks for the first name. The linker and cudarc ask for the second.
const LIBRARY_NAMES: [&str; 2] = ["libcuda.so.1", "libcuda.so"];

/// Brings the folder up to date, and returns it. Any number of processes may do so at once.
pub fn prepare() -> Result<PathBuf, Failure> {
    let executable = env::current_exe().map_err(cannot("find", Path::new("tir")))?;
    let cache = ptx_toolkit::cache_folder()
        .ok_or_else(|| Failure::misuse("this user has no cache folder; set TIR_CACHE"))?;
    let folder = path::absolute(&cache).map_err(cannot("find", &cache))?;
    let folder = folder.join("exec").join(name_for(&executable));

    let _lock = lock(&folder).map_err(cannot("write to the cache,", &folder))?;
    let library = library::get(&executable, &folder)?;
    let links = LIBRARY_NAMES.map(|name| (name, &library));
    for (name, target) in links.into_iter().chain([(ptxas::NAME, &executable)]) {
        link(&folder, name, target).map_err(cannot("make the link", &folder.join(name)))?;
    }
    Ok(folder)
}

fn name_for(executable: &Path) -> String {
    let digest = hmac_sha256::Hash::hash(executable.as_os_str().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::create(folder.join("lock"))?;
    file.lock()?;
    Ok(file)
}

/// Replaces the link in one step, since a program that is already running may be about to use it.
fn link(folder: &Path, name: &str, target: &Path) -> io::Result<()> {
    let draft = tempfile::Builder::new().make_in(folder, |path| symlink(target, path))?;
    draft.persist(folder.join(name)).map_err(|failed| failed.error)
}
