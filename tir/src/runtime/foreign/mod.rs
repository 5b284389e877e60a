//! PTX that another compiler wrote. It is checked as `tir check` would, and then loaded as it is.

mod grid;
mod kernel;
mod value;

use std::fmt;
use std::path::Path;

pub use grid::{Dimensions, Grid};
pub use kernel::PtxKernel;
use kernel::Signature;
use ptx_program::{Diagnostic, FunctionKind, Module, Rule, Span};
pub use value::Aggregate;

use super::driver::Code;
use super::{Arguments, Device, Error, Result};
use crate::{Finding, FindingKind, Location, check};

/// A module of PTX on a device; see [`Device::load_ptx`].
#[derive(Clone)]
pub struct PtxModule {
    /// Each kernel by name, or why the device cannot run it. That does not stop the others.
    kernels: Vec<(String, Result<PtxKernel, String>)>,
}

impl Device {
    /// Loads PTX from any compiler, such as rustc, nvcc or Triton.
    ///
    /// What ptxas would refuse is an error, with its line. Mistakes that ptxas accepts, such as the
    /// use of an undefined value, are [warnings](crate::take_warnings).
    pub fn load_ptx(&self, text: &str) -> Result<PtxModule> {
        self.load_named_ptx("<PTX>", text.as_bytes())
    }

    /// As [`load_ptx`](Self::load_ptx), from a file, which findings then name and quote.
    pub fn load_ptx_file(&self, path: impl AsRef<Path>) -> Result<PtxModule> {
        let name = path.as_ref().display().to_string();
        let bytes = std::fs::read(&path)
            .map_err(|error| Error::Argument(format!("cannot read `{name}`: {error}")))?;
        self.load_named_ptx(&name, &bytes)
    }

    fn load_named_ptx(&self, name: &str, bytes: &[u8]) -> Result<PtxModule> {
        let text = ptx_read::decode(bytes)
            .map_err(|error| Error::Argument(format!("cannot read `{name}`: {error}")))?;
        let module = checked(name, &text)?;
        let target = module.target;
        let stream = self.stream();
        stream.0.facts().require_runs(target).map_err(Error::refused)?;

        let entries = module.functions.iter();
        let entries = entries.filter(|it| it.kind == FunctionKind::Entry && it.is_defined);
        let signatures = Vec::from_iter(entries.map(|entry| Signature::of(&module, entry)));
        let entries = signatures.iter().map(Signature::entry).collect();
        let loaded =
            stream.0.load(&Code { target, ptx: &text, needs: None, cubin: None, entries })?;
        let kernels = signatures.into_iter().zip(loaded).map(|(signature, loaded)| {
            let name = signature.name.clone();
            let kernel = loaded.map(|loaded| PtxKernel::new(stream, target, signature, loaded));
            (name, kernel.map_err(|error| error.to_string()))
        });
        Ok(PtxModule { kernels: kernels.collect() })
    }
}

/// The module, unless it has an error. Its warnings are issued.
fn checked(name: &str, text: &str) -> crate::Result<Module> {
    /// Text that is not PTX at all has an error on every line.
    const MOST_REPORTED: usize = 20;
    let (module, errors) = ptx_read::examine(text, None);
    let diagnostics = if errors.is_empty() { module.warnings() } else { errors };
    let findings = diagnostics.iter().take(MOST_REPORTED).map(|it| finding(name, &module, it));
    crate::Error::unless(findings.collect(), module)
}

fn finding(name: &str, module: &Module, diagnostic: &Diagnostic) -> Finding {
    let place =
        |span: Span| Location { file: name.to_owned(), line: span.line, column: span.column };
    let rule = diagnostic.rule;
    let kind = if rule == Rule::Syntax { FindingKind::Syntax } else { check::kind_of(rule) };
    let mut finding = Finding::new(kind, place(diagnostic.span), &diagnostic.message);
    finding.help.extend(diagnostic.help());
    for (other, why) in &diagnostic.notes {
        finding = finding.related(place(other.span), why);
    }
    for source in module.source_positions(diagnostic.location) {
        let file = source.file.to_owned();
        let location = Location { file, line: source.line, column: source.column.max(1) };
        finding = finding.related(location, "it was compiled from here");
    }
    if rule.is_warning() { finding.into_warning() } else { finding }
}

impl PtxModule {
    /// The names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|(name, _)| name.as_str())
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<PtxKernel> {
        if let Some((_, kernel)) = self.kernels.iter().find(|(own, _)| own == name) {
            return kernel.clone().map_err(Error::Device);
        }
        let known = Vec::from_iter(self.kernel_names());
        Err(Error::Argument(match known[..] {
            [] => format!("no kernel `{name}`; the module has none"),
            [..] => format!("no kernel `{name}`; there is `{}`", known.join("`, `")),
        }))
    }

    /// Looks up a [kernel](Self::kernel) and [launches](PtxKernel::launch) it.
    pub fn launch(&self, name: &str, grid: Grid, arguments: impl Arguments) -> Result<()> {
        self.kernel(name)?.launch(grid, arguments)
    }
}

impl fmt::Debug for PtxModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PtxModule").field(&Vec::from_iter(self.kernel_names())).finish()
    }
}
