//! From a compiled module to machine code, by NVIDIA's tools.

use std::sync::OnceLock;

use ptx_toolkit::{KernelReport, Nvdisasm, Ptxas};

use crate::{Backend, Compiled, Result};

/// Finding ptxas runs it, which takes a third as long as assembling a small kernel, so one that was
/// found is kept.
pub(crate) fn ptxas() -> Result<Ptxas> {
    static FOUND: OnceLock<Ptxas> = OnceLock::new();
    match FOUND.get() {
        Some(found) => Ok(found.clone()),
        None => Ok(Ptxas::find().inspect(|found| _ = FOUND.set(found.clone()))?),
    }
}

impl Compiled {
    #[cfg(feature = "nvrtc")]
    fn nvrtc(&self) -> Result<ptx_toolkit::Nvrtc> {
        let nvrtc = ptx_toolkit::Nvrtc::find()?;
        Ok(if self.line_info { nvrtc.line_info() } else { nvrtc })
    }

    /// PTX, from either back end.
    pub fn ptx_from(&self, backend: Backend) -> Result<String> {
        match backend {
            Backend::Direct => Ok(self.ptx()),
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => Ok(self.nvrtc()?.compile_to_ptx(&self.cuda(), self.target())?),
        }
    }

    /// Machine code, from either back end.
    pub fn assemble(&self, backend: Backend) -> Result<Binary> {
        match backend {
            Backend::Direct => {
                let (ptxas, ptx) = (ptxas()?, self.ptx());
                let done = if self.line_info { ptxas.line_info() } else { ptxas }
                    .assemble(&ptx, self.target())?;
                Ok(Binary {
                    ptx,
                    cubin: done.cubin,
                    log: done.log.to_string(),
                    kernels: done.kernels,
                })
            }
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => {
                let done = self.nvrtc()?.compile(&self.cuda(), self.target())?;
                Ok(Binary {
                    ptx: done.ptx,
                    cubin: done.cubin,
                    log: done.log.to_string(),
                    kernels: done.kernels,
                })
            }
        }
    }
}

/// A module as machine code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binary {
    /// The PTX that it was made from.
    pub ptx: String,
    /// The code, ready for the driver.
    pub cubin: Vec<u8>,
    /// What the tools said.
    pub log: String,
    /// Each kernel's registers, shared memory, stack and spills.
    pub kernels: Vec<KernelReport>,
}

impl Binary {
    /// The machine code as text, from nvdisasm.
    pub fn sass(&self) -> Result<String> {
        Ok(Nvdisasm::find()?.disassemble(&self.cubin)?)
    }
}
