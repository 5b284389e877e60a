//! NVRTC's C interface.
//!
//! cudarc is not used here. It builds only for one chosen version of CUDA, which would clash with
//! the user's own choice, and it then finds no NVRTC of a later major version.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::{fs, mem};

use super::TOOL;
use crate::search::Search;
use crate::{Error, Log, Release};

/// The library's file names: first the one without a version, and then the newest first.
const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc.dll", "nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"]
};

type Handle = *mut c_void;
type Status = c_int;
type Strings = *const *const c_char;

const SUCCESS: Status = 0;
const ERROR_COMPILATION: Status = 6;

/// The pair of functions that fetch one of a program's outputs.
#[derive(Debug)]
struct Output {
    size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
    copy: unsafe extern "C" fn(Handle, *mut u8) -> Status,
}

/// An NVRTC that stays loaded for the life of the process.
#[derive(Debug)]
pub(super) struct Library {
    pub release: Release,
    create: unsafe extern "C" fn(
        *mut Handle,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> Status,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> Status,
    destroy: unsafe extern "C" fn(*mut Handle) -> Status,
    error_name: unsafe extern "C" fn(Status) -> *const c_char,
    log: Output,
    ptx: Output,
    cubin: Output,
}

fn load(file: &OsStr) -> Result<libloading::Library, String> {
    // SAFETY: the file has the name of one of NVRTC's libraries, in a place that the user chose;
    // loading it runs only its own initialisers.
    unsafe { libloading::Library::new(file) }.map_err(|error| {
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    })
}

/// # Safety
///
/// `F` is the type of the function `name`, and the result is called only while `library` is loaded.
unsafe fn function<F: Copy>(library: &libloading::Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    let symbol = unsafe { library.get::<F>(name) };
    symbol.map(|symbol| *symbol).map_err(|_| format!("the library lacks {name}"))
}

impl Library {
    /// The process's one NVRTC.
    pub fn get() -> Result<&'static Self, Error> {
        // Only success is kept, as `install` may yet be called.
        static FOUND: OnceLock<Library> = OnceLock::new();
        match FOUND.get() {
            Some(found) => Ok(found),
            None => Self::find().map(|found| FOUND.get_or_init(|| found)),
        }
    }

    fn find() -> Result<Self, Error> {
        let of_system = |name: &&str| Self::open(name.as_ref()).ok();
        if let Some(library) = of_system(&NAMES[0]) {
            return Ok(library);
        }
        let names = Vec::from_iter(NAMES.iter().map(ToString::to_string));
        match Search::from_environment().find(TOOL, &names, Self::open_in_toolkit) {
            Err(Error::NotFound { tool, mut tried }) => {
                tried.push(format!("the system's library path, for {}", names.join(", ")));
                NAMES.iter().find_map(of_system).ok_or(Error::NotFound { tool, tried })
            }
            outcome => outcome,
        }
    }

    fn open_in_toolkit(path: &Path) -> Result<Self, String> {
        let library = Self::open(path.as_ref())?;
        // NVRTC loads its built-ins by bare name, and not every system looks beside it for them.
        let siblings = path.parent().and_then(|folder| fs::read_dir(folder).ok());
        for sibling in siblings.into_iter().flatten().flatten() {
            if sibling.file_name().to_string_lossy().contains("nvrtc-builtins") {
                mem::forget(load(sibling.path().as_ref()));
            }
        }
        Ok(library)
    }

    fn open(file: &OsStr) -> Result<Self, String> {
        let library = load(file)?;
        // SAFETY: the types are those of `nvrtc.h`, and the library is never unloaded once this
        // succeeds. `nvrtcVersion` is given pointers to live integers.
        let opened = unsafe {
            let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status =
                function(&library, "nvrtcVersion")?;
            let mut major = 0;
            let mut minor = 0;
            if version(&raw mut major, &raw mut minor) != SUCCESS {
                return Err("the library does not give its version".to_owned());
            }
            let output = |name| -> Result<Output, String> {
                let size = function(&library, &format!("{name}Size"))?;
                Ok(Output { size, copy: function(&library, name)? })
            };
            Self {
                release: Release::new(major as u8, minor as u8),
                create: function(&library, "nvrtcCreateProgram")?,
                compile: function(&library, "nvrtcCompileProgram")?,
                destroy: function(&library, "nvrtcDestroyProgram")?,
                error_name: function(&library, "nvrtcGetErrorString")?,
                log: output("nvrtcGetProgramLog")?,
                ptx: output("nvrtcGetPTX")?,
                cubin: output("nvrtcGetCUBIN")?,
            }
        };
        mem::forget(library);
        Ok(opened)
    }

    pub fn compile(&'static self, source: &CStr, options: &[CString]) -> Result<Program, Error> {
        let mut handle = null_mut();
        let name = c"input.cu".as_ptr();
        // SAFETY: both strings end in a NUL, and NVRTC copies them. There are no headers.
        self.check(unsafe {
            (self.create)(&raw mut handle, source.as_ptr(), name, 0, null(), null())
        })?;
        let program = Program { library: self, handle };
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        // SAFETY: the handle is live, and there are this many strings that end in a NUL.
        match unsafe { (self.compile)(handle, options.len() as c_int, options.as_ptr()) } {
            SUCCESS => Ok(program),
            ERROR_COMPILATION => Err(Error::Refused { tool: TOOL, log: program.log()? }),
            status => Err(self.failure(status, program.log()?.as_str())),
        }
    }

    fn check(&self, status: Status) -> Result<(), Error> {
        if status == SUCCESS { Ok(()) } else { Err(self.failure(status, "")) }
    }

    fn failure(&self, status: Status, log: &str) -> Error {
        // SAFETY: for any status, the result is a static string that ends in a NUL.
        let name = unsafe { CStr::from_ptr((self.error_name)(status)) }.to_string_lossy();
        let reason = format!("version {} says {name}\n{log}", self.release);
        Error::Failed { tool: TOOL, reason: reason.trim_end().to_owned() }
    }
}

/// A live NVRTC program.
pub(super) struct Program {
    library: &'static Library,
    handle: Handle,
}

impl Program {
    pub fn log(&self) -> Result<Log, Error> {
        self.text(&self.library.log).map(Log::new)
    }

    pub fn ptx(&self) -> Result<String, Error> {
        self.text(&self.library.ptx)
    }

    pub fn cubin(&self) -> Result<Vec<u8>, Error> {
        self.bytes(&self.library.cubin)
    }

    fn text(&self, output: &Output) -> Result<String, Error> {
        let bytes = self.bytes(output)?;
        let before_nul = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(before_nul).into_owned())
    }

    fn bytes(&self, output: &Output) -> Result<Vec<u8>, Error> {
        let mut size = 0;
        // SAFETY: the handle is live, and the pointer is to a live integer.
        self.library.check(unsafe { (output.size)(self.handle, &raw mut size) })?;
        let mut bytes = vec![0; size];
        // SAFETY: the handle is live, and the buffer has the size that NVRTC asked for.
        self.library.check(unsafe { (output.copy)(self.handle, bytes.as_mut_ptr()) })?;
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.library.destroy)(&raw mut self.handle) };
    }
}
