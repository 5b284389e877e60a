//! From CUDA C++ to PTX and a cubin.

#![expect(unsafe_code, reason = "NVRTC is a C library")]

mod library;

use std::ffi::CString;

use library::{Library, Program};
use ptx_table::Target;

use crate::ptxas::virtual_architecture;
use crate::{Error, KernelReport, Log, Release};

const TOOL: &str = "NVRTC";

/// From this release NVRTC has a cache of its own, and a hit in it leaves the log empty.
const FIRST_WITH_CACHE: Release = Release::new(12, 9);

/// NVIDIA's run-time compiler, with the options that it will be given.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    library: &'static Library,
    options: Vec<String>,
}

/// What NVRTC makes of a source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// The PTX from which the cubin was assembled.
    pub ptx: String,
    /// The machine code.
    pub cubin: Vec<u8>,
    /// Warnings, and the notes of the ptxas inside NVRTC.
    pub log: Log,
    /// What each kernel uses.
    pub kernels: Vec<KernelReport>,
}

impl Nvrtc {
    /// Looks in the cache, under `CUDA_PATH`, on `PATH` and in the system's library path.
    ///
    /// A process has one NVRTC, and a copy that the system's loader finds under the unversioned
    /// name wins over all others: [`version`](Self::version) tells which is in use.
    pub fn find() -> Result<Self, Error> {
        let library = Library::get()?;
        let no_cache = (library.release >= FIRST_WITH_CACHE).then(|| "--no-cache".to_owned());
        Ok(Self { library, options: no_cache.into_iter().collect() })
    }

    /// Its major and minor version, as in `13.5`.
    pub fn version(&self) -> String {
        self.release().to_string()
    }

    /// The release of CUDA that it belongs to.
    pub fn release(&self) -> Release {
        self.library.release
    }

    /// Adds one option, such as `--maxrregcount=64`.
    #[must_use]
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Carries source lines, as `#line` gives them, into the PTX and the cubin.
    #[must_use]
    pub fn line_info(self) -> Self {
        self.option("--generate-line-info")
    }

    /// Compiles and assembles `source`. A source with errors gives [`Error::Refused`].
    ///
    /// The assembler runs in this process. To survive its crashes, give the result of
    /// [`compile_to_ptx`](Self::compile_to_ptx) to [`Ptxas`](crate::Ptxas).
    pub fn compile(&self, source: &str, target: Target) -> Result<Compilation, Error> {
        let options = [format!("-arch={target}"), "--ptxas-options=-v".to_owned()];
        let program = self.run(source, &options)?;
        let log = program.log()?;
        Ok(Compilation {
            ptx: program.ptx()?,
            cubin: program.cubin()?,
            kernels: log.kernels(),
            log,
        })
    }

    /// Compiles `source` without assembling it.
    pub fn compile_to_ptx(&self, source: &str, target: Target) -> Result<String, Error> {
        self.run(source, &[format!("-arch={}", virtual_architecture(target))])?.ptx()
    }

    fn run(&self, source: &str, options: &[String]) -> Result<Program, Error> {
        let options = options.iter().chain(&self.options).map(|option| CString::new(&**option));
        let (Ok(source), Ok(options)) =
            (CString::new(source), options.collect::<Result<Vec<_>, _>>())
        else {
            let log = Log::new("the source or an option holds a NUL character".to_owned());
            return Err(Error::Refused { tool: TOOL, log });
        };
        self.library.compile(&source, &options)
    }
}
