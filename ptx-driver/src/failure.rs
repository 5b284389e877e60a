//! Why a call failed.

use std::fmt::Display;
use std::io::Write;

use crate::image;
use crate::prelude::*;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) struct Failure {
    pub code: CUresult,
    /// It is printed. A failure that programs provoke in order to learn something has none.
    pub reason: Option<String>,
}

impl From<CUresult> for Failure {
    fn from(code: CUresult) -> Self {
        Self { code, reason: None }
    }
}

pub(crate) trait Because {
    fn because(self, reason: impl Display) -> Failure;
}

impl Because for CUresult {
    fn because(self, reason: impl Display) -> Failure {
        Failure { code: self, reason: Some(reason.to_string()) }
    }
}

/// What the simulator refuses. A kernel's fault is not this, as no call returns it at once.
impl From<ptx_sim::Error> for Failure {
    fn from(error: ptx_sim::Error) -> Self {
        let code = match error {
            ptx_sim::Error::Ptx(_) => CUDA_ERROR_INVALID_PTX,
            ptx_sim::Error::Unmodelled { .. } => CUDA_ERROR_NOT_SUPPORTED,
            // Programs look for optional kernels and variables.
            ptx_sim::Error::NotFound { .. } => return CUDA_ERROR_NOT_FOUND.into(),
            ptx_sim::Error::OutOfMemory(_) => CUDA_ERROR_OUT_OF_MEMORY,
            _ => CUDA_ERROR_INVALID_VALUE,
        };
        code.because(error)
    }
}

impl From<image::Error> for Failure {
    fn from(error: image::Error) -> Self {
        match error {
            image::Error::Invalid(why) => CUDA_ERROR_INVALID_IMAGE.because(why),
            image::Error::PtxForOtherGpu(why) => CUDA_ERROR_INVALID_PTX.because(why),
            image::Error::NothingForGpu(why) => CUDA_ERROR_NO_BINARY_FOR_GPU.because(why),
        }
    }
}

pub(crate) fn require(holds: bool, otherwise: CUresult) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

/// Writes a paragraph to standard error in one piece, as other processes may share it.
pub(crate) fn say(text: impl Display) {
    let paragraph = format!("{}\n\n", text.to_string().trim_end());
    // There is nowhere to report that this failed.
    std::io::stderr().write_all(paragraph.as_bytes()).ok();
}
