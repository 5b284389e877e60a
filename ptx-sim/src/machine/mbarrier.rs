//! The state of an mbarrier object. It is kept beside shared memory, as its bits are opaque.

use std::fmt;

use super::{Cluster, Mask, Semantics};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::memory::{Location, Region};
use crate::race::{Claim, Clock, Custom, Grounds, Order, Scope};

/// The most arrivals or bytes that a phase can count.
const MAX_COUNT: i64 = (1 << 20) - 1;

/// What arrivals have released. Only the threads of the mbarrier's own block can wait for it.
#[derive(Clone, Default)]
struct Arrived {
    from_own_block: Clock,
    from_other_blocks: Clock,
}

#[derive(Default)]
pub(crate) struct Mbarrier {
    /// The arrivals that each new phase starts with.
    pub(crate) expected: u32,
    pub(crate) pending: u32,
    /// The bytes still to be transferred; negative if they came before they were expected.
    pub(crate) bytes: i64,
    /// How many phases are complete.
    pub(crate) phase: u32,
    /// What has been released to it.
    gathered: Arrived,
    /// What had been when the last phase completed.
    completed: Arrived,
}

fn invalid(message: String) -> Violation {
    Violation::new(FaultKind::InvalidOperand, message)
}

/// Across an arrival or a wait whose scope does not hold the other thread.
fn out_of_scope(claim: Claim) -> Option<Claim> {
    Some(claim.known()?.weakened(Grounds::Custom(Custom::BlockScope)))
}

impl Mbarrier {
    pub(crate) fn new(count: u32) -> Outcome<Self> {
        if !(1..=MAX_COUNT).contains(&count.into()) {
            return Err(invalid(format!("an mbarrier counts 1 to {MAX_COUNT}, not {count}")));
        }
        Ok(Self { expected: count, pending: count, ..Self::default() })
    }

    /// Keeps what an arrival releases with `scope`, for those who wait for this phase or a later one.
    pub(crate) fn release(&mut self, clock: &Clock, is_remote: bool, scope: Scope) {
        match (is_remote, scope >= Scope::Cluster) {
            (false, _) => self.gathered.from_own_block.join(clock),
            (true, true) => self.gathered.from_other_blocks.join(clock),
            (true, false) => self.gathered.from_other_blocks.join_as(clock, out_of_scope),
        }
    }

    /// Gives `lanes`, whose wait has ended, what the complete phases released.
    pub(crate) fn acquire(&self, order: &mut Order, lanes: Mask, semantics: Semantics) {
        let Arrived { from_own_block, from_other_blocks } = &self.completed;
        for (distance, clock) in
            [(Scope::Block, from_own_block), (Scope::Cluster, from_other_blocks)]
        {
            let in_scope =
                |claim| if distance <= semantics.scope { Some(claim) } else { out_of_scope(claim) };
            if semantics.acquires {
                order.acquire_as(lanes, clock, in_scope);
            } else {
                order.acquire_as(lanes, clock, |claim| in_scope(claim)?.observed(distance));
                order.acquire_as(lanes, clock, Claim::executed);
            }
        }
    }

    pub(crate) fn arrive(&mut self, count: u32) -> Outcome {
        self.pending = self.pending.checked_sub(count).ok_or_else(|| {
            invalid(format!("{count} more arrive at an mbarrier that waits for {}", self.pending))
        })?;
        self.advance();
        Ok(())
    }

    /// Adds to the bytes that the phase waits for.
    pub(crate) fn transact(&mut self, bytes: i64) -> Outcome {
        self.bytes += bytes;
        if self.bytes.abs() > MAX_COUNT {
            return Err(invalid(format!("an mbarrier cannot count {} bytes", self.bytes)));
        }
        self.advance();
        Ok(())
    }

    fn advance(&mut self) {
        if self.pending == 0 && self.bytes == 0 {
            self.phase = self.phase.wrapping_add(1);
            self.pending = self.expected;
            self.completed.clone_from(&self.gathered);
        }
    }
}

impl fmt::Display for Mbarrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { phase, pending, expected, bytes, .. } = self;
        write!(f, "whose phase {phase} lacks {pending} of {expected} arrivals and {bytes} bytes")
    }
}

impl Cluster {
    /// The mbarrier at `at`.
    pub(crate) fn mbarrier(&mut self, at: Location) -> Outcome<&mut Mbarrier> {
        at.aligned(8)?;
        self.mbarriers.get_mut(&at).ok_or_else(|| match at.region {
            Region::Shared(_) => {
                let message = format!("no mbarrier has been initialised at {at}");
                Violation::new(FaultKind::UninitializedSharedRead, message)
            }
            _ => invalid(format!("an mbarrier must be in shared memory, not at {at}")),
        })
    }
}
