//! Cubins on disk.
//!
//! An entry is named by a digest of all that went into it, and ends with a digest of itself. It is
//! written under another name and then renamed, so a reader sees all of it or none, with no lock.

use std::path::PathBuf;
use std::{fs, io};

use ptx_table::Target;

use super::{Artifact, container};
use crate::{Backend, Binary, Compiled, Result, assemble};

/// Goes into every key, so that an entry with other parts is neither read nor overwritten.
const LAYOUT: &str = "key, PTX, cubin, slowdowns, spilled bytes";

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
    pub ptx: String,
    pub cubin: Vec<u8>,
    slowdowns: Vec<String>,
    /// What spill code stores, in all the kernels.
    pub spilled_bytes: u32,
}

impl From<Binary> for Entry {
    fn from(Binary { ptx, cubin, slowdowns, kernels, .. }: Binary) -> Self {
        let spilled_bytes = kernels.iter().map(|kernel| kernel.spill_store_bytes).sum();
        Self { ptx, cubin, slowdowns, spilled_bytes }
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
        let Entry { ptx, cubin, .. } = self.entry(compiled, backend)?;
        Ok(Artifact { compiled: compiled.clone(), ptx, cubin: Some(cubin) })
    }

    pub(crate) fn entry(&self, compiled: &Compiled, backend: Backend) -> Result<Entry> {
        let target = compiled.target();
        let line_info = compiled.line_info;
        match backend {
            Backend::Direct => self.assemble_ptx(&compiled.ptx(), target, line_info),
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => {
                let tool = format!("NVRTC {}", ptx_toolkit::Nvrtc::find()?.version());
                self.get_or_build(&tool, target, line_info, &compiled.cuda(), || {
                    compiled.assemble_quietly(backend).map(Entry::from)
                })
            }
        }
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
        let [own_key, ptx, cubin, slowdowns, spilled_bytes] = container::split(&bytes)?;
        (own_key == key.as_bytes()).then_some(Entry {
            ptx: str::from_utf8(ptx).ok()?.to_owned(),
            cubin: cubin.to_vec(),
            slowdowns: str::from_utf8(slowdowns).ok()?.lines().map(str::to_owned).collect(),
            spilled_bytes: u32::from_le_bytes(spilled_bytes.try_into().ok()?),
        })
    }

    fn write(&self, key: &str, entry: &Entry) -> io::Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let Entry { ptx, cubin, slowdowns, spilled_bytes } = entry;
        let slowdowns = slowdowns.join("\n");
        let spilled_bytes = spilled_bytes.to_le_bytes();
        let parts = [key.as_bytes(), ptx.as_bytes(), cubin, slowdowns.as_bytes(), &spilled_bytes];
        container::store(folder, key, &parts)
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
                Ok(Entry { ptx: String::new(), cubin, slowdowns: Vec::new(), spilled_bytes: 0 })
            };
            cache.get_or_build(tool, target, line_info, source, build).unwrap().cubin[0]
        };
        assert_eq!([keys.map(get), keys.map(get)], [[0, 1, 2, 3, 4]; 2]);
    }
}
