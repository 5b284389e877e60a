//! Hints on how long L2 should keep what an access touches.

use crate::{Kernel, Modifier, Reg};

/// The operand of `.L2::cache_hint`. Make it once, outside the loop that uses it.
#[derive(Clone, Copy, Debug)]
pub struct CachePolicy(Reg<u64>);

impl CachePolicy {
    /// For data that is used once, and should not push other data out.
    #[track_caller]
    pub fn evict_first(k: &Kernel) -> Self {
        Self::of(k, Modifier::L2EvictFirst)
    }

    /// For data that other blocks will soon use too.
    #[track_caller]
    pub fn evict_last(k: &Kernel) -> Self {
        Self::of(k, Modifier::L2EvictLast)
    }

    #[track_caller]
    fn of(k: &Kernel, priority: Modifier) -> Self {
        let bits = k.reg::<u64>();
        k.instruction(&format!("createpolicy.fractional{priority}.b64"), (bits,));
        Self(bits)
    }

    /// The policy, in a register of the caller's own.
    #[track_caller]
    pub fn bits(self) -> Reg<u64> {
        Kernel::current().snapshot(self.0)
    }
}
