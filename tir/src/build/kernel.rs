//! A function under construction.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};

use ptx_stubs::{Data, OperandList};
use ptx_table::Target;

use super::blocks::{LoopBody, OpenBlock};
use super::entry::OpenEntry;
use super::register::{Handle, Source};
use super::{Reg, Value, Variable, assignment, snapshot};
use crate::ir::*;
use crate::{Finding, FindingKind, Severity};

/// The function being written. Every method takes `&self`, so calls nest freely.
///
/// No method fails or panics. A mistake is recorded with the caller's file and line, and
/// [`Module::build`] returns them all.
pub struct Kernel(Rc<RefCell<Draft>>);

impl std::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Kernel").field(&self.0.borrow().function.name).finish()
    }
}

pub(crate) struct Draft {
    /// Tells this function's registers from all others.
    pub id: u32,
    pub module: u32,
    pub function: Function,
    pub findings: Vec<Finding>,
    /// Whether `param` may add parameters, which a declared signature does not allow.
    pub open_signature: bool,
    pub scratch: OperandList,
    /// The blocks that are open, innermost last.
    pub(super) open: Vec<OpenBlock>,
    pub(super) entry: Option<OpenEntry>,
    /// Every loop so far, in the order of their openings.
    pub(super) loops: Vec<LoopBody>,
    /// The copies that [`Kernel::snapshot`] has made, in order.
    pub(super) snapshots: Vec<Register>,
    /// The library's own arrays, by purpose.
    pub(super) scratch_arrays: Vec<(String, ArrayId)>,
}

thread_local! {
    /// The functions being written, innermost last. Operators emit into the last.
    static OPEN: RefCell<Vec<Kernel>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn fresh_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Draft {
    fn new(module: u32, function: Function) -> Self {
        Self {
            id: fresh_id(),
            module,
            function,
            findings: Vec::new(),
            open_signature: true,
            scratch: OperandList::default(),
            open: Vec::new(),
            entry: None,
            loops: Vec::new(),
            snapshots: Vec::new(),
            scratch_arrays: Vec::new(),
        }
    }

    /// What has been written, and its mistakes.
    fn finish(&mut self) -> (Function, Vec<Finding>) {
        let empty = Function::new(String::new(), self.function.site);
        let mut function = std::mem::replace(&mut self.function, empty);
        let mut findings = std::mem::take(&mut self.findings);
        // After another mistake, statements are missing that would have read their operands.
        if findings.iter().all(|finding| finding.severity == Severity::Warning) {
            findings.extend(assignment::find(&function, &self.loops));
        }
        snapshot::drop_needless(&mut function, &std::mem::take(&mut self.snapshots));
        (function, findings)
    }

    /// Statements from `first` on came while the function `inner` was being written, and operators
    /// were going there.
    fn refuse_statements_from(&mut self, first: usize, inner: &str) {
        let Some(statement) = self.function.statements.get(first) else { return };
        let outer = &self.function.name;
        let message =
            format!("this is written with the kernel of `{outer}`, in the body of `{inner}`");
        let finding = Finding::new(FindingKind::Structure, statement.site.locate(""), message);
        self.findings.push(finding.help("use the kernel that the closure is given: `|k, …|`"));
    }

    pub fn report(&mut self, kind: FindingKind, site: Site, message: impl ToString) {
        self.findings.push(Finding::new(kind, site.locate(""), message));
    }

    pub fn fresh(&mut self, ty: ValueType) -> Handle {
        Handle::new(self.id, self.function.add_register(ty))
    }

    #[inline]
    pub fn owns(&self, handle: Handle) -> bool {
        handle.owner() == self.id
    }

    /// The register behind `handle`. One of another function is reported, and a stand-in returned.
    #[inline]
    pub fn own(&mut self, handle: Handle, ty: ValueType, site: Site) -> Register {
        if self.owns(handle) { handle.register() } else { self.stand_in(ty, site) }
    }

    #[cold]
    pub fn stand_in(&mut self, ty: ValueType, site: Site) -> Register {
        let message = format!("a register of another function is used in `{}`", self.function.name);
        let finding = Finding::new(FindingKind::ForeignRegister, site.locate(""), message);
        self.findings.push(finding.help("pass the value as an argument"));
        let register = self.function.add_register(ty);
        self.function.push(Op::AssumeDefined, None, &[register.into()], site);
        register
    }

    pub fn operand(&mut self, source: Source, site: Site) -> Operand {
        match source {
            Source::Constant(ty, bits) => Operand::constant(ty, bits),
            Source::Register(handle, ty) => self.own(handle, ty, site).into(),
            Source::Negated(handle) => {
                let ty = ValueType::Scalar(ptx_table::Type::Pred);
                let negation = self.fresh(ty);
                self.push(
                    Op::Compute(ScalarOp::Not),
                    [Source::Register(negation, ty), Source::Register(handle, ty)],
                    site,
                );
                negation.register().into()
            }
        }
    }

    /// `source`'s bits, in a new register of type `ty`.
    pub fn copy_as(&mut self, source: Source, ty: ValueType, site: Site) -> Source {
        Source::Register(self.compute(ScalarOp::Copy, ty, &[source], site), ty)
    }

    pub fn compute(
        &mut self,
        op: ScalarOp,
        ty: ValueType,
        sources: &[Source],
        site: Site,
    ) -> Handle {
        let result = self.fresh(ty);
        let mut operands = [Operand::from(result.register()); 4];
        for (operand, &source) in operands[1..].iter_mut().zip(sources) {
            *operand = self.operand(source, site);
        }
        self.function.push(Op::Compute(op), None, &operands[..=sources.len()], site);
        result
    }

    pub fn push<const N: usize>(&mut self, op: Op, sources: [Source; N], site: Site) {
        let operands = sources.map(|source| self.operand(source, site));
        self.function.push(op, None, &operands, site);
    }

    pub fn push_all(&mut self, op: Op, sources: Vec<Source>, site: Site) {
        let operands: Vec<Operand> =
            sources.into_iter().map(|source| self.operand(source, site)).collect();
        self.function.push(op, None, &operands, site);
    }
}

impl Kernel {
    /// Runs `body` on a new kernel, and returns what it wrote.
    pub(super) fn write(
        module: u32,
        function: Function,
        body: impl FnOnce(&Kernel),
    ) -> (Function, Vec<Finding>) {
        struct Close;
        impl Drop for Close {
            fn drop(&mut self) {
                OPEN.with_borrow_mut(Vec::pop);
            }
        }
        let kernel = Self(Rc::new(RefCell::new(Draft::new(module, function))));
        let enclosing: Vec<(Self, usize)> = OPEN.with_borrow(|open| {
            let mark =
                |outer: &Self| (Self(outer.0.clone()), outer.draft().function.statements.len());
            open.iter().map(mark).collect()
        });
        OPEN.with_borrow_mut(|open| open.push(Self(kernel.0.clone())));
        let _close = Close;
        body(&kernel);
        let mut draft = kernel.draft();
        for (outer, length) in enclosing {
            outer.draft().refuse_statements_from(length, &draft.function.name);
        }
        draft.finish()
    }

    /// The innermost function being written. With none, a throwaway one, whose registers are
    /// reported as foreign wherever they are used.
    pub(crate) fn current() -> Self {
        let open = OPEN.with_borrow(|open| open.last().map(|kernel| kernel.0.clone()));
        let throwaway =
            || Rc::new(RefCell::new(Draft::new(0, Function::new(String::new(), Site::caller()))));
        Self(open.unwrap_or_else(throwaway))
    }

    #[inline]
    pub(crate) fn draft(&self) -> RefMut<'_, Draft> {
        self.0.borrow_mut()
    }

    /// A new variable that holds the result of `op`.
    #[track_caller]
    pub(crate) fn compute<V: Variable, const N: usize>(
        &self,
        op: ScalarOp,
        sources: [Source; N],
    ) -> V {
        V::from_handle(self.draft().compute(op, V::TYPE, &sources, Site::caller()))
    }

    /// Records a mistake at the caller's line. Libraries built on the kernel use it to refuse their
    /// arguments as the kernel itself does.
    #[track_caller]
    pub fn report(&self, kind: FindingKind, message: impl ToString) {
        self.draft().report(kind, Site::caller(), message);
    }

    /// Adds a parameter: a [`Reg`], a [`Ptr`](crate::Ptr) or a [`TensorMapPtr`](crate::TensorMapPtr).
    #[track_caller]
    pub fn param<V: Variable>(&self, name: &str) -> V {
        let mut draft = self.draft();
        if !draft.open_signature {
            draft.report(
                FindingKind::Structure,
                Site::caller(),
                "a private function's parameters are those of its closure",
            );
        }
        let handle = draft.fresh(V::TYPE);
        let format = V::ELEMENT.filter(|element| FORMATS.contains(element));
        let parameter = Parameter { name: name.to_owned(), register: handle.register(), format };
        draft.function.parameters.push(parameter);
        V::from_handle(handle)
    }

    /// A register that nothing has written yet.
    pub fn reg<T: Data>(&self) -> Reg<T> {
        self.declare()
    }

    /// An array of registers that nothing has written yet.
    pub fn regs<T: Data, const N: usize>(&self) -> [Reg<T>; N] {
        std::array::from_fn(|_| self.reg())
    }

    /// As [`regs`](Self::regs), with a length chosen at run time.
    #[track_caller]
    pub fn reg_vec<T: Data>(&self, length: usize) -> Vec<Reg<T>> {
        // Some are given all the same, for a caller that goes on to index them.
        const STAND_INS: usize = 1024;
        let room = MAX_REGISTERS.saturating_sub(self.draft().function.registers.len());
        let fits = self.ensure(
            length <= room,
            format_args!("a function has at most {MAX_REGISTERS} registers, not {length} more"),
        );
        (0..if fits { length } else { length.min(STAND_INS) }).map(|_| self.reg()).collect()
    }

    /// A register or pointer that nothing has written yet.
    pub fn declare<V: Variable>(&self) -> V {
        V::from_handle(self.draft().fresh(V::TYPE))
    }

    /// A new register that starts as `value`.
    #[track_caller]
    pub fn var<T: Data>(&self, value: impl Value<T>) -> Reg<T> {
        self.compute(ScalarOp::Copy, [value.source()])
    }

    /// `N` new registers that each start as `value`. `[k.var(value); N]` would be one, `N` times.
    #[track_caller]
    pub fn vars<T: Data, const N: usize>(&self, value: impl Value<T>) -> [Reg<T>; N] {
        let registers = self.regs();
        self.fill(&registers, value);
        registers
    }

    /// As [`vars`](Self::vars), with a length chosen at run time.
    #[track_caller]
    pub fn var_vec<T: Data>(&self, length: usize, value: impl Value<T>) -> Vec<Reg<T>> {
        let registers = self.reg_vec(length);
        self.fill(&registers, value);
        registers
    }

    #[track_caller]
    fn fill<T: Data>(&self, registers: &[Reg<T>], value: impl Value<T>) {
        for register in registers {
            let operands = [register.as_source(), value.source()];
            self.draft().push(Op::Compute(ScalarOp::Copy), operands, Site::caller());
        }
    }

    /// Says that `variable` is meant to be used as it is, even where it is undefined or unwritten.
    /// It silences those checks for this one value, and emits nothing.
    #[track_caller]
    pub fn assume_defined(&self, variable: impl Variable) {
        self.draft().push(Op::AssumeDefined, [variable.as_source()], Site::caller());
    }

    /// Keeps this function on the host, whoever calls it.
    pub fn bind_to_host(&self) {
        self.draft().function.binding = Binding::Host;
    }

    /// Binds this function to the device, whoever calls it.
    pub fn bind_to_device(&self, target: Target) {
        self.draft().function.binding = Binding::Device(target);
    }
}
