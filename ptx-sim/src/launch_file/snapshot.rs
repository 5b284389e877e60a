//! Writes a launch as a launch file.
//!
//! Nothing tells a pointer from a number. So no value is changed: each buffer is saved with its
//! address, and a number that only looks like a pointer costs a buffer that is not needed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::schema::VERSION;
use super::{Error, failed};
use crate::{Device, Kernel, LaunchConfig};

/// A launch that has not run yet, with all the memory that it can reach.
pub struct Snapshot {
    kernel: Kernel,
    config: LaunchConfig,
    gpu: Option<ptx_table::Target>,
    parameters: Vec<u8>,
    /// The contents of each buffer, by its address.
    memory: BTreeMap<u64, Vec<u8>>,
}

/// Every aligned word that may be a pointer.
fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

impl Snapshot {
    /// Copies the module's variables, and whatever they or the parameters lead to.
    pub fn take(
        device: &Device,
        kernel: &Kernel,
        config: LaunchConfig,
        parameters: &[u8],
    ) -> Result<Self, Error> {
        let variables = kernel.module.variables().map(|(_, buffer)| buffer.address());
        let mut pending: Vec<u64> = words(parameters).chain(variables).collect();
        let mut memory = BTreeMap::new();
        while let Some(word) = pending.pop() {
            let buffer = device.allocation_near(word);
            let Some(buffer) = buffer.filter(|it| !memory.contains_key(&it.start)) else {
                continue;
            };
            let bytes = device.raw_bytes(buffer.start, (buffer.end - buffer.start) as usize)?;
            pending.extend(words(bytes).filter(|&word| device.allocation_near(word).is_some()));
            memory.insert(buffer.start, bytes.to_vec());
        }
        let gpu = device.options.architecture;
        Ok(Self { kernel: kernel.clone(), config, gpu, parameters: parameters.to_vec(), memory })
    }

    /// Writes it and its module's `ptx` to a new folder in `parent`, and gives the file's path.
    pub fn save(&self, ptx: &str, parent: &Path) -> Result<PathBuf, Error> {
        let name = self.kernel.name().chars().filter(|c| c.is_alphanumeric() || *c == '_');
        let prefix: String = name.take(64).chain(['-']).collect();
        fs::create_dir_all(parent).map_err(failed("write", parent))?;
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(parent);
        let folder = folder.map_err(failed("write", parent))?;
        let write = |name: &str, bytes: &[u8]| {
            let path = folder.path().join(name);
            fs::write(&path, bytes).map_err(failed("write", &path))
        };
        let mut memory = Vec::new();
        for (number, (&address, bytes)) in self.memory.iter().enumerate() {
            let name = format!("buffer{number}");
            let input = format!("{name}.bin");
            write(&input, bytes)?;
            let mut keys =
                json!({"name": name, "address": format!("{address:#x}"), "input": input});
            let mut variables = self.kernel.module.variables();
            if let Some((variable, _)) = variables.find(|(_, it)| it.address() == address) {
                keys["variable"] = variable.into();
            }
            memory.push(keys);
        }
        let params = self.kernel.parameters().iter().map(|parameter| {
            let bytes = &self.parameters[parameter.offset..][..parameter.size];
            let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            json!({"kind": "scalar", "name": parameter.name, "hex": hex})
        });
        let launch = json!({
            "version": VERSION,
            "module": "module.ptx",
            "entry": self.kernel.name(),
            "gpu": self.gpu.map(|gpu| gpu.name()),
            "grid": self.config.grid,
            "block": self.config.block,
            "cluster": self.config.cluster,
            "dynamic_shared_bytes": self.config.dynamic_shared_bytes,
            "params": Vec::from_iter(params),
            "memory": memory,
        });
        write("module.ptx", ptx.as_bytes())?;
        write("launch.json", format!("{launch:#}\n").as_bytes())?;
        Ok(folder.keep().join("launch.json"))
    }
}
