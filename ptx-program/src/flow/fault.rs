//! What a walk can find.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashSet;

use crate::RegisterId;

/// Why a register has no value. A number is the index of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// It comes from this register, which nothing had written. A strict walk reports that sooner.
    Unwritten(RegisterId),
    /// The step that wrote it has a guard, which may have been false.
    Guarded(u32),
    /// The step that wrote it has one register as two destinations.
    Repeated(u32),
    /// The walker has [said](super::Flow::lose_writes) that what this step wrote is gone.
    Lost(u32),
}

/// What is wrong with a register at a step. A number is the index of another step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// It is read where nothing has written it.
    Unwritten {
        /// Whether that is so on every path.
        never: bool,
    },
    /// It must be defined, and may not be.
    Undefined(Cause),
    /// It is touched while the asynchronous instruction that this step issued has it.
    InFlight(u32),
    /// An asynchronous instruction takes it, with no fence since this step touched it.
    Unfenced(u32),
    /// The same, where this step only gave it a constant. ptxas moves that before the fence.
    FilledLate(u32),
}

/// A fault with its place.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    /// The index of the step.
    pub at: usize,
    /// The register. One past the body's last stands for the carry flag.
    pub register: RegisterId,
    /// What is wrong.
    pub fault: Fault,
}

/// A mistake is reported where it first shows, and a step once for each kind.
#[derive(Default)]
pub(super) struct Faults {
    found: Vec<Found>,
    mistakes: FxHashSet<Fault>,
    places: FxHashSet<(Discriminant<Fault>, usize)>,
}

impl Faults {
    #[cold]
    pub fn add(&mut self, at: usize, register: RegisterId, fault: Fault) {
        let is_new = match fault {
            Fault::Unwritten { .. } => {
                self.mistakes.insert(Fault::Undefined(Cause::Unwritten(register)))
            }
            // Whether one reader stands for another is for the walker to say.
            Fault::Undefined(Cause::Lost(_)) => true,
            Fault::Undefined(_)
            | Fault::InFlight(_)
            | Fault::Unfenced(_)
            | Fault::FilledLate(_) => self.mistakes.insert(fault),
        };
        if is_new && self.places.insert((discriminant(&fault), at)) {
            self.found.push(Found { at, register, fault });
        }
    }

    /// Whether a fault might go away if each loop's first turn were told from the others.
    pub fn may_be_cleared(&self) -> bool {
        self.found.iter().any(|found| !matches!(found.fault, Fault::InFlight(_)))
    }

    pub fn into_sorted(mut self) -> Vec<Found> {
        self.found.sort_by_key(|found| found.at);
        self.found
    }
}
