//! PTX instructions: from a builder or from a spelling, with or without a guard.

use std::marker::PhantomData;

use ptx_stubs::{Data, Element, Emitter, Lower, OperandList, Operands, Scalar, mode};
use ptx_table::{Form, Spelling, SpellingError, Type, Value, nearest_spelling};

use super::kernel::Draft;
use super::register::Handle;
use super::{Kernel, Negated, Predicate, Reg, Source, Variable};
use crate::ir::{Guard, Op, Operand, Request, ScalarOp, Site, ValueType};
use crate::{Finding, FindingKind};

/// A kernel under a guard; see [`Kernel::when`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a guard applies only to an instruction that is emitted into it"]
pub struct Guarded<'k, Mode = mode::Plain> {
    kernel: &'k Kernel,
    guard: Option<(Handle, bool)>,
    keep: bool,
    mode: PhantomData<Mode>,
}

impl Kernel {
    /// Lets `ptx!` take `k` and `&k` alike.
    #[doc(hidden)]
    #[inline]
    pub fn unguarded(&self) -> &Self {
        self
    }

    /// `@p` or `@!p`: an instruction emitted into the result runs only where `predicate` holds.
    /// Elsewhere its destinations are undefined, unless [`preserve_dst`](Guarded::preserve_dst)
    /// follows.
    #[inline]
    pub fn when(&self, predicate: impl Predicate) -> Guarded<'_> {
        Guarded { kernel: self, guard: Some(predicate.parts()), keep: false, mode: PhantomData }
    }

    /// Always a mistake: it exists so that the error can say that [`when`](Self::when) is missing.
    #[doc(hidden)]
    pub fn preserve_dst(&self) -> Guarded<'_, mode::PreservingUnguarded> {
        Guarded { kernel: self, guard: None, keep: true, mode: PhantomData }
    }

    #[inline]
    fn without_guard(&self) -> Guarded<'_> {
        Guarded { kernel: self, guard: None, keep: false, mode: PhantomData }
    }

    /// Emits the instruction that `opcode` names, such as `"cvt.rn.f16.f32"`. The table checks it
    /// and its operands now, as rustc checks a builder's. An opcode holds no operand or other code.
    #[track_caller]
    pub fn instruction(&self, opcode: &str, operands: impl Operands) {
        self.without_guard().instruction(opcode, operands);
    }

    /// Emits `opcode d, sources...`, and returns `d`.
    #[track_caller]
    pub(crate) fn apply<T: Data>(&self, opcode: &str, sources: &[Source]) -> Reg<T> {
        let result = self.reg();
        self.apply_into(opcode, result.element(), sources);
        result
    }

    #[track_caller]
    fn apply_into(&self, opcode: &str, result: Element, sources: &[Source]) {
        let mut operands = OperandList::new();
        operands.push(result);
        for &source in sources {
            operands.push(match source {
                Source::Register(handle, ty) => handle.element(ty),
                Source::Negated(handle) => Negated(Reg::from_handle(handle)).element(),
                Source::Constant(ty @ (Type::F32 | Type::F64), bits) => {
                    Element::new(Value::Float(ty), bits)
                }
                // PTX has no half-precision constants.
                Source::Constant(ty, _) => {
                    let ty = ValueType::Scalar(ty);
                    self.draft().compute(ScalarOp::Copy, ty, &[source], Site::caller()).element(ty)
                }
            });
        }
        self.instruction(opcode, &operands);
    }
}

impl<'k> Guarded<'k> {
    /// Where the guard is false, the destinations keep their old values.
    #[inline]
    pub fn preserve_dst(self) -> Guarded<'k, mode::Preserving> {
        Guarded { kernel: self.kernel, guard: self.guard, keep: true, mode: PhantomData }
    }
}

impl<Mode> Guarded<'_, Mode> {
    /// As [`Kernel::instruction`], under the guard.
    #[track_caller]
    pub fn instruction(self, opcode: &str, operands: impl Operands) {
        let site = Site::caller();
        let form = Form::parse(opcode).map_err(|error| misspelt(opcode, &error, site));
        self.kernel.draft().emit(form, &operands, self.guard, self.keep, site);
    }
}

impl<Mode> Emitter for Guarded<'_, Mode> {
    type Mode = Mode;

    #[inline]
    #[track_caller]
    fn emit(self, spelling: &Spelling, operands: &dyn Lower) {
        let site = Site::caller();
        let form =
            Form::get(*spelling).map_err(|error| misspelt(&spelling.to_string(), &error, site));
        self.kernel.draft().emit(form, operands, self.guard, self.keep, site);
    }
}

impl Emitter for &Kernel {
    type Mode = mode::Plain;

    #[inline]
    #[track_caller]
    fn emit(self, spelling: &Spelling, operands: &dyn Lower) {
        self.without_guard().emit(spelling, operands);
    }
}

type Condition = Option<(Handle, bool)>;

impl Draft {
    pub(super) fn guard(&mut self, (handle, negated): (Handle, bool), site: Site) -> Guard {
        Guard { register: self.own(handle, ValueType::Scalar(Type::Pred), site), negated }
    }

    fn emit(
        &mut self,
        form: Result<&'static Form, Box<Finding>>,
        operands: &dyn Lower,
        guard: Condition,
        keep: bool,
        site: Site,
    ) {
        self.scratch.elements.clear();
        operands.lower_all(&mut self.scratch);
        let guard = guard.map(|guard| self.guard(guard, site));
        let form = match form {
            Ok(form) => form,
            Err(finding) => return self.refuse(*finding, site),
        };
        let elements = &self.scratch.elements;
        let request = Request { form, elements, owner: self.id, guard, keep, site };
        if let Err((kind, message)) = self.function.push_instruction(&request) {
            self.refuse(Finding::new(kind, site.locate(""), message), site);
        }
    }

    /// Records why the instruction whose operands are in `scratch` was not added.
    #[cold]
    fn refuse(&mut self, finding: Finding, site: Site) {
        let mut own = Vec::<Operand>::new();
        let mut is_foreign = false;
        for element in &self.scratch.elements {
            let handle = Handle::from_bits(element.bits);
            match element.argument().value {
                Value::Register(_) | Value::Pointer(_) if self.owns(handle) => {
                    own.push(handle.register().into());
                }
                Value::Register(_) | Value::Pointer(_) => is_foreign = true,
                _ => {}
            }
        }
        match is_foreign {
            true => _ = self.stand_in(ValueType::Scalar(Type::B32), site),
            false => self.findings.push(finding),
        }
        // What it would have written must not be reported as unwritten too.
        self.function.push(Op::AssumeDefined, None, &own, site);
    }
}

#[cold]
fn misspelt(opcode: &str, error: &SpellingError, site: Site) -> Box<Finding> {
    let mut finding = Finding::new(FindingKind::Spelling, site.locate(""), error);
    finding.help.extend(
        nearest_spelling(opcode)
            .map(|nearest| format!("the nearest legal spelling is `{nearest}`")),
    );
    Box::new(finding)
}
