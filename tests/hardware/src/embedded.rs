//! The examples' artifacts, which `build.rs` compiled.

use tir::runtime::Device;
use tir::{Backend, Target};

use crate::examples::Result;

pub struct Embedded {
    example: &'static str,
    pub target: Target,
    backend: Backend,
    /// Whether it was built with the example's flags for timing.
    large: bool,
    pub bytes: &'static [u8],
}

static ALL: std::result::Result<&[Embedded], &str> =
    include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The artifact for the latest target that the GPU runs.
pub fn find(
    gpu: &Device,
    example: &str,
    backend: Backend,
    large: bool,
) -> Result<Option<&'static Embedded>> {
    let all = ALL.map_err(|reason| format!("built with no kernels: {reason}"))?;
    let own =
        all.iter().filter(|it| (it.example, it.backend, it.large) == (example, backend, large));
    Ok(own.filter(|it| gpu.runs(it.target)).max_by_key(|it| it.target.number()))
}
