//! Why a module was not loaded, or a kernel did not run to its end.

use std::fmt;

use crate::Fault;

/// Why an operation on a [`Device`](crate::Device) failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The text is not valid PTX.
    Ptx(ptx_read::Errors),
    /// The kernel, or a function that it may call, uses something that has no model.
    Unmodelled {
        /// The line of the PTX text.
        line: u32,
        /// The instruction, modifier or operand.
        what: String,
    },
    /// The module has nothing of that name.
    NotFound {
        /// "kernel" or "variable".
        kind: &'static str,
        /// The name asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// A size is past one of the [`limits`](crate::limits).
    Limit {
        /// What was counted.
        what: String,
        /// How many were asked for.
        asked: u64,
        /// The most that there can be.
        limit: u64,
    },
    /// The host could not provide so many bytes.
    OutOfMemory(u64),
    /// The host's own access is not within one allocation.
    Address(String),
    /// The launch's shape or arguments do not fit the kernel.
    Launch(String),
    /// The kernel started, and faulted.
    Fault(Box<Fault>),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ptx(errors) => errors.fmt(f),
            Self::Unmodelled { line, what } => {
                write!(f, "PTX line {line}: the simulator does not model {what}")
            }
            Self::NotFound { kind, name, known } => {
                write!(f, "the module has no {kind} `{name}`; it has {}", list(known))
            }
            Self::Limit { what, asked, limit } => {
                write!(f, "too many {what}: {asked}, where the limit is {limit}")
            }
            Self::OutOfMemory(bytes) => write!(f, "the host has no memory for {bytes} bytes"),
            Self::Address(message) | Self::Launch(message) => f.write_str(message),
            Self::Fault(fault) => fault.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<ptx_read::Errors> for Error {
    fn from(error: ptx_read::Errors) -> Self {
        Self::Ptx(error)
    }
}

impl Error {
    /// The fault, if the kernel faulted.
    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Fault(fault) = self { Some(fault) } else { None }
    }
}

fn list(names: &[String]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() { "none".to_owned() } else { quoted.join(", ") }
}
