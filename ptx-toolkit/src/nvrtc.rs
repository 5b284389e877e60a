//! From CUDA C++ to PTX and a cubin, through cudarc.
//!
//! cudarc loads NVRTC by its bare name, and panics on a missing library or symbol. So we first
//! load our copy by its full path, which makes the bare name resolve, and probe for every symbol.

#![expect(unsafe_code, reason = "NVRTC is a C library")]

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::OnceLock;
use std::{fs, mem};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;
use libloading::Library;
use ptx_table::Target;

use crate::ptxas::virtual_architecture;
use crate::search::Search;
use crate::{Error, KernelReport, Log};

const TOOL: &str = "NVRTC";

/// Every function that this module reaches.
const SYMBOLS: [&str; 10] = [
    "nvrtcVersion",
    "nvrtcCreateProgram",
    "nvrtcCompileProgram",
    "nvrtcDestroyProgram",
    "nvrtcGetProgramLogSize",
    "nvrtcGetProgramLog",
    "nvrtcGetPTXSize",
    "nvrtcGetPTX",
    "nvrtcGetCUBINSize",
    "nvrtcGetCUBIN",
];

/// NVIDIA's run-time compiler, with the options that it will be given.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    version: (i32, i32),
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
        // Only success is kept, as `install` may yet be called.
        static VERSION: OnceLock<(i32, i32)> = OnceLock::new();
        let version = match VERSION.get() {
            Some(&version) => version,
            None => load().map(|version| *VERSION.get_or_init(|| version))?,
        };
        Ok(Self { version, options: Vec::new() })
    }

    /// Its major and minor version, as in `13.5`.
    pub fn version(&self) -> String {
        format!("{}.{}", self.version.0, self.version.1)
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
        let options: Vec<&str> = options.iter().chain(&self.options).map(String::as_str).collect();
        let source = CString::new(source).ok();
        let Some(source) = source.filter(|_| !options.concat().contains('\0')) else {
            let log = Log::new("the source or an option holds a NUL character".to_owned());
            return Err(Error::Refused { tool: TOOL, log });
        };
        let handle = result::create_program(&source, Some(c"input.cu")).map_err(failed)?;
        let program = Program { handle, _source: source };
        // SAFETY: the handle is live, and no option holds a NUL.
        let outcome = unsafe { result::compile_program(program.handle, &options) };
        match outcome.map_err(|error| error.0) {
            Ok(()) => Ok(program),
            Err(sys::nvrtcResult::NVRTC_ERROR_COMPILATION) => {
                Err(Error::Refused { tool: TOOL, log: program.log()? })
            }
            Err(code) => {
                let reason =
                    format!("version {} says {code:?}\n{}", self.version(), program.log()?);
                Err(Error::Failed { tool: TOOL, reason })
            }
        }
    }
}

fn load() -> Result<(i32, i32), Error> {
    let names = cudarc::get_lib_name_candidates("nvrtc");
    let search = Search::from_environment().find(TOOL, &names, preload);
    // SAFETY: loading NVRTC runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        let mut tried = match search {
            Err(Error::NotFound { tried, .. }) => tried,
            Ok(_) | Err(_) => Vec::new(),
        };
        tried.push(format!("the system's library path, for {}", names.join(", ")));
        return Err(Error::NotFound { tool: TOOL, tried });
    }
    // SAFETY: the library is present, so cudarc does not panic.
    let library = unsafe { sys::culib() };
    probe(library).map_err(|reason| Error::Failed { tool: TOOL, reason })?;
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the symbol exists, and both pointers are to live integers.
    unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) }.result().map_err(failed)?;
    Ok((major, minor))
}

/// Loads the library at `path` for the life of the process.
fn preload(path: &Path) -> Result<(), String> {
    let open = |path: &Path| {
        // SAFETY: the file has the name of one of NVRTC's libraries, in a toolkit that the user
        // chose; loading it runs only its own initialisers.
        unsafe { Library::new(path) }.map_err(|error| match std::error::Error::source(&error) {
            Some(cause) => cause.to_string(),
            None => error.to_string(),
        })
    };
    let library = open(path)?;
    probe(&library)?;
    mem::forget(library);
    // NVRTC loads its built-ins by bare name too, and not every system looks beside it for them.
    let siblings = path.parent().and_then(|folder| fs::read_dir(folder).ok());
    for sibling in siblings.into_iter().flatten().flatten() {
        if sibling.file_name().to_string_lossy().contains("nvrtc-builtins") {
            mem::forget(open(&sibling.path()));
        }
    }
    Ok(())
}

fn probe(library: &Library) -> Result<(), String> {
    // SAFETY: the symbol is only looked up, never called.
    let lacks = |name: &&str| unsafe { library.get::<unsafe extern "C" fn()>(*name) }.is_err();
    SYMBOLS.into_iter().find(lacks).map_or(Ok(()), |name| Err(format!("the library lacks {name}")))
}

/// A live NVRTC program.
struct Program {
    handle: sys::nvrtcProgram,
    /// cudarc asks that the source outlive the program.
    _source: CString,
}

impl Program {
    fn log(&self) -> Result<Log, Error> {
        // SAFETY: the handle is live.
        Ok(Log::new(text(&unsafe { result::get_program_log(self.handle) }.map_err(failed)?)))
    }

    fn ptx(&self) -> Result<String, Error> {
        // SAFETY: the handle is live.
        Ok(text(&unsafe { result::get_ptx(self.handle) }.map_err(failed)?))
    }

    fn cubin(&self) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: the handle is live, and the pointer is to a live integer.
        unsafe { sys::nvrtcGetCUBINSize(self.handle, &raw mut size) }.result().map_err(failed)?;
        let mut cubin = vec![0_u8; size];
        // SAFETY: the handle is live, and the buffer has the size that NVRTC asked for.
        unsafe { sys::nvrtcGetCUBIN(self.handle, cubin.as_mut_ptr().cast()) }
            .result()
            .map_err(failed)?;
        Ok(cubin)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { result::destroy_program(self.handle) }.ok();
    }
}

fn text(characters: &[c_char]) -> String {
    let bytes = characters.iter().map(|character| character.to_ne_bytes()[0]);
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}

fn failed(error: NvrtcError) -> Error {
    Error::Failed { tool: TOOL, reason: format!("{:?}", error.0) }
}
