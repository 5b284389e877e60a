//! What the tuner chose, and why.

use std::fmt;
use std::time::Duration;

use crate::runtime::Program;

/// The variant that a [`Tuner`](super::Tuner) chose. `Display` says why, and lists the trials.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuned<V> {
    /// The variant.
    pub variant: V,
    /// Its module, loaded on the tuner's device.
    pub program: Program,
    /// How it was chosen.
    pub basis: Basis,
    /// One for each variant, in their order, if they were [measured](Basis::Measured).
    pub trials: Vec<Trial>,
}

/// How a variant was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Basis {
    /// It was the fastest just now.
    Measured,
    /// It was the fastest earlier, with the same model of GPU, shape and code.
    Remembered,
    /// There is no GPU, and it is the first that can be used.
    Default,
}

/// How one variant fared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// The variant's `Debug` text.
    pub variant: String,
    /// The median time of its work, or why it was dropped.
    pub time: Result<Duration, String>,
}

/// A [`Tuned`] that knows its variant by index.
pub(super) struct Choice {
    pub index: usize,
    pub program: Program,
    pub basis: Basis,
    pub trials: Vec<Trial>,
}

impl<V: fmt::Debug> fmt::Display for Tuned<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.basis {
            Basis::Measured => "is the fastest",
            Basis::Remembered => "is remembered as the fastest",
            Basis::Default => "is the default, as there is no GPU",
        };
        write!(f, "`{:?}` {why}", self.variant)?;
        self.trials.iter().try_for_each(|trial| write!(f, "\n  {trial}"))
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.time {
            Ok(time) => write!(f, "`{}` takes {time:.1?}", self.variant),
            Err(reason) => write!(f, "`{}` is dropped: {reason}", self.variant),
        }
    }
}
