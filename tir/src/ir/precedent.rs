//! A short cut for an instruction that is like the last one of its form, as most in a long kernel
//! are. The table judges only operands' outlines and integers, so for equal ones its verdict stands.

use ptx_table::{Form, Outline};

use super::instruction::operand;
use super::{Function, Op, Operand, Request, Statement};
use crate::FindingKind;
use crate::list::List;

/// A form, and what the table last took with it.
pub(crate) struct Precedent {
    pub form: &'static Form,
    verdict: Option<Verdict>,
    /// Each element's outline and bits.
    elements: Vec<(Outline, u64)>,
    /// The operand that each became.
    operands: Vec<Operand>,
}

#[derive(Clone, Copy)]
struct Verdict {
    guarded: bool,
    keep: bool,
    signature: u16,
    written: u16,
    /// Whether another constant need only suit its own place.
    constants_are_free: bool,
}

impl Precedent {
    pub fn new(form: &'static Form) -> Self {
        Self { form, verdict: None, elements: Vec::new(), operands: Vec::new() }
    }

    /// Does what [`Function::push_instruction`] does.
    #[inline(always)]
    pub fn push(
        &mut self,
        function: &mut Function,
        request: &Request,
    ) -> Result<(), (FindingKind, String)> {
        let start = function.arena.len();
        let Some(Verdict { signature, keep, written, .. }) =
            self.follow(&mut function.arena, request)
        else {
            function.arena.truncate(start);
            return self.set(function, request);
        };
        let op = Op::Instruction { form: self.form, signature, keep, written };
        let (start, end) = (start as u32, function.arena.len() as u32);
        function.statements.push(Statement {
            op,
            guard: request.guard,
            start,
            end,
            site: request.site,
        });
        Ok(())
    }

    /// Appends the request's operands, as far as the precedent holds for them.
    #[inline(always)]
    fn follow(&self, arena: &mut List<Operand>, request: &Request) -> Option<Verdict> {
        let verdict = self.verdict?;
        if (verdict.guarded, verdict.keep) != (request.guard.is_some(), request.keep)
            || self.elements.len() != request.elements.len()
        {
            return None;
        }
        // Changing copies in place is quicker than putting new operands together.
        let start = arena.len();
        arena.extend_from_slice(&self.operands);
        let places = self.elements.iter().zip(request.elements).zip(&mut arena[start..]);
        for (at, ((&(outline, bits), element), operand)) in places.enumerate() {
            match operand {
                _ if outline != element.outline => return None,
                Operand::Register { register, offset, .. } => {
                    *register = request.register(element)?;
                    *offset = element.offset.try_into().ok()?;
                }
                _ if bits == element.bits => {}
                constant => *constant = self.other_constant(at, request)?,
            }
        }
        Some(verdict)
    }

    #[inline(never)]
    fn other_constant(&self, at: usize, request: &Request) -> Option<Operand> {
        let signature = self.verdict.filter(|verdict| verdict.constants_are_free)?.signature;
        let leaf = &self.form.signatures()[usize::from(signature)].leaves[at];
        let argument = request.elements[at].argument();
        operand(request, leaf, &argument, &request.elements[at])
            .filter(|_| leaf.takes(argument.value))
    }

    #[inline(never)]
    fn set(
        &mut self,
        function: &mut Function,
        request: &Request,
    ) -> Result<(), (FindingKind, String)> {
        let before = function.statements.len();
        function.push_instruction(request)?;
        // One that needed other statements before it is no precedent.
        if let [statement] = &function.statements[before..]
            && let Op::Instruction { form, signature, keep, written } = statement.op
        {
            let (guarded, constants_are_free) =
                (request.guard.is_some(), form.ignores_integers(signature.into()));
            self.verdict = Some(Verdict { guarded, keep, signature, written, constants_are_free });
            self.elements.clear();
            self.elements.extend(request.elements.iter().map(|it| (it.outline, it.bits)));
            function.operands(statement).clone_into(&mut self.operands);
        }
        Ok(())
    }
}
