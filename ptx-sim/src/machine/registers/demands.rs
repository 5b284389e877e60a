//! Operands that must be defined, or the same in every lane.

use crate::fault::{FaultKind, Outcome, Violation};
use crate::machine::{Cause, Mask, Undefined, Value, WARP, Warp, lanes_of, mask_where};
use crate::program::{Operand, Storage};

impl Warp<'_> {
    /// An operand that must be defined; `role` completes "... reaches", as in "an address".
    pub(crate) fn read_defined<T: Value>(
        &self,
        operand: Operand,
        role: &str,
    ) -> Outcome<[T; WARP]> {
        let lanes = self.read(operand);
        self.require_defined(lanes.undefined, role)?;
        Ok(lanes.values)
    }

    /// An operand that must be defined, and the same in every active lane.
    pub(crate) fn read_uniform<T: Value + PartialEq>(
        &self,
        operand: Operand,
        role: &str,
    ) -> Outcome<T> {
        let values = self.view::<T>(operand);
        if !values.is_defined {
            self.require_defined(self.undefined_in(operand, T::BYTES), role)?;
        }
        let first = values.get(self.first_lane());
        let is_register = operand.storage == Storage::Register;
        let differ = if is_register { mask_where(|lane| values.get(lane) != first) } else { 0 };
        self.require_uniform(differ, role).and(Ok(first))
    }

    /// As [`read_uniform`](Self::read_uniform), for a predicate.
    pub(crate) fn read_uniform_predicate(&self, operand: Operand, role: &str) -> Outcome<bool> {
        let (holds, undefined) = self.read_predicate(operand);
        self.require_defined(undefined, role)?;
        let first = holds >> self.first_lane() & 1 != 0;
        self.require_uniform(if first { !holds } else { holds }, role).and(Ok(first))
    }

    /// Faults if an active lane is one of those that `differ` from the first.
    fn require_uniform(&self, differ: Mask, role: &str) -> Outcome {
        let Some(lane) = lanes_of(self.active & differ).next() else { return Ok(()) };
        let message = format!("{role} must be the same in every lane");
        Err(Violation::new(FaultKind::InvalidOperand, message).in_lane(lane))
    }

    /// Faults if an active lane is undefined; `role` completes "... reaches".
    #[inline]
    pub(crate) fn require_defined(&self, undefined: Undefined, role: &str) -> Outcome {
        match undefined.lanes() & self.active {
            lanes if lanes != 0 && self.launch.refuses_undefined() => {
                Err(self.undefined_fault(undefined, role).in_lane(lanes.trailing_zeros() as usize))
            }
            _ => Ok(()),
        }
    }

    /// As [`require_defined`](Self::require_defined), for a branch or guard. A compare-and-swap loop
    /// goes round by comparing what it expected with what it got, whatever is undefined in both.
    #[inline]
    pub(crate) fn require_decided(&self, undefined: Undefined) -> Outcome {
        match undefined.cause {
            _ if undefined.lanes() & self.active == 0 => {}
            Cause::Surround => {}
            Cause::Guess => self.note_branch_on(undefined),
            _ => self.require_defined(undefined, "a branch or guard")?,
        }
        Ok(())
    }

    #[cold]
    fn undefined_fault(&self, undefined: Undefined, role: &str) -> Violation {
        let Undefined { cause, origin, .. } = undefined;
        let pc = if origin == Undefined::UNREAD { self.pc } else { origin };
        self.world.undefined_fault((cause, Some(pc)), role, self.site(), self.launch)
    }
}
