//! What an attempt at a launch takes for granted, so as to spare the full checks.
//!
//! Most kernels use memory *simply*: each byte is either only read, or written once and never read.
//! For a buffer that must hold throughout the launch, and for shared memory between any two barriers
//! of the whole block. No two such accesses can race, so two bits for each byte stand in for a
//! [shadow](crate::race::Shadow). The other bytes of a buffer may be reached by
//! [relaxed atomics](crate::memory::Atomics) alone.
//!
//! An access that breaks an assumption is a [`Setback`]. The launch then starts again without that
//! assumption, which mostly costs little, since its first block does as the others do.
//!
//! # Invariants
//!
//! - An attempt that ends has the results and warnings that one with no assumptions would have.
//! - No fault is reported from an attempt that assumes anything.

use smallvec::SmallVec;

/// After so many buffers have each cost an attempt, no buffer is taken to be simple.
const BUFFER_SETBACKS: usize = 3;

/// Why an attempt was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Setback {
    /// What one cluster does depends on another.
    Communication,
    /// The buffer in this slot of the heap is not used simply.
    Buffer(usize),
    /// Every buffer needs its shadow.
    AllBuffers,
    /// Shared memory is not used simply.
    SharedMemory,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Assumptions {
    /// That no cluster depends on another, so that each host thread can have its own.
    pub(crate) clusters_are_independent: bool,
    /// That all buffers but these are used simply; absent if none is taken to be.
    simple_buffers_except: Option<SmallVec<[usize; BUFFER_SETBACKS]>>,
    pub(crate) shared_memory_is_simple: bool,
}

impl Assumptions {
    pub(crate) const NONE: Self = Self {
        clusters_are_independent: false,
        simple_buffers_except: None,
        shared_memory_is_simple: false,
    };

    pub(crate) fn all() -> Self {
        Self {
            clusters_are_independent: true,
            simple_buffers_except: Some(SmallVec::new()),
            shared_memory_is_simple: true,
        }
    }

    pub(crate) fn has_simple_buffers(&self) -> bool {
        self.simple_buffers_except.is_some()
    }

    /// Whether all memory is taken to be simple.
    #[inline]
    pub(crate) fn leave_no_shadow(&self) -> bool {
        self.shared_memory_is_simple
            && self.simple_buffers_except.as_ref().is_some_and(SmallVec::is_empty)
    }

    #[inline]
    pub(crate) fn buffer_is_simple(&self, slot: usize) -> bool {
        self.simple_buffers_except.as_ref().is_some_and(|others| !others.contains(&slot))
    }

    /// Those that are left after `setback`, which are always fewer.
    pub(crate) fn after(mut self, setback: Setback) -> Self {
        match (setback, &mut self.simple_buffers_except) {
            (Setback::Buffer(slot), Some(others)) if others.len() < BUFFER_SETBACKS => {
                others.push(slot);
            }
            (Setback::Buffer(_) | Setback::AllBuffers, _) => self.simple_buffers_except = None,
            (Setback::SharedMemory, _) => self.shared_memory_is_simple = false,
            // Clusters that meet pass data too, and often only at the launch's end.
            (Setback::Communication, _) => {
                self.clusters_are_independent = false;
                self.simple_buffers_except = None;
            }
            (Setback::Fault, _) => return Self::NONE,
        }
        self
    }
}
