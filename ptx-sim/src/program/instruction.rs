//! What decoding makes of a statement.

use ptx_table::{Form, Modifier};

use super::Operand;
use crate::fault::Outcome;
use crate::machine::{Mask, Queue, Row, Undefined, Warp, Word};

type Body<T> = Box<dyn Fn(&mut Warp) -> Outcome<T> + Send + Sync>;

/// What a warp does at a statement.
///
/// The scheduler applies the guard. For an `.aligned` form it first gathers the warp's lanes, and
/// the accesses that it makes are the whole warp's.
pub(crate) enum Instruction {
    Run(Body<()>),
    /// Runs again and again, letting others run, until it returns true.
    Retry {
        waits_for: &'static str,
        attempt: Body<bool>,
    },
    /// Completes a queue's operations: all, or its closed groups but the newest so many.
    Wait {
        queue: Queue,
        newest: Option<u32>,
    },
    Collective(Box<Collective>),
    Barrier(Box<Barrier>),
    Branch(u32),
    BranchTable(Operand, Box<[u32]>),
    Call(Box<Call>),
    Return,
    Exit,
}

/// An exchange among the lanes of a mask, which may reach it at different statements.
pub(crate) struct Collective {
    /// Lanes meet only at statements of one form.
    pub(crate) form: &'static Form,
    pub(crate) members: Operand,
    /// Only `bar.warp.sync` does.
    pub(crate) orders_memory: bool,
    /// Each is an operand and one of its words. A predicate reads as 0 or 1.
    pub(crate) inputs: Vec<(Operand, usize)>,
    pub(crate) value: Operand,
    pub(crate) predicate: Operand,
    pub(crate) exchange: Exchanger,
    /// If it only moves its first input between lanes, how it does so.
    pub(crate) route: Option<Router>,
}

/// From the other two inputs, it sets the lane that each lane reads, and returns the predicate.
pub(crate) type Router = fn(&Row, &Row, &mut Row) -> Mask;

/// Takes the members that have not exited, and their inputs.
type Exchanger = Box<dyn Fn(Mask, &[Word]) -> Exchange + Send + Sync>;

/// What a [`Collective`] gives its value and its predicate.
pub(crate) type Exchange = (Word, Mask, Undefined);

/// An arrival at one of a block's sixteen barriers.
pub(crate) struct Barrier {
    pub(crate) number: Operand,
    /// How many threads it waits for; the whole block if absent.
    pub(crate) threads: Option<Operand>,
    pub(crate) action: BarrierAction,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BarrierAction {
    Arrive,
    Sync,
    Reduce { operation: Modifier, destination: Operand, predicate: Operand },
}

/// Where an argument or result of a call is, in whole words.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Register(Operand),
    Frame { offset: u32, words: u32 },
}

pub(crate) struct Call {
    pub(crate) callee: Callee,
    pub(crate) arguments: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
}

pub(crate) enum Callee {
    /// The index of a routine.
    Direct(usize),
    Indirect(Operand),
}

impl Instruction {
    /// For a hint, which changes nothing that a kernel can see.
    pub(crate) fn nothing() -> Self {
        Self::new(|_| Ok(()))
    }

    pub(crate) fn new(body: impl Fn(&mut Warp) -> Outcome + Send + Sync + 'static) -> Self {
        Self::Run(Box::new(body))
    }

    /// `waits_for` completes "waits for ..." in a deadlock's report.
    pub(crate) fn retry(
        waits_for: &'static str,
        attempt: impl Fn(&mut Warp) -> Outcome<bool> + Send + Sync + 'static,
    ) -> Self {
        Self::Retry { waits_for, attempt: Box::new(attempt) }
    }
}
