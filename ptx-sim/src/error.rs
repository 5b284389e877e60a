//! Why a module was not loaded, or a kernel did not run to its end.

use crate::Fault;

/// Why an operation on a [`Device`](crate::Device) failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not valid PTX.
    #[error("{0}")]
    Ptx(#[from] ptx_read::Errors),
    /// The kernel, or a function that it may call, uses something that has no model.
    #[error("PTX line {line}: the simulator does not model {what}")]
    Unmodelled {
        /// The line of the PTX text.
        line: u32,
        /// The instruction, modifier or operand.
        what: String,
    },
    /// The module has nothing of that name.
    #[error("the module has no {kind} `{name}`; it has {}", list(.known))]
    NotFound {
        /// "kernel" or "variable".
        kind: &'static str,
        /// The name asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// A size is past one of the [`limits`](crate::limits).
    #[error("too many {what}: {asked}, where the limit is {limit}")]
    Limit {
        /// What was counted.
        what: String,
        /// How many were asked for.
        asked: u64,
        /// The most that there can be.
        limit: u64,
    },
    /// The host could not provide so many bytes.
    #[error("the host has no memory for {0} bytes")]
    OutOfMemory(u64),
    /// The host's own access is not within one allocation.
    #[error("{0}")]
    Address(String),
    /// The launch's shape or arguments do not fit the kernel.
    #[error("{0}")]
    Launch(String),
    /// The kernel started, and faulted.
    #[error("{0}")]
    Fault(#[source] Box<Fault>),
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
