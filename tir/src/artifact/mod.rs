//! Modules compiled ahead of time, and the cache that spares compiling them twice.
//!
//! An artifact is a [`container`] whose first part names its format. Every format keeps that much,
//! so that any version of tir can say what it was given. Format 1 goes on with the target, the IR
//! text, the PTX and the cubin. The IR text has a version of its own, so a new statement needs no
//! new format here.

mod cache;
pub(crate) mod container;

use std::fmt;

pub use cache::Cache;

use crate::{Backend, Compiled, Error, Finding, FindingKind, Module, Result};

/// An artifact's first part is this, and then its format's number.
const PREFIX: &str = "tir artifact ";

/// The format that is written. It changes when the parts do, and not with the crate's version.
const FORMAT: u32 = 1;

/// What the first release wrote in place of the number 1.
const FIRST_RELEASE: &str = "0.1.0";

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

    /// The artifact as one string of bytes, which this and every later version of tir reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        let format = format!("{PREFIX}{FORMAT}");
        let ir = self.compiled.ir().to_string();
        let texts = [&format, self.compiled.target().name(), &ir, &self.ptx];
        let [format, target, ir, ptx] = texts.map(str::as_bytes);
        container::join(&[format, target, ir, ptx, self.cubin().unwrap_or_default()])
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, in this version of tir or an earlier one.
    /// Damaged bytes are an error. Checks that are newer than the artifact do not apply to it.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let parts = container::parts(bytes).ok_or_else(damaged)?;
        let first = parts.first().and_then(|first| first.strip_prefix(PREFIX.as_bytes()));
        let format = String::from_utf8_lossy(first.ok_or_else(damaged)?);
        if format != FIRST_RELEASE && format.parse() != Ok(FORMAT) {
            let message =
                format!("this artifact has format {format}, and this tir reads up to {FORMAT}");
            return Err(too_new(Finding::new(FindingKind::Syntax, None, message)));
        }
        let [_, target, ir, ptx, cubin] = parts[..] else { return Err(damaged()) };
        let [target, ir, ptx] = [target, ir, ptx].map(String::from_utf8_lossy);
        // The digest holds, so whatever cannot be read from here on was written that way.
        let target = target.parse().map_err(|_| {
            let message = format!("this artifact is for `{target}`, which this tir does not know");
            too_new(Finding::new(FindingKind::Target, None, message))
        })?;
        let module = Module::parse(&ir, "the artifact's IR")
            .map_err(|error| error.findings().first().cloned().map_or(error, too_new))?;
        Ok(Self {
            compiled: module.restore(target)?,
            ptx: ptx.into_owned(),
            cubin: (!cubin.is_empty()).then(|| cubin.to_vec()),
        })
    }
}

fn damaged() -> Error {
    let message = "these bytes are not an artifact, or it is damaged";
    Finding::new(FindingKind::Syntax, None, message).into()
}

fn too_new(finding: Finding) -> Error {
    finding
        .help("a newer tir wrote this artifact; update tir, or build it again with this one")
        .into()
}

impl fmt::Debug for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut artifact = f.debug_struct("Artifact");
        artifact.field("target", &self.compiled.target()).field("ptx_bytes", &self.ptx.len());
        artifact.field("cubin_bytes", &self.cubin().map(<[u8]>::len)).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    fn open(parts: &[&str]) -> Result<Artifact> {
        let parts: Vec<&[u8]> = parts.iter().map(|part| part.as_bytes()).collect();
        Artifact::from_bytes(&container::join(&parts))
    }

    #[test]
    fn the_format_is_a_number_of_its_own() {
        let compiled = Module::build("f", |_| {}).unwrap().compile(Target::Sm80).unwrap();
        let bytes = Artifact::new(&compiled, Backend::Direct).unwrap().to_bytes();
        assert_eq!(container::parts(&bytes).unwrap()[0], b"tir artifact 1");
        for format in ["tir artifact 1", "tir artifact 0.1.0"] {
            assert_eq!(open(&[format, "sm_80", "tir 1", "text", ""]).unwrap().ptx(), "text");
        }
    }

    #[test]
    fn what_a_newer_tir_wrote_is_named() {
        let cases: [(&[&str], &str); 4] = [
            (&["tir artifact 2", "other parts"], "has format 2, and this tir reads up to 1"),
            (&["tir artifact 1", "sm_990", "tir 1", "", ""], "is for `sm_990`"),
            (&["tir artifact 1", "sm_80", "tir 99", "", ""], "IR format 99"),
            (&["tir artifact 1", "sm_80", "exposed \"f\"() {\nnovelty\n}", "", ""], "IR:2:"),
        ];
        for (parts, expected) in cases {
            let error = open(parts).unwrap_err().to_string();
            assert!(error.contains(expected) && error.contains("update tir"), "{error}");
        }
    }

    #[test]
    fn another_container_is_not_an_artifact() {
        for parts in [&[][..], &["something else", "", "", "", ""], &["tir artifact 1", "sm_80"]] {
            assert!(open(parts).unwrap_err().to_string().contains("not an artifact"));
        }
    }
}
