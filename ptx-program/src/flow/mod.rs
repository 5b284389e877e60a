//! Follows values through a function, to find reads of what is unwritten, undefined or in flight.
//!
//! A walk goes through the steps in order, as if every branch had been turned into guards. A set of
//! threads is a [`Formula`] over the values of the function's predicates.
//!
//! # Invariants
//!
//! - [`Flow::here`] is the threads that reach the step at hand. The walker sets it, since only the
//!   walker knows how control passes between steps.
//! - A thread that has ended may stay in `here`, which keeps formulas small. It is then not in
//!   [`Flow::alive`], and nothing is reported of it.
//! - Each register has a formula for the threads that have written it, and one for those in which it
//!   is defined. A read is sound if the live threads that read it are all in the formula.
//! - Two conditions that are not known to be related are taken to be independent. So a fault means
//!   that the read could not be proved sound, and not that some input makes it go wrong.
//! - No operation on formulas takes more than a fixed number of steps, and no step is walked more
//!   than a fixed number of times on average. Past either limit the walk stays silent.
//!
//! # Example
//!
//! ```text
//!                               here    %x is defined in
//!     @%p ld.u32 %x, [%a];      all     p
//!     @!%p bra done;            all     p
//!     st.u32 [%b], %x;          p       p                  sound
//! done:
//!     st.u32 [%c], %x;          all     p                  a fault
//! ```

mod fault;
mod flight;
mod graph;
mod leniency;
mod logic;
mod loops;
mod numbers;
mod predicates;
mod transfer;

pub use fault::{Cause, Fault, Found};
pub(crate) use graph::walk_graph;
pub use logic::{Formula, Logic};
pub use loops::Turns;
use numbers::{Number, Numbers};
use ptx_table::Type;
use rustc_hash::FxHashSet;

use crate::{Body, Guard, RegisterId};

/// How much a body is forgiven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rigor {
    /// Every read of an unwritten register is a fault, as is every undefined value that leaves its
    /// thread.
    Strict,
    /// What compilers do on purpose is let be: they copy undefined values, leave padding unwritten,
    /// and copy registers that are in flight.
    Lenient,
}

/// What is known of one register.
#[derive(Clone, Copy)]
struct State {
    written: Formula,
    defined: Formula,
    /// A predicate's value.
    value: Formula,
    /// Changes with every write, so that two reads of one version see one value.
    version: Number,
    /// What the last write computed, and the threads that ran it.
    last: (Number, Formula),
    /// Why it is not defined in the other threads.
    cause: Option<Cause>,
}

impl State {
    /// After a write by every thread, of a value about which nothing is known.
    fn of_version(version: Number) -> Self {
        Self {
            written: Formula::TRUE,
            defined: Formula::TRUE,
            value: Formula::FALSE,
            version,
            last: (version, Formula::TRUE),
            cause: None,
        }
    }

    /// Whether every thread has a value in it.
    #[inline]
    fn is_whole(&self) -> bool {
        self.written == Formula::TRUE && self.defined == Formula::TRUE
    }
}

/// Where a value is defined, and why it is not elsewhere.
#[derive(Clone, Copy)]
struct Definedness {
    threads: Formula,
    cause: Option<Cause>,
}

impl Definedness {
    const EVERYWHERE: Self = Self { threads: Formula::TRUE, cause: None };

    fn nowhere(cause: Cause) -> Self {
        Self { threads: Formula::FALSE, cause: Some(cause) }
    }
}

/// The state of one walk.
pub struct Flow<'a> {
    /// Where all of its formulas are kept.
    pub logic: Logic,
    /// The threads that reach the step at hand.
    pub here: Formula,
    /// The threads that have not ended.
    pub alive: Formula,
    body: &'a Body<'a>,
    rigor: Rigor,
    /// Whether this is the second walk, which tells paths apart that the first does not.
    is_thorough: bool,
    /// The index of the step at hand.
    at: usize,
    /// One for each register, then one for the carry flag.
    states: Vec<State>,
    numbers: Numbers,
    comparisons: predicates::Comparisons,
    flights: flight::Flights,
    budget: loops::Budget,
    /// Generic pointers to local or shared memory, which only a lenient walk needs.
    scratch_pointers: FxHashSet<RegisterId>,
    reached: Vec<bool>,
    faults: fault::Faults,
}

/// What a walk has found.
pub struct Outcome {
    /// In the order of their steps.
    pub faults: Vec<Found>,
    /// Whether any thread may run each step.
    pub reached: Vec<bool>,
}

/// Has `walk` take a [`Flow`] through `body`, once or twice.
pub fn follow(body: &Body, rigor: Rigor, mut walk: impl FnMut(&mut Flow)) -> Outcome {
    let mut flow = Flow::new(body, rigor, false);
    walk(&mut flow);
    // Telling each loop's first turn from the others doubles the work at every level of nesting,
    // and can only clear a fault. So it is done where one needs clearing.
    if flow.faults.may_be_cleared() {
        flow = Flow::new(body, rigor, true);
        walk(&mut flow);
    }
    Outcome { faults: flow.faults.into_sorted(), reached: flow.reached }
}

impl<'a> Flow<'a> {
    fn new(body: &'a Body<'a>, rigor: Rigor, is_thorough: bool) -> Self {
        let mut numbers = Numbers::new(body);
        let version = numbers.fresh();
        let unwritten = |index| State {
            written: Formula::FALSE,
            defined: Formula::FALSE,
            cause: (rigor == Rigor::Lenient).then_some(Cause::Unwritten(RegisterId(index))),
            ..State::of_version(version)
        };
        let mut flow = Self {
            logic: Logic::new(),
            here: Formula::TRUE,
            alive: Formula::TRUE,
            body,
            rigor,
            is_thorough,
            at: 0,
            states: (0..=body.registers.len() as u32).map(unwritten).collect(),
            numbers,
            comparisons: Default::default(),
            flights: flight::Flights::new(body),
            budget: loops::Budget::new(body, is_thorough),
            scratch_pointers: match rigor {
                Rigor::Strict => FxHashSet::default(),
                Rigor::Lenient => leniency::scratch_pointers(body),
            },
            reached: vec![false; body.steps.len()],
            faults: Default::default(),
        };
        for &parameter in &body.parameters {
            flow.write(parameter, Formula::TRUE, Definedness::EVERYWHERE, None);
        }
        flow
    }

    /// The register that stands for the carry flag, which is one past the body's own.
    fn carry(&self) -> RegisterId {
        RegisterId(self.body.registers.len() as u32)
    }

    #[inline]
    fn is_predicate(&self, register: RegisterId) -> bool {
        self.body.registers.get(register.index()) == Some(&Type::Pred)
    }

    /// Whether `fact` holds for every live thread among `threads`, or that cannot be told.
    #[inline]
    pub fn holds(&mut self, threads: Formula, fact: Formula) -> bool {
        fact == Formula::TRUE || fact == threads || self.logic.implies(threads, fact) || {
            let live = self.logic.and(threads, self.alive);
            self.logic.implies(live, fact)
        }
    }

    /// `threads` go no further.
    pub fn end(&mut self, threads: Formula) {
        let alive = self.logic.and_not(self.alive, threads);
        if alive != Formula::TOO_BIG {
            self.alive = alive;
        }
    }

    /// Whether the walk so far has found that a thread may run the step at `at`.
    pub fn has_reached(&self, at: usize) -> bool {
        self.reached[at]
    }

    /// What the step at `at` wrote is gone for the threads here, and to read it is a fault.
    pub fn lose_writes(&mut self, at: usize) {
        for register in self.body.steps[at].writes() {
            self.write(register, self.here, Definedness::nowhere(Cause::Lost(at as u32)), None);
        }
    }

    /// `threads` read a register, which may be undefined.
    #[inline]
    fn read(&mut self, register: RegisterId, threads: Formula) -> Definedness {
        let State { written, defined, cause, .. } = self.states[register.index()];
        if self.rigor == Rigor::Strict && !self.holds(threads, written) {
            let never = written == Formula::FALSE;
            self.faults.add(self.at, register, Fault::Unwritten { never });
            return Definedness::EVERYWHERE;
        }
        if self.holds(threads, defined) {
            return Definedness::EVERYWHERE;
        }
        if let Some(cause @ Cause::Lost(_)) = cause {
            self.faults.add(self.at, register, Fault::Undefined(cause));
            return Definedness::EVERYWHERE;
        }
        Definedness { threads: defined, cause }
    }

    /// `threads` read a register that must be defined.
    #[inline]
    fn consume(&mut self, register: RegisterId, threads: Formula) {
        if let Some(cause) = self.read(register, threads).cause {
            self.faults.add(self.at, register, Fault::Undefined(cause));
        }
    }

    /// `threads` compute `result` from a register, among others.
    #[inline]
    fn absorb(&mut self, result: &mut Definedness, register: RegisterId, threads: Formula) {
        let source = self.read(register, threads);
        if source.threads != Formula::TRUE {
            result.threads = self.logic.and(result.threads, source.threads);
            result.cause = result.cause.or(source.cause);
        }
    }

    /// `threads` write a register. A predicate gets `value`, if that is known.
    #[inline(always)]
    fn write(
        &mut self,
        register: RegisterId,
        threads: Formula,
        Definedness { threads: defined, cause }: Definedness,
        value: Option<Formula>,
    ) {
        let old = self.states[register.index()];
        let mut new = State { defined, cause, ..State::of_version(self.numbers.fresh()) };
        if threads != Formula::TRUE {
            new.written = self.logic.or(threads, old.written);
            new.defined = self.logic.choose(threads, defined, old.defined);
            new.cause = cause.or(old.cause);
        }
        if self.is_predicate(register) {
            let value = value.unwrap_or_else(|| self.logic.unknown());
            let merged = if old.written == Formula::FALSE {
                value
            } else {
                self.logic.choose(threads, value, old.value)
            };
            new.value = if merged == Formula::TOO_BIG { self.logic.unknown() } else { merged };
        }
        self.states[register.index()] = new;
    }

    /// The threads in which a guard holds.
    fn truth(&mut self, guard: Guard) -> Formula {
        let value = self.states[guard.register.index()].value;
        if guard.negated { self.logic.not(value) } else { value }
    }
}
