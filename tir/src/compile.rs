//! The pipeline: bind, split, check; then text.

use ptx_table::{Target, Version};

use crate::backend::{self, Unit};
use crate::{Error, Finding, FindingKind, Module, Result, check, passes};

impl Module {
    /// Binds the module to `target`, splits host from device, and runs every check.
    pub fn compile(self, target: Target) -> Result<Compiled> {
        let (module, findings, version) = self.lower(target);
        Error::unless(findings, Compiled::new(module, target, version))
    }

    fn lower(self, target: Target) -> (Self, Vec<Finding>, Version) {
        let mut module = self.bind_target(target);
        let mut findings = Vec::new();
        module.functions.iter_mut().for_each(|function| passes::specialize(function, target));
        passes::lower_scopes(&mut module, &mut findings);
        findings.extend(check::values(&module));
        passes::split(&mut module, target);
        let (checked, version) = check::kernels(&module, target);
        findings.extend(checked);
        // A function called from both sides is checked twice.
        let mut seen = rustc_hash::FxHashSet::default();
        findings.retain(|finding| {
            seen.insert((
                finding.location.as_ref().map(ToString::to_string),
                finding.message.clone(),
            ))
        });
        (module, findings, version)
    }

    /// Takes back the IR of a [`Compiled`], which passed the checks of the release that wrote it.
    /// Today's checks could refuse it, so it is only held to what the back ends and the host rely on.
    pub(crate) fn restore(self, target: Target) -> Result<Compiled> {
        let (findings, version) = check::runnable(&self, target);
        Error::unless(findings, Compiled::new(self, target, version))
    }

    /// What compiling would find, whatever the target.
    pub(crate) fn findings_on_any_target(self) -> impl Iterator<Item = Finding> {
        self.lower(Target::ALL[0])
            .1
            .into_iter()
            .filter(|finding| finding.kind != FindingKind::Target)
    }
}

/// A way from checked IR to PTX.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// PTX written directly. Only a cubin needs an NVIDIA tool, ptxas.
    #[default]
    Direct,
    /// CUDA C++ with inline asm, compiled by NVRTC.
    #[cfg(feature = "nvrtc")]
    Nvrtc,
}

/// A module that has passed every check for one target.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub(crate) module: Module,
    target: Target,
    version: Version,
    /// Each function's name in the output.
    pub(crate) symbols: Vec<String>,
    pub(crate) line_info: bool,
    /// Whether an access faults where the library was given an index out of range.
    checks_indices: bool,
}

impl Compiled {
    fn new(module: Module, target: Target, version: Version) -> Self {
        let symbols = backend::symbols(&module);
        Self { module, target, version, symbols, line_info: false, checks_indices: false }
    }

    /// With what lets the simulator find and place faults, and a GPU has no use for.
    #[cfg(feature = "sim")]
    pub(crate) fn for_simulator(self) -> Self {
        Self { checks_indices: true, ..self.with_line_info() }
    }

    /// Makes the output point at the lines that its statements were written on.
    #[must_use]
    pub fn with_line_info(self) -> Self {
        Self { line_info: true, ..self }
    }

    /// The target.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The lowest PTX version that the module needs on its target.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The IR, bound and split.
    pub fn ir(&self) -> &Module {
        &self.module
    }

    /// The names of the kernels in the output. The GPU scope of `f` is `f_kernel`; it takes the
    /// parameters of `f`, then any other value that it reads from the host part.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        let named = self.module.functions.iter().zip(&self.symbols);
        named.filter(|(function, _)| function.kernel.is_some()).map(|(_, symbol)| symbol.as_str())
    }

    fn print(&self, backend: impl FnOnce(Unit) -> String) -> String {
        let module = passes::legalize(&self.module, self.checks_indices);
        backend(Unit { module: &module, symbols: &self.symbols, line_info: self.line_info })
    }

    /// PTX, from the direct back end.
    pub fn ptx(&self) -> String {
        self.print(|unit| backend::ptx(unit, self.target, self.version))
    }

    /// CUDA C++ that includes no header.
    pub fn cuda(&self) -> String {
        self.print(backend::cuda)
    }
}
