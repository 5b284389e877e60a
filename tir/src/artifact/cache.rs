//! Cubins on disk.
//!
//! An entry is named by a digest of all that went into it, and ends with a digest of itself. It is
//! written under another name and then renamed, so a reader sees all of it or none, with no lock.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ptx_table::Target;

use super::{Artifact, container};
use crate::{Backend, Compiled, Result};

/// A folder of cubins, found by source, options and tool version.
///
/// Any number of processes may share one. A damaged entry is built again, and a folder that cannot
/// be written only costs time.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

/// PTX and its cubin.
type Code = (String, Vec<u8>);

impl Cache {
    /// `cubins` under `TIR_CACHE`, or else under `tir` in the user's cache folder. Devices use it.
    pub fn of_user() -> Self {
        Self { folder: ptx_toolkit::cache_folder().map(|folder| folder.join("cubins")) }
    }

    /// In this folder, which is made when it is first written.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }

    /// The module with its cubin, from the cache if it is there.
    pub fn assemble(&self, compiled: &Compiled, backend: Backend) -> Result<Artifact> {
        let (target, line_info) = (compiled.target(), compiled.line_info);
        let (ptx, cubin) = match backend {
            Backend::Direct => self.assemble_ptx(&compiled.ptx(), target, line_info)?,
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => {
                let tool = format!("NVRTC {}", ptx_toolkit::Nvrtc::find()?.version());
                self.get_or_build(&tool, target, line_info, &compiled.cuda(), || {
                    compiled.assemble(backend).map(|binary| (binary.ptx, binary.cubin))
                })?
            }
        };
        Ok(Artifact { compiled: compiled.clone(), ptx, cubin: Some(cubin) })
    }

    pub(crate) fn assemble_ptx(&self, ptx: &str, target: Target, line_info: bool) -> Result<Code> {
        let ptxas = crate::assemble::ptxas()?;
        self.get_or_build(&format!("ptxas {}", ptxas.version()), target, line_info, ptx, || {
            let ptxas = if line_info { ptxas.line_info() } else { ptxas };
            Ok((ptx.to_owned(), ptxas.assemble(ptx, target)?.cubin))
        })
    }

    fn get_or_build(
        &self,
        tool: &str,
        target: Target,
        line_info: bool,
        source: &str,
        build: impl FnOnce() -> Result<Code>,
    ) -> Result<Code> {
        let Some(folder) = &self.folder else { return build() };
        let options = if line_info { "line information" } else { "" };
        let key = container::digest(&[tool, target.name(), options, source].map(str::as_bytes));
        if let Some(code) = read(folder, &key) {
            return Ok(code);
        }
        let code = build()?;
        write(folder, &key, &code).ok();
        Ok(code)
    }
}

fn read(folder: &Path, key: &str) -> Option<Code> {
    let bytes = fs::read(folder.join(key)).ok()?;
    let [own_key, ptx, cubin] = container::split(&bytes)?;
    let ptx = str::from_utf8(ptx).ok().filter(|_| own_key == key.as_bytes())?;
    Some((ptx.to_owned(), cubin.to_vec()))
}

fn write(folder: &Path, key: &str, (ptx, cubin): &Code) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&container::join(&[key.as_bytes(), ptx.as_bytes(), cubin]))?;
    file.persist(folder.join(key))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_the_key_tells_entries_apart() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, builds) = (Cache::at(folder.path()), std::cell::Cell::new(0_u8));
        let keys = [
            ("ptxas 13.5", Target::Sm80, false, "one"),
            ("ptxas 13.6", Target::Sm80, false, "one"),
            ("ptxas 13.5", Target::Sm90, false, "one"),
            ("ptxas 13.5", Target::Sm80, true, "one"),
            ("ptxas 13.5", Target::Sm80, false, "two"),
        ];
        let get = |(tool, target, line_info, source)| {
            let build = || Ok((String::new(), vec![builds.replace(builds.get() + 1)]));
            cache.get_or_build(tool, target, line_info, source, build).unwrap().1[0]
        };
        assert_eq!([keys.map(get), keys.map(get)], [[0, 1, 2, 3, 4]; 2]);
    }
}
