//! Why something did not load or run.

use std::fmt;

#[cfg(feature = "sim")]
use ptx_sim::Fault;
use ptx_table::tensor_map::TensorMapError;

/// The result of anything that involves a [`Device`](super::Device).
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something did not load or run.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module has a mistake, or one of NVIDIA's tools is missing or refused it.
    #[error("{0}")]
    Compile(#[from] crate::Error),
    /// There is no driver, or no such GPU.
    #[error("no GPU: {0}")]
    NoGpu(String),
    /// A name, an argument or a handle does not fit what it was given to.
    #[error("{0}")]
    Argument(String),
    /// The driver would not take this tensor map.
    #[error("{0}")]
    TensorMap(#[from] TensorMapError),
    /// No variant passed its guard, and nothing was launched. There is a reason for each variant.
    #[error("refused: {}", .0.join("\nand the next variant: "))]
    Refused(Vec<String>),
    /// The host part failed an assertion, divided by zero or never ended. Nothing was launched.
    #[error("{0}")]
    Host(String),
    /// A kernel faulted on the simulator.
    #[cfg(feature = "sim")]
    #[error("{0}")]
    Fault(#[source] Box<Fault>),
    /// The driver or the simulator could not do what was asked.
    #[error("{0}")]
    Device(String),
}

impl Error {
    /// The fault, if a kernel faulted on the simulator.
    #[cfg(feature = "sim")]
    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Fault(fault) = self { Some(fault) } else { None }
    }

    pub(super) fn refused(reason: String) -> Self {
        Self::Refused(vec![reason])
    }
}

#[cfg(feature = "sim")]
impl From<ptx_sim::Error> for Error {
    fn from(error: ptx_sim::Error) -> Self {
        match error {
            ptx_sim::Error::Fault(fault) => Self::Fault(fault),
            other => Self::Device(other.to_string()),
        }
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that returns it read well.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
