//! From a compiled module to machine code, by NVIDIA's tools.

use std::sync::OnceLock;

use ptx_table::{Target, Version};
use ptx_toolkit::{KernelReport, Log, Nvdisasm, Ptxas, Release};

use crate::{Backend, Compiled, Error, Finding, FindingKind, Result};

/// Finding ptxas runs it, which takes a third as long as assembling a small kernel, so one that was
/// found is kept.
pub(crate) fn ptxas() -> Result<Ptxas> {
    static FOUND: OnceLock<Ptxas> = OnceLock::new();
    match FOUND.get() {
        Some(found) => Ok(found.clone()),
        None => Ok(Ptxas::find().inspect(|found| _ = FOUND.set(found.clone()))?),
    }
}

/// The version that PTX text declares.
pub(crate) fn declared_version(ptx: &str) -> Option<Version> {
    ptx.lines().find_map(|line| {
        line.trim_start().strip_prefix(".version")?.split_whitespace().next()?.parse().ok()
    })
}

/// A tool's error. If the tool is too old for the module's PTX, it names the toolkit that would do.
fn refusal(error: ptx_toolkit::Error, tool: Release, needed: Option<Version>) -> Error {
    let finding = Finding::new(FindingKind::Tool, None, error);
    let latest = tool.latest_ptx();
    let Some(needed) = needed.filter(|&needed| needed > latest) else { return finding.into() };
    let help = format!(
        "the module needs PTX {needed}, and the tools of CUDA {tool} know only up to PTX {latest}; \
         the toolkit of CUDA {} or later would do",
        Release::first_to_read(needed)
    );
    finding.help(help).into()
}

/// Warns of each of a binary's [slowdowns](Binary::slowdowns).
pub(crate) fn warn_of(slowdowns: &[String]) {
    for message in slowdowns {
        crate::warning::warn(Finding::new(FindingKind::Tool, None, message));
    }
}

fn slowdowns(tool: &str, release: Release, log: &Log) -> Vec<String> {
    let sentence = |message| format!("{tool} {release} made the code slower: {message}");
    log.slowdowns().map(|diagnostic| sentence(diagnostic.message)).collect()
}

/// Runs ptxas, and issues no warning.
pub(crate) fn run_ptxas(ptx: String, target: Target, line_info: bool) -> Result<Binary> {
    let ptxas = if line_info { ptxas()?.line_info() } else { ptxas()? };
    let done = ptxas
        .assemble(&ptx, target)
        .map_err(|error| refusal(error, ptxas.release(), declared_version(&ptx)))?;
    Ok(Binary {
        ptx,
        cubin: done.cubin,
        log: done.log.to_string(),
        kernels: done.kernels,
        slowdowns: slowdowns("ptxas", ptxas.release(), &done.log),
    })
}

impl Compiled {
    #[cfg(feature = "nvrtc")]
    fn with_nvrtc<T>(
        &self,
        run: impl FnOnce(&ptx_toolkit::Nvrtc, &str) -> Result<T, ptx_toolkit::Error>,
    ) -> Result<T> {
        let nvrtc = ptx_toolkit::Nvrtc::find()?;
        let nvrtc = if self.line_info { nvrtc.line_info() } else { nvrtc };
        run(&nvrtc, &self.cuda())
            .map_err(|error| refusal(error, nvrtc.release(), Some(self.version())))
    }

    /// PTX, from either back end.
    pub fn ptx_from(&self, backend: Backend) -> Result<String> {
        match backend {
            Backend::Direct => Ok(self.ptx()),
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => {
                self.with_nvrtc(|nvrtc, source| nvrtc.compile_to_ptx(source, self.target()))
            }
        }
    }

    /// Machine code, from either back end. Where the assembler makes the code slower than it was
    /// written, as by serialising `wgmma`, there is a [warning](crate::take_warnings).
    pub fn assemble(&self, backend: Backend) -> Result<Binary> {
        self.assemble_quietly(backend).inspect(|binary| warn_of(&binary.slowdowns))
    }

    pub(crate) fn assemble_quietly(&self, backend: Backend) -> Result<Binary> {
        match backend {
            Backend::Direct => run_ptxas(self.ptx(), self.target(), self.line_info),
            #[cfg(feature = "nvrtc")]
            Backend::Nvrtc => self.with_nvrtc(|nvrtc, source| {
                let done = nvrtc.compile(source, self.target())?;
                Ok(Binary {
                    ptx: done.ptx,
                    cubin: done.cubin,
                    log: done.log.to_string(),
                    kernels: done.kernels,
                    slowdowns: slowdowns("NVRTC", nvrtc.release(), &done.log),
                })
            }),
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
    /// A sentence of one line for each way in which the assembler made the code slower.
    pub(crate) slowdowns: Vec<String>,
}

impl Binary {
    /// The machine code as text, from nvdisasm.
    pub fn sass(&self) -> Result<String> {
        Ok(Nvdisasm::find()?.disassemble(&self.cubin)?)
    }
}
