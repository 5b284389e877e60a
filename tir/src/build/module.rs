//! Modules, their functions, and calls between them.

use std::cell::RefCell;
use std::marker::PhantomData;

use super::kernel::fresh_id;
use super::register::Source;
use super::values::{sources, types};
use super::{Kernel, Variables};
use crate::ir::{Function, FunctionId, Op, Parameter, Site};
use crate::{Error, Finding, FindingKind, Module, Result, Severity};

/// A private function that takes `A` and returns `R`, for [`Kernel::call`].
pub struct Func<A, R> {
    module: u32,
    id: FunctionId,
    signature: PhantomData<fn(A) -> R>,
}

impl<A, R> Clone for Func<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Func<A, R> {}

impl<A, R> std::fmt::Debug for Func<A, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Func").field(&self.id.0).finish()
    }
}

/// Builds a module of several functions.
pub struct ModuleBuilder {
    id: u32,
    /// Each function, and whether it has its body.
    functions: RefCell<Vec<(Function, bool)>>,
    findings: RefCell<Vec<Finding>>,
}

impl std::fmt::Debug for ModuleBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModuleBuilder").finish_non_exhaustive()
    }
}

impl Default for ModuleBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl Module {
    /// A module of one exposed function, which `body` writes.
    #[track_caller]
    pub fn build<R: Variables>(name: &str, body: impl FnOnce(&Kernel) -> R) -> Result<Self> {
        let builder = ModuleBuilder::new();
        builder.exposed(name, body);
        builder.finish()
    }
}

impl ModuleBuilder {
    /// An empty module.
    pub fn new() -> Self {
        Self { id: fresh_id(), functions: RefCell::default(), findings: RefCell::default() }
    }

    /// Adds a function that can be called from Rust. `body` declares its parameters with
    /// [`Kernel::param`], and returns its results.
    #[track_caller]
    pub fn exposed<R: Variables>(&self, name: &str, body: impl FnOnce(&Kernel) -> R) {
        let function = self.declare::<(), R>(name);
        self.write(function.id, Site::caller(), |kernel| {
            kernel.draft().function.exposed = true;
            sources(body(kernel))
        });
    }

    /// Adds a function for the module's others to call. It runs on the side that calls it.
    #[track_caller]
    pub fn private<A: Variables, R: Variables>(
        &self,
        name: &str,
        body: impl FnOnce(&Kernel, A) -> R,
    ) -> Func<A, R> {
        let function = self.declare(name);
        self.define(function, body);
        function
    }

    /// Names a private function ahead of its [definition](Self::define), as recursion needs.
    #[track_caller]
    pub fn declare<A: Variables, R: Variables>(&self, name: &str) -> Func<A, R> {
        let mut function =
            Function { results: types::<R>(), ..Function::new(name.to_owned(), Site::caller()) };
        for (at, ty) in types::<A>().into_iter().enumerate() {
            let register = function.add_register(ty);
            function.parameters.push(Parameter::new(format!("arg{at}"), register));
        }
        let mut functions = self.functions.borrow_mut();
        functions.push((function, false));
        Func { module: self.id, id: FunctionId(functions.len() as u32 - 1), signature: PhantomData }
    }

    /// Gives a [declared](Self::declare) function its body.
    #[track_caller]
    pub fn define<A: Variables, R: Variables>(
        &self,
        function: Func<A, R>,
        body: impl FnOnce(&Kernel, A) -> R,
    ) {
        if function.module != self.id || self.functions.borrow()[function.id.index()].1 {
            let message = "this function has a body already, or belongs to another module";
            return self.findings.borrow_mut().push(Finding::new(
                FindingKind::Structure,
                Site::caller().locate(""),
                message,
            ));
        }
        self.write(function.id, Site::caller(), |kernel| {
            let mut draft = kernel.draft();
            draft.open_signature = false;
            // The parameters are the first registers; making them again gives their handles.
            draft.function.registers.clear();
            let arguments = A::make(&mut |ty| draft.fresh(ty));
            drop(draft);
            sources(body(kernel, arguments))
        });
    }

    fn write(&self, id: FunctionId, site: Site, body: impl FnOnce(&Kernel) -> Vec<Source>) {
        let declared = self.functions.borrow()[id.index()].0.clone();
        // From here on, so that a second definition inside the first is seen.
        self.functions.borrow_mut()[id.index()].1 = true;
        let (function, findings) = Kernel::write(self.id, declared, |kernel| {
            let results = body(kernel);
            if !results.is_empty() {
                kernel.draft().push_all(Op::Return, results, site);
            }
        });
        self.functions.borrow_mut()[id.index()] = (function, true);
        self.findings.borrow_mut().extend(findings);
    }

    /// The module, or every mistake made while building it.
    pub fn finish(self) -> Result<Module> {
        let mut findings = self.findings.into_inner();
        let functions = self.functions.into_inner();
        let mut malformed = Vec::new();
        for (function, _) in functions.iter().filter(|(_, defined)| !defined) {
            let message = format!("`{}` is declared but never defined", function.name);
            malformed.push(Finding::new(FindingKind::Structure, function.site.locate(""), message));
        }
        let module = Module {
            functions: functions.into_iter().map(|(function, _)| function).collect(),
            origin: String::new(),
        };
        if malformed.is_empty() {
            malformed = crate::check::structure(&module);
        }
        let has_error = findings.iter().any(|finding| finding.severity == Severity::Error);
        if malformed.is_empty() && has_error {
            // There will be no module to compile, so what compiling would find is reported now.
            findings.extend(module.clone().findings_on_any_target());
        }
        findings.extend(malformed);
        Error::unless(findings, module)
    }
}

impl Kernel {
    /// Calls a private function of the same module.
    #[track_caller]
    pub fn call<A: Variables, R: Variables>(&self, function: Func<A, R>, arguments: A) -> R {
        let mut draft = self.draft();
        let site = Site::caller();
        let mut operands = Vec::new();
        let results = R::make(&mut |ty| {
            let handle = draft.fresh(ty);
            operands.push(Source::Register(handle, ty));
            handle
        });
        if function.module == draft.module {
            let op = Op::Call { callee: function.id, results: operands.len() as u16 };
            arguments.collect(&mut operands);
            draft.push_all(op, operands, site);
        } else {
            draft.report(FindingKind::Structure, site, "this function belongs to another module");
            draft.push_all(Op::AssumeDefined, operands, site);
        }
        results
    }
}
