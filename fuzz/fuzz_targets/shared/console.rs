//! Stands for the command's standard streams, and drops what is written to them.

use crate::report::Failure;

pub fn print(_: impl AsRef<[u8]>) -> Result<(), Failure> {
    Ok(())
}

pub fn wants_colour() -> bool {
    false
}

pub fn complain(_: &str) {}
