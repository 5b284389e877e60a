//! PTX instructions: from a builder or from a spelling, with or without a guard.

use std::marker::PhantomData;

use ptx_stubs::{Emitter, Lower, Operands, mode};
use ptx_table::{Form, Spelling, SpellingError, Type, Value, nearest_spelling};

use super::kernel::{Draft, RECENT_FORMS};
use super::register::Handle;
use super::{Kernel, Predicate};
use crate::ir::{Guard, Op, Operand, Request, Site, ValueType};
use crate::{Finding, Kind};

/// A kernel under a guard; see [`Kernel::when`].
#[derive(Clone, Copy)]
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
        self.kernel.draft().emit_opcode(opcode, &operands, self.guard, self.keep, Site::caller());
    }
}

impl<Mode> Emitter for Guarded<'_, Mode> {
    type Mode = Mode;

    #[inline]
    #[track_caller]
    fn emit(self, spelling: &Spelling, operands: &dyn Lower) {
        self.kernel.draft().emit_spelling(
            spelling,
            operands,
            self.guard,
            self.keep,
            Site::caller(),
        );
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

    fn emit_spelling(
        &mut self,
        spelling: &Spelling,
        operands: &dyn Lower,
        guard: Condition,
        keep: bool,
        site: Site,
    ) {
        // Most entries are used in the same form again and again, which saves hashing the spelling.
        let recent = &mut self.recent[usize::from(spelling.entry_index()) % RECENT_FORMS];
        let form = match recent
            .filter(|form| form.spelling() == *spelling)
            .or_else(|| self.forms.get(spelling).copied())
        {
            Some(form) => Ok(*recent.insert(form)),
            None => Form::get(*spelling).inspect(|&form| _ = self.forms.insert(*spelling, form)),
        };
        let form = form.map_err(|error| misspelt(&spelling.to_string(), &error, site));
        self.emit(form, operands, guard, keep, site);
    }

    fn emit_opcode(
        &mut self,
        opcode: &str,
        operands: &dyn Lower,
        guard: Condition,
        keep: bool,
        site: Site,
    ) {
        let form = match self.opcodes.get(opcode) {
            Some(&form) => Ok(form),
            None => {
                Form::parse(opcode).inspect(|&form| _ = self.opcodes.insert(opcode.into(), form))
            }
        };
        self.emit(
            form.map_err(|error| misspelt(opcode, &error, site)),
            operands,
            guard,
            keep,
            site,
        );
    }

    fn emit(
        &mut self,
        form: Result<&'static Form, Box<Finding>>,
        operands: &dyn Lower,
        guard: Condition,
        keep: bool,
        site: Site,
    ) {
        self.scratch.arguments.clear();
        self.scratch.payloads.clear();
        operands.lower_all(&mut self.scratch);
        let guard = guard.map(|guard| self.guard(guard, site));
        if self.scratch_registers().any(|handle| !self.owns(handle)) {
            self.stand_in(ValueType::Scalar(Type::B32), site);
        } else {
            let outcome = form.and_then(|form| {
                let request = Request { form, operands: &self.scratch, guard, keep, site };
                let refused =
                    |(kind, message)| Box::new(Finding::new(kind, site.locate(""), message));
                self.function.push_instruction(request).map_err(refused)
            });
            let Err(finding) = outcome else { return };
            self.findings.push(*finding);
        }
        // What the refused instruction would have written must not be reported as unwritten too.
        let own = self.scratch_registers().filter(|&handle| self.owns(handle));
        let registers: Vec<Operand> = own.map(|handle| handle.register().into()).collect();
        self.function.push(Op::AssumeDefined, None, &registers, site);
    }

    #[inline]
    fn scratch_registers(&self) -> impl Iterator<Item = Handle> {
        let elements = self.scratch.arguments.iter().zip(&self.scratch.payloads);
        let registers = elements.filter(|(argument, _)| {
            matches!(argument.value, Value::Register(_) | Value::Pointer(_))
        });
        registers.map(|(_, payload)| Handle::from_bits(payload.bits))
    }
}

#[cold]
fn misspelt(opcode: &str, error: &SpellingError, site: Site) -> Box<Finding> {
    let mut finding = Finding::new(Kind::Spelling, site.locate(""), error);
    finding.help.extend(
        nearest_spelling(opcode)
            .map(|nearest| format!("the nearest legal spelling is `{nearest}`")),
    );
    Box::new(finding)
}
