//! Modules compiled ahead of time, and the cache that spares compiling them twice.

mod cache;
mod container;

use std::fmt;

pub use cache::Cache;

use crate::{Backend, Compiled, Error, Finding, FindingKind, Module, Result};

/// Starts an artifact's bytes. The IR's text may change with any version of this crate.
const FORMAT: &str = concat!("tir artifact ", env!("CARGO_PKG_VERSION"));

/// A module with its code: all that a device needs to run it, and none of NVIDIA's tools.
///
/// A `build.rs` writes [`to_bytes`](Self::to_bytes) to a file, and the program embeds that and
/// gives it to [`from_bytes`](Self::from_bytes).
#[derive(Clone)]
pub struct Artifact {
    compiled: Compiled,
    ptx: String,
    cubin: Option<Vec<u8>>,
}

impl Artifact {
    /// With PTX only, which is assembled when it is loaded on a GPU.
    pub fn new(compiled: &Compiled, backend: Backend) -> Result<Self> {
        Ok(Self { compiled: compiled.clone(), ptx: compiled.ptx_from(backend)?, cubin: None })
    }

    /// With PTX and a cubin, by way of the [user's cache](Cache::of_user).
    pub fn assembled(compiled: &Compiled, backend: Backend) -> Result<Self> {
        Cache::of_user().assemble(compiled, backend)
    }

    /// The module, whose host part runs at each call.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// The PTX.
    pub fn ptx(&self) -> &str {
        &self.ptx
    }

    /// The machine code, if it was assembled.
    pub fn cubin(&self) -> Option<&[u8]> {
        self.cubin.as_deref()
    }

    /// The artifact as one string of bytes, which only this version of the crate reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (target, ir) = (self.compiled.target().name(), self.compiled.ir().to_string());
        let [format, target, ir, ptx] = [FORMAT, target, &ir, &self.ptx].map(str::as_bytes);
        container::join(&[format, target, ir, ptx, self.cubin().unwrap_or_default()])
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave. Damaged bytes are an error.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let refuse =
            |message: String| Error::from(Finding::new(FindingKind::Syntax, None, message));
        let damaged = || refuse("these bytes are not an artifact, or it is damaged".to_owned());
        let [format, target, ir, ptx, cubin] = container::split(bytes).ok_or_else(damaged)?;
        let [format, target, ir, ptx] = [format, target, ir, ptx].map(String::from_utf8_lossy);
        if format != FORMAT {
            return Err(refuse(format!("this is a {format}, not a {FORMAT}; build it again")));
        }
        let target = target.parse().map_err(|_| damaged())?;
        Ok(Self {
            compiled: Module::parse(&ir, "the artifact's IR")?.restore(target)?,
            ptx: ptx.into_owned(),
            cubin: (!cubin.is_empty()).then(|| cubin.to_vec()),
        })
    }
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut artifact = f.debug_struct("Artifact");
        artifact.field("target", &self.compiled.target()).field("ptx_bytes", &self.ptx.len());
        artifact.field("cubin_bytes", &self.cubin().map(<[u8]>::len)).finish_non_exhaustive()
    }
}
