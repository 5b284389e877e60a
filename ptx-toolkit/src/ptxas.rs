//! From PTX to a cubin.

use std::fs;
use std::path::Path;

use ptx_table::Target;

use crate::error::Doing;
use crate::program::{Program, Run};
use crate::{Error, KernelReport, Log, Release};

/// NVIDIA's assembler, with the options that it will be given.
#[derive(Clone, Debug)]
pub struct Ptxas {
    program: Program,
    options: Vec<String>,
}

/// What ptxas makes of a module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Assembly {
    /// The machine code.
    pub cubin: Vec<u8>,
    /// Warnings, advisories and notes.
    pub log: Log,
    /// What each kernel uses.
    pub kernels: Vec<KernelReport>,
}

impl Ptxas {
    /// Looks in the cache, under `CUDA_PATH` and on `PATH`.
    pub fn find() -> Result<Self, Error> {
        Program::find("ptxas").map(Self::new)
    }

    pub(crate) fn new(program: Program) -> Self {
        Self { program, options: Vec::new() }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.program.path
    }

    /// Its version, as in `13.5.37`.
    pub fn version(&self) -> &str {
        &self.program.version
    }

    /// The release of CUDA that it belongs to.
    pub fn release(&self) -> Release {
        self.program.release
    }

    /// Adds one command-line argument, such as `-O0` or `--maxrregcount=64`.
    #[must_use]
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Carries the module's `.loc` directives into the cubin.
    #[must_use]
    pub fn line_info(self) -> Self {
        self.option("--generate-line-info")
    }

    /// Assembles `ptx`. A module with errors gives [`Error::Refused`].
    pub fn assemble(&self, ptx: &str, target: Target) -> Result<Assembly, Error> {
        const OUTPUT: &str = "output.cubin";
        let Run { folder, log, .. } =
            self.run(ptx, &["-arch", target.name(), "-v", "-o", OUTPUT])?;
        let cubin = fs::read(folder.path().join(OUTPUT)).doing(|| "read the cubin".to_owned())?;
        Ok(Assembly { cubin, kernels: log.kernels(), log })
    }

    /// Runs only the front end, which is far faster and reports every bad statement by line,
    /// up to the first error of syntax. Those are in the log: an `Err` means that ptxas failed.
    pub fn check(&self, ptx: &str, target: Target) -> Result<Log, Error> {
        match self.run(ptx, &["-arch", &virtual_architecture(target)]) {
            Ok(Run { log, .. }) | Err(Error::Refused { log, .. }) => Ok(log),
            Err(error) => Err(error),
        }
    }

    fn run(&self, ptx: &str, arguments: &[&str]) -> Result<Run, Error> {
        let arguments = arguments.iter().copied().chain(self.options.iter().map(String::as_str));
        self.program.run(arguments, "input.ptx", ptx.as_bytes())
    }
}

/// `compute_90a` for `sm_90a`: the tools then stop short of machine code.
pub(crate) fn virtual_architecture(target: Target) -> String {
    target.name().replacen("sm", "compute", 1)
}
