//! From a cubin to SASS.

use std::path::Path;

use crate::Error;
use crate::program::Program;

/// NVIDIA's disassembler.
#[derive(Clone, Debug)]
pub struct Nvdisasm(Program);

impl Nvdisasm {
    /// Looks in the cache, under `CUDA_PATH` and on `PATH`.
    pub fn find() -> Result<Self, Error> {
        Program::find("nvdisasm").map(Self)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Its version, as in `13.5.37`.
    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// The SASS of every function in `cubin`, with source lines where the cubin has them.
    pub fn disassemble(&self, cubin: &[u8]) -> Result<String, Error> {
        let run = self.0.run(["--print-code", "--print-line-info"], "input.cubin", cubin)?;
        Ok(String::from_utf8_lossy(&run.stdout).into_owned())
    }
}
