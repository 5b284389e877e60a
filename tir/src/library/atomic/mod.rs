//! Any read-modify-write as one atomic step, by a loop around `atom.cas`.

mod address;
mod forward;

use ptx_stubs::{B16, B32, B64, Bf16x2, Data, F16x2, Scalar, StateSpace, bf16, f16};
use ptx_table::Space;

use crate::build::Owner;
use crate::ir::Op;
use crate::{E4m3x2, E5m2x2, FindingKind, Integer, Kernel, Predicate, Ptr, Reg};

/// A value of 16, 32 or 64 bits, as atomic updates and collectives take.
#[diagnostic::on_unimplemented(message = "`{Self}` does not have 16, 32 or 64 bits")]
pub trait Word: Data {
    #[doc(hidden)]
    type Bits: Integer;
}

macro_rules! words {
    ($($bits:ty: $($ty:ty),*;)*) => {$($(
        impl Word for $ty {
            type Bits = $bits;
        }
    )*)*};
}

words! {
    u16: u16, i16, f16, bf16, E4m3x2, E5m2x2, B16;
    u32: u32, i32, f32, F16x2, Bf16x2, B32;
    u64: u64, i64, f64, B64;
}

/// How the spaces that have atomics are spelt in an opcode.
fn atomic_space(space: Space) -> Option<&'static str> {
    match space {
        Space::Generic => Some(""),
        Space::Global => Some(".global"),
        Space::Shared => Some(".shared"),
        Space::SharedCluster => Some(".shared::cluster"),
        Space::Local | Space::Const | Space::Param | Space::Tensor => None,
    }
}

impl<T: Word, S: StateSpace> Ptr<T, S> {
    /// Replaces the element with `update(element)` as one atomic step, and returns what it held.
    ///
    /// `update` runs again whenever another thread got there first, so it should have no effects.
    /// The step is relaxed, at the scope of the GPU, and compares bits, so a NaN does not stall it.
    ///
    /// The new value always comes from the value that is compared. To that end, an `ld` inside
    /// `update` becomes that value where it provably reads this element, stays where it provably
    /// does not, and otherwise chooses by comparing the two addresses at run time.
    ///
    /// ```
    /// # use tir::prelude::*;
    /// Module::build("saturating_add", |k| {
    ///     let total = k.param::<Ptr<f32>>("total");
    ///     k.device_entry(Launch::new(8, 32), || {
    ///         total.atomic_update(|current| (current + 1.0).min(100.0));
    ///     });
    /// })?
    /// .compile(Target::Sm80)?;
    /// # Ok::<(), tir::Error>(())
    /// ```
    #[track_caller]
    pub fn atomic_update(self, update: impl FnOnce(Reg<T>) -> Reg<T>) -> Reg<T> {
        let k = Kernel::current();
        let seen = k.reg::<T::Bits>();
        let bits = T::TYPE.bits();
        let Some(space) = atomic_space(S::SPACE) else {
            k.report(FindingKind::Operand, "only global and shared memory have atomics");
            k.assume_defined(seen);
            return seen.bitcast();
        };
        // A copy, which `update` cannot move.
        let target = self.cast::<T>();
        k.instruction(&format!("ld.relaxed.gpu{space}.b{bits}"), (seen.element(), target));
        let compared = k.reg::<T::Bits>();
        let length = || k.draft().function.statements.len();
        k.open(Op::Loop, &[], Owner::Library("`atomic_update`"));
        compared.set(seen);
        let start = length();
        let new = update(compared.bitcast());
        let body = start..length();
        let operands = (seen.element(), target, compared.element(), new.element());
        k.instruction(&format!("atom.relaxed.gpu{space}.cas.b{bits}"), operands);
        k.mark(Op::Break, Some(seen.eq(compared).parts()));
        k.close();
        forward::forward_loads(&k, body, target, compared);
        seen.bitcast()
    }

    /// Updates a vector of `N` elements lane by lane: each is an [`atomic_update`](Self::atomic_update)
    /// of its own, by `update(lane, element)`. Returns what each held.
    #[track_caller]
    pub fn atomic_update_vector<const N: usize>(
        self,
        mut update: impl FnMut(usize, Reg<T>) -> Reg<T>,
    ) -> [Reg<T>; N] {
        let mut previous = Kernel::current().regs();
        for (lane, previous) in previous.iter_mut().enumerate() {
            *previous = (self + lane).atomic_update(|current| update(lane, current));
        }
        previous
    }
}
