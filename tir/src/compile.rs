//! The pipeline: the passes and the checks in their order, and then text.

use std::sync::OnceLock;

use ptx_table::{Target, Version};

use crate::backend::{self, Purpose, Unit};
use crate::ir::Function;
use crate::{Error, Finding, FindingKind, Module, Result, check, passes};

/// A step from a module as it was written to one that a back end prints, in the order of running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[strum(serialize_all = "snake_case")]
pub enum Pass {
    /// Gives each function its side
    Bind,
    /// Drops the branches that are for other targets
    Specialize,
    /// Leaves `device_entry` as the only GPU scope
    Scopes,
    /// Makes each GPU scope a kernel and a launch
    Split,
    /// Stops loops whose step turns out negative
    Steps,
    /// Spells out what PTX and C++ would take differently; the CUDA back end prints this
    Legalize,
    /// Inlines, unrolls and simplifies; the direct back end prints this
    Optimize,
}

impl Pass {
    fn may_change(self, function: &Function) -> bool {
        match self {
            Self::Bind | Self::Specialize | Self::Scopes | Self::Split | Self::Steps => true,
            Self::Legalize => passes::needs_legalizing(function),
            Self::Optimize => passes::can_gain(function),
        }
    }
}

/// A module on its way through the passes.
struct Pipeline {
    module: Module,
    target: Target,
    checks_indices: bool,
    findings: Vec<Finding>,
}

impl Pipeline {
    fn new(module: Module, target: Target) -> Self {
        Self { module, target, checks_indices: false, findings: Vec::new() }
    }

    fn run(&mut self, passes: impl IntoIterator<Item = Pass>) {
        for pass in passes {
            let module = &mut self.module;
            let target = self.target;
            match pass {
                Pass::Bind => *module = std::mem::take(module).bind_target(target),
                Pass::Specialize => {
                    module.functions.iter_mut().for_each(|it| passes::specialize(it, target))
                }
                Pass::Scopes => passes::lower_scopes(module, &mut self.findings),
                Pass::Split => passes::split(module, target),
                Pass::Steps => module.functions.iter_mut().for_each(passes::guard_steps),
                Pass::Legalize => passes::legalize(module, self.checks_indices),
                Pass::Optimize => passes::optimize(module),
            }
            if cfg!(debug_assertions) {
                let faults = check::verify(module, pass == Pass::Optimize);
                assert!(faults.is_empty(), "the pass `{pass}` left malformed IR: {faults:#?}");
            }
        }
    }

    /// Runs the checks, with the passes that they need, and returns the PTX version that is needed.
    fn check(&mut self) -> Version {
        self.run(BEFORE_VALUE_CHECKS);
        self.findings.extend(check::values(&self.module));
        self.run(BEFORE_KERNEL_CHECKS);
        let (findings, version) = check::kernels(&self.module, self.target);
        self.findings.extend(findings);
        // A function called from both sides is checked twice.
        let mut seen = rustc_hash::FxHashSet::default();
        self.findings.retain(|finding| {
            seen.insert((
                finding.location.as_ref().map(ToString::to_string),
                finding.message.clone(),
            ))
        });
        version
    }
}

const BEFORE_VALUE_CHECKS: [Pass; 3] = [Pass::Bind, Pass::Specialize, Pass::Scopes];
const BEFORE_KERNEL_CHECKS: [Pass; 2] = [Pass::Split, Pass::Steps];
const FOR_CUDA: [Pass; 1] = [Pass::Legalize];
const FOR_PTX: [Pass; 2] = [Pass::Legalize, Pass::Optimize];

impl Module {
    /// Binds the module to `target`, splits host from device, and runs every check.
    pub fn compile(self, target: Target) -> Result<Compiled> {
        let mut pipeline = Pipeline::new(self, target);
        let version = pipeline.check();
        Error::unless(pipeline.findings, Compiled::new(pipeline.module, target, version))
    }

    /// The IR as it is after `last`, for the command to show. The module must compile for `target`.
    #[doc(hidden)]
    pub fn text_after(self, last: Pass, target: Target) -> String {
        let mut pipeline = Pipeline::new(self, target);
        let passes = BEFORE_VALUE_CHECKS.into_iter().chain(BEFORE_KERNEL_CHECKS).chain(FOR_PTX);
        pipeline.run(passes.take_while(|&pass| pass <= last));
        pipeline.module.to_string()
    }

    /// Takes back the IR of a [`Compiled`], which passed the checks of the release that wrote it.
    /// Today's checks could refuse it, so it is only held to what the back ends and the host rely on.
    pub(crate) fn restore(self, target: Target) -> Result<Compiled> {
        let (findings, version) = check::runnable(&self, target);
        Error::unless(findings, Compiled::new(self, target, version))
    }

    /// What compiling would find, whatever the target.
    pub(crate) fn findings_on_any_target(self) -> impl Iterator<Item = Finding> {
        let mut pipeline = Pipeline::new(self, Target::ALL[0]);
        pipeline.check();
        pipeline.findings.into_iter().filter(|finding| finding.kind != FindingKind::Target)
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
    /// What the direct back end lowers, once that has been asked for, if it is not `module` itself.
    optimized: OnceLock<Option<Module>>,
}

impl Compiled {
    fn new(module: Module, target: Target, version: Version) -> Self {
        let symbols = backend::symbols(&module);
        Self {
            module,
            target,
            version,
            symbols,
            line_info: false,
            checks_indices: false,
            optimized: OnceLock::new(),
        }
    }

    /// What `compile` gives for the first target from `least` on that lacks nothing, or else its
    /// failure for the nearest one.
    #[doc(hidden)]
    pub fn for_first(least: Target, compile: impl Fn(Target) -> Result<Self>) -> Result<Self> {
        let attempt = |target| crate::take_warnings(|| compile(target));
        let lacks = |(result, _): &(Result<Self>, _)| {
            let findings = result.as_ref().err().map_or(&[][..], Error::findings);
            findings.iter().filter(|finding| finding.kind == FindingKind::Target).count()
        };
        let mut nearest = attempt(least);
        for &target in Target::ALL.iter().skip_while(|&&target| target != least).skip(1) {
            if lacks(&nearest) == 0 {
                break;
            }
            nearest = std::cmp::min_by_key(nearest, attempt(target), lacks);
        }
        let (result, warnings) = nearest;
        warnings.into_iter().for_each(crate::warning::warn);
        result
    }

    /// With what lets the simulator find and place faults, and a GPU has no use for.
    #[cfg(feature = "sim")]
    pub(crate) fn for_simulator(self) -> Self {
        Self { checks_indices: true, optimized: OnceLock::new(), ..self.with_line_info() }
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

    /// A copy of the module that has been through `passes`, unless they would leave it as it is.
    fn after(&self, passes: &[Pass]) -> Option<Module> {
        let may_change = |pass: &Pass| self.module.functions.iter().any(|it| pass.may_change(it));
        passes.iter().any(may_change).then(|| {
            let mut pipeline = Pipeline::new(self.module.clone(), self.target);
            pipeline.checks_indices = self.checks_indices;
            pipeline.run(passes.iter().copied());
            pipeline.module
        })
    }

    fn unit<'a>(&'a self, module: &'a Module) -> Unit<'a> {
        Unit { module, symbols: &self.symbols, line_info: self.line_info }
    }

    /// PTX, from the direct back end.
    pub fn ptx(&self) -> String {
        let module = self.optimized.get_or_init(|| self.after(&FOR_PTX));
        let module = module.as_ref().unwrap_or(&self.module);
        let program =
            backend::lower(self.unit(module), self.target, self.version, Purpose::Printing);
        let mut text = String::from("// Generated by tir.\n");
        program.print(&mut text, self.line_info);
        text
    }

    /// CUDA C++ that includes no header.
    pub fn cuda(&self) -> String {
        backend::cuda(self.unit(self.after(&FOR_CUDA).as_ref().unwrap_or(&self.module)))
    }
}
