//! A short cut for an instruction that is like the last one of its form, as most in a long kernel
//! are. The table judges only operands' outlines and integers, so for equal ones its verdict stands.

use ptx_table::{Form, Outline};

use super::instruction::operand;
use super::{Function, List, Op, Operand, Request, Statement};
use crate::Kind;

/// A form, and what the table last took with it.
pub(crate) struct Precedent {
    pub form: &'static Form,
    /// The statement's operation, and whether it had a guard and `preserve_dst`.
    taken: Option<(Op, [bool; 2])>,
    /// Each element's outline and bits, and the operand that it became.
    operands: Vec<(Outline, u64, Operand)>,
    /// Whether another constant need only suit its own place.
    constants_are_free: bool,
}

impl Precedent {
    pub fn new(form: &'static Form) -> Self {
        Self { form, taken: None, operands: Vec::new(), constants_are_free: false }
    }

    /// Does what [`Function::push_instruction`] does.
    #[inline]
    pub fn push(
        &mut self,
        function: &mut Function,
        request: &Request,
    ) -> Result<(), (Kind, String)> {
        let start = function.arena.len();
        let Some(op) = self.follow(&mut function.arena, request) else {
            function.arena.truncate(start);
            return self.set(function, request);
        };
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
    #[inline]
    fn follow(&self, arena: &mut List<Operand>, request: &Request) -> Option<Op> {
        let (op, flags) = self.taken?;
        if flags != [request.guard.is_some(), request.keep]
            || self.operands.len() != request.elements.len()
        {
            return None;
        }
        // Changing copies in place is quicker than putting new operands together.
        let start = arena.len();
        arena.reserve(self.operands.len());
        arena.extend(self.operands.iter().map(|(.., operand)| *operand));
        let places = self.operands.iter().zip(request.elements).zip(&mut arena[start..]);
        for (at, ((&(outline, bits, _), element), operand)) in places.enumerate() {
            match operand {
                _ if outline != element.outline => return None,
                Operand::Register { register, offset, .. } => {
                    *register = request.register(element)?;
                    *offset = element.offset.try_into().ok()?;
                }
                _ if bits == element.bits => {}
                constant => *constant = self.other_constant(op, at, request)?,
            }
        }
        Some(op)
    }

    #[inline(never)]
    fn other_constant(&self, op: Op, at: usize, request: &Request) -> Option<Operand> {
        let (leaf, element) = (&op.leaves()[at], &request.elements[at]);
        let argument = element.argument();
        operand(request, leaf, &argument, element)
            .filter(|_| self.constants_are_free && leaf.takes(argument.value))
    }

    #[inline(never)]
    fn set(&mut self, function: &mut Function, request: &Request) -> Result<(), (Kind, String)> {
        let before = function.statements.len();
        function.push_instruction(request)?;
        // One that needed other statements before it is no precedent.
        if let [statement] = &function.statements[before..]
            && let Op::Instruction { signature, .. } = statement.op
        {
            self.taken = Some((statement.op, [request.guard.is_some(), request.keep]));
            self.constants_are_free = self.form.ignores_integers(signature.into());
            self.operands.clear();
            for (element, &operand) in request.elements.iter().zip(function.operands(statement)) {
                self.operands.push((element.outline, element.bits, operand));
            }
        }
        Ok(())
    }
}
