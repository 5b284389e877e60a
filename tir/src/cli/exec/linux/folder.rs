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
///
/// A folder that is up to date is not written to, so it may be read-only, as in a container's image.
pub fn prepare() -> Result<PathBuf, Failure> {
    let executable = env::current_exe().map_err(cannot("find", Path::new("tir")))?;
    let cache = ptx_toolkit::cache_folder()
        .ok_or_else(|| Failure::misuse("this user has no cache folder; set TIR_CACHE"))?;
    let folder = path::absolute(&cache).map_err(cannot("find", &cache))?;
    let folder = folder.join("exec").join(name_for(&executable));

    // The loader splits its path at these, and would then quietly take the machine's own driver.
    if folder.as_os_str().as_bytes().iter().any(|byte| b":;".contains(byte)) {
        let why = "its name has a `:` or a `;`";
        return Err(unfit(format!("cannot put `{}` in LD_LIBRARY_PATH: {why}", folder.display())));
    }

    let _lock = lock(&folder).map_err(cannot_write(&folder))?;
    let library = library::get(&executable, &folder)?;
    let links = LIBRARY_NAMES.map(|name| (name, &library));
    for (name, target) in links.into_iter().chain([(ptxas::NAME, &executable)]) {
        link(&folder, name, target).map_err(cannot_write(&folder))?;
    }
    Ok(folder)
}

fn cannot_write(folder: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| unfit(format!("cannot write to the cache, `{}`: {error}", folder.display()))
}

fn unfit(message: String) -> Failure {
    Failure::misuse_with_help(message, "set TIR_CACHE to another folder")
}

fn name_for(executable: &Path) -> String {
    let digest = hmac_sha256::Hash::hash(executable.as_os_str().as_bytes());
    digest[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let path = folder.join("lock");
    // Some network file systems lock only a file that is open for writing.
    let file = File::create(&path).or_else(|error| File::open(&path).map_err(|_| error))?;
    file.lock()?;
    Ok(file)
}

/// Replaces the link in one step, since a program that is already running may be about to use it.
fn link(folder: &Path, name: &str, target: &Path) -> io::Result<()> {
    if fs::read_link(folder.join(name)).is_ok_and(|existing| existing == target) {
        return Ok(());
    }
    let draft = tempfile::Builder::new().make_in(folder, |path| symlink(target, path))?;
    draft.persist(folder.join(name)).map_err(|failed| failed.error)
}
