//! What can go wrong with a tool.

use std::io;
use std::process::ExitStatus;

use crate::Log;

/// Why a tool gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tool is nowhere that we look.
    #[error(
        "cannot find {tool}; install the CUDA toolkit and set CUDA_PATH, or run \
         `cargo xtask toolkit` in tir's repository. Tried:{}",
        bullets(.tried)
    )]
    NotFound {
        /// The tool's name.
        tool: &'static str,
        /// Each place, with what was wrong there.
        tried: Vec<String>,
    },
    /// The tool ran and refused its input.
    #[error("{tool} refused its input:\n{log}")]
    Refused {
        /// The tool's name.
        tool: &'static str,
        /// What it said.
        log: Log,
    },
    /// The tool died with no verdict, as ptxas does on a few inputs.
    #[error("{tool} crashed ({status}):\n{log}")]
    Crashed {
        /// The tool's name.
        tool: &'static str,
        /// How it ended.
        status: ExitStatus,
        /// What it said before that.
        log: Log,
    },
    /// The tool did not behave as that tool does.
    #[error("{tool} failed: {reason}")]
    Failed {
        /// The tool's name.
        tool: &'static str,
        /// What happened.
        reason: String,
    },
    /// The tools could not be installed.
    #[error("cannot install the CUDA tools: {0}")]
    Install(String),
    /// A file or process could not be used.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was being done.
        action: String,
        /// The system's reason.
        #[source]
        cause: io::Error,
    },
}

pub(crate) fn bullets(items: &[String]) -> String {
    items.iter().flat_map(|item| ["\n  - ", item]).collect()
}

/// Says what was being done when an I/O error came.
pub(crate) trait Doing<T> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T, Error>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action: action(), cause })
    }
}
