//! `tir header`.

#![expect(unsafe_code, reason = "it loads a library")]

use std::error::Error;
use std::ffi::{CStr, c_char, c_int};
use std::path::{self, PathBuf};

use libloading::Library;

use crate::report::Failure;
use crate::{console, files};

/// Print the C header of a library that was built with `tir::export!`
///
/// This loads the library and runs its code, which builds its modules to learn their signatures. It
/// needs no GPU.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir header target/release/libready.so -o ready.h")]
pub struct Header {
    /// The shared library
    library: PathBuf,
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Header {
    pub fn run(self) -> Result<(), Failure> {
        let name = self.library.display();
        let unloadable =
            |error: &dyn Error| Failure::misuse(format!("cannot load `{name}`: {error}"));
        // The loader would look for a bare name in the system's folders.
        let path = path::absolute(&self.library).map_err(|error| unloadable(&error))?;
        // SAFETY: running the library's code is what the user asked for.
        let library = unsafe { Library::new(path) };
        let library = library.map_err(|error| unloadable(error.source().unwrap_or(&error)))?;
        type Generate = unsafe extern "C" fn(*mut *const c_char) -> c_int;
        // SAFETY: that is the type which `export!` gives the symbol.
        let generate = unsafe { library.get::<Generate>("tir_export_header") }.map_err(|_| {
            let help = "a `cdylib` has it once it uses `tir::export!`".to_owned();
            Failure::finding(format!("`{name}` has no symbol `tir_export_header`"), Some(help))
        })?;
        let mut text = c"".as_ptr();
        // SAFETY: it points `text` at a string, which lasts until this thread next calls the library.
        let (status, text) = unsafe { (generate(&raw mut text), CStr::from_ptr(text)) };
        if status != 0 {
            return Err(Failure::finding(text.to_string_lossy(), None));
        }
        match &self.output {
            Some(path) => files::write(path, text.to_bytes()),
            None => console::print(text.to_bytes()),
        }
    }
}
