//! Cubins on disk.
//!
//! An entry is named by a digest of all that went into it, and ends with a digest of itself. It is
//! written under another name and then renamed, so a reader sees all of it or none, with no lock.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use ptx_table::Target;

use super::{Artifact, container};
use crate::{Backend, Binary, Compiled, Result, assemble};

/// Goes into every key, so that an entry with other parts is neither read nor overwritten.
const LAYOUT: &str = "key, PTX, cubin, slowdowns";

/// A folder of cubins, found by source, options and tool version.
///
/// Any number of processes may share one. A damaged entry is built again, and a folder that cannot
/// be written only costs time.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: Option<PathBuf>,
}

/// What is kept of a [`Binary`].
pub(crate) struct Entry {
    ptx: String,
    pub cubin: Vec<u8>,
    slowdowns: Vec<String>,
}

impl From<Binary> for Entry {
    fn from(Binary { ptx, cubin, slowdowns, .. }: Binary) -> Self {
        Self { ptx, cubin, slowdowns }
    }
}

impl Cache {
    /// `cubins` under `TIR_CACHE`, or else under `tir` in the user's cache folder. Devices use it.
    pub fn of_user() -> Self {
        Self { folder: ptx_toolkit::cache_folder().map(|folder| folder.join("cubins")) }
    }

    /// In this folder, which is made when it is first written.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()) }
    }

    /// The module with its cubin, from the cache if it is there. Either way it gives the warnings
    /// that [`Compiled::assemble`] gives.
    pub fn assemble(&self, compiled: &Compiled, backend: Backend) -> Result<Artifact> {
        let target = compiled.target();
        let line_info = compiled.line_info;
        let Entry { ptx, cubin, .. } = match backend {
            Backend::Direct => self.assemble_ptx(&compiled.ptx(), target, line_info)?,
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => {
                let tool = format!("NVRTC {}", ptx_toolkit::Nvrtc::find()?.version());
                self.get_or_build(&tool, target, line_info, &compiled.cuda(), || {
                    compiled.assemble_quietly(backend).map(Entry::from)
                })?
            }
        };
        Ok(Artifact { compiled: compiled.clone(), ptx, cubin: Some(cubin) })
    }

    pub(crate) fn assemble_ptx(&self, ptx: &str, target: Target, line_info: bool) -> Result<Entry> {
        let tool = format!("ptxas {}", assemble::ptxas()?.version());
        self.get_or_build(&tool, target, line_info, ptx, || {
            assemble::run_ptxas(ptx.to_owned(), target, line_info).map(Entry::from)
        })
    }

    fn get_or_build(
        &self,
        tool: &str,
        target: Target,
        line_info: bool,
        source: &str,
        build: impl FnOnce() -> Result<Entry>,
    ) -> Result<Entry> {
        let options = if line_info { "line information" } else { "" };
        let key =
            container::digest(&[LAYOUT, tool, target.name(), options, source].map(str::as_bytes));
        let entry = match self.read(&key) {
            Some(entry) => entry,
            None => build().inspect(|entry| _ = self.write(&key, entry))?,
        };
        assemble::warn_of(&entry.slowdowns);
        Ok(entry)
    }

    fn read(&self, key: &str) -> Option<Entry> {
        let bytes = fs::read(self.folder.as_ref()?.join(key)).ok()?;
        let [own_key, ptx, cubin, slowdowns] = container::split(&bytes)?;
        (own_key == key.as_bytes()).then_some(Entry {
            ptx: str::from_utf8(ptx).ok()?.to_owned(),
            cubin: cubin.to_vec(),
            slowdowns: str::from_utf8(slowdowns).ok()?.lines().map(str::to_owned).collect(),
        })
    }

    fn write(&self, key: &str, Entry { ptx, cubin, slowdowns }: &Entry) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let slowdowns = slowdowns.join("\n");
        file.write_all(&container::join(&[
            key.as_bytes(),
            ptx.as_bytes(),
            cubin,
            slowdowns.as_bytes(),
        ]))?;
        file.persist(folder.join(key))?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_the_key_tells_entries_apart() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path());
        let builds = std::cell::Cell::new(0_u8);
        let keys = [
            ("ptxas 13.5", Target::Sm80, false, "one"),
            ("ptxas 13.6", Target::Sm80, false, "one"),
            ("ptxas 13.5", Target::Sm90, false, "one"),
            ("ptxas 13.5", Target::Sm80, true, "one"),
            ("ptxas 13.5", Target::Sm80, false, "two"),
        ];
        let get = |(tool, target, line_info, source)| {
            let build = || {
                let cubin = vec![builds.replace(builds.get() + 1)];
                Ok(Entry { ptx: String::new(), cubin, slowdowns: Vec::new() })
            };
            cache.get_or_build(tool, target, line_info, source, build).unwrap().cubin[0]
        };
        assert_eq!([keys.map(get), keys.map(get)], [[0, 1, 2, 3, 4]; 2]);
    }
}
