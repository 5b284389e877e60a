//! Reading input and writing output.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use ptx_read::limits::TEXT_BYTES;

use crate::report::Failure;

/// The path that stands for a standard stream.
pub const STANDARD: &str = "-";

/// How messages name an input.
pub fn name(path: &Path) -> Cow<'_, str> {
    if path == Path::new(STANDARD) { "<stdin>".into() } else { path.to_string_lossy() }
}

/// Reads a text file, in any encoding that [`ptx_read::decode`] knows.
pub fn read_text(path: &Path) -> Result<String, Failure> {
    try_read_text(path)?.map_err(|why| Failure::in_file(&name(path), why))
}

/// The same, where the inner error says why the file's bytes are not text that can be used.
pub fn try_read_text(path: &Path) -> Result<Result<String, String>, Failure> {
    let bytes = read_within_limit(path)
        .map_err(|error| Failure::misuse(format!("cannot read `{}`: {error}", name(path))))?;
    let Some(bytes) = bytes else {
        return Ok(Err(format!("the file is past the limit of {TEXT_BYTES} bytes")));
    };
    Ok(match ptx_read::decode(&bytes) {
        Ok(text) if text.contains('\n') => Ok(text.into_owned()),
        // Not every parser takes a carriage return alone as the end of a line.
        Ok(text) => Ok(text.replace('\r', "\n")),
        Err(error) => Err(error.to_string()),
    })
}

fn read_within_limit(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let limit = TEXT_BYTES as u64;
    let mut bytes = Vec::new();
    if path == Path::new(STANDARD) {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        match file.metadata()?.len() {
            length if length > limit => return Ok(None),
            length => bytes.reserve(length as usize),
        }
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    Ok((bytes.len() <= TEXT_BYTES).then_some(bytes))
}

/// Writes a file whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    replace(path, bytes)
        .map_err(|error| Failure::misuse(format!("cannot write `{}`: {error}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A device or a pipe must be written to, not replaced.
    if fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // Unlike `tempfile_in`, this gives the permissions of an ordinary new file.
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    draft.write_all(bytes)?;
    draft.persist(&path).map(drop).map_err(|failed| failed.error)
}
