//! Finds the cells whose provenance is the same throughout a launch, whatever path it takes.
//!
//! A cell goes from unwritten to fixed to varying and never back, so each flow is looked at only a
//! few times.

use ptx_program::FunctionId;
use rustc_hash::FxHashMap;

use super::flows::{Equality, Flow, Flows, Source};
use super::{Moment, Origins, Provenance};
use crate::program::Program;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unwritten,
    Fixed(Provenance),
    Varies,
    /// Not every write to it is seen, so it cannot be followed either.
    Lost,
}

/// What a launch knows of its addresses. A [`Source::Cell`] here is one that varies.
#[derive(Default)]
pub(crate) struct Pointers {
    pub(super) origins: Origins,
    /// The address operands that may come from an origin, by operation and place.
    pub(super) addresses: FxHashMap<(u32, u16), Source>,
    /// The flows into cells that vary, by operation.
    pub(super) flows: FxHashMap<(u32, Moment), Vec<Flow>>,
    /// The tests that may find pointers from different origins equal, by operation.
    pub(super) equalities: FxHashMap<u32, Equality>,
}

impl Pointers {
    /// `functions` are a kernel and all that it may call.
    pub(crate) fn new(program: &Program, functions: &[FunctionId], origins: Origins) -> Self {
        if origins.is_empty() {
            return Self::default();
        }
        let all = Flows::read(program, functions, &origins);
        let states = solve(&all);
        let settle = |source| match state_of(source, &states) {
            State::Fixed(provenance) => Source::Fixed(provenance),
            State::Unwritten | State::Lost => Source::Fixed(Provenance::Unknown),
            State::Varies => source,
        };
        let mut pointers = Self { origins, ..Self::default() };
        for (place, base) in all.addresses {
            match settle(base) {
                Source::Fixed(provenance) if provenance.origin().is_none() => {}
                base => _ = pointers.addresses.insert(place, base),
            }
        }
        let varying =
            all.flows.into_iter().filter(|flow| states[flow.to as usize] == State::Varies);
        for flow in varying {
            let flow = Flow { sources: flow.sources.map(settle), ..flow };
            pointers.flows.entry((flow.pc, flow.moment)).or_default().push(flow);
        }
        for (pc, equality) in all.equalities {
            match equality.map(|(rows, source)| (rows, settle(source))) {
                [(_, Source::Fixed(a)), (_, Source::Fixed(b))] if a.origin() == b.origin() => {}
                equality => _ = pointers.equalities.insert(pc, equality),
            }
        }
        pointers
    }

    /// Whether anything must be followed as the kernel runs.
    #[inline]
    pub(crate) fn need_following(&self) -> bool {
        !(self.flows.is_empty() && self.equalities.is_empty())
    }
}

fn state_of(source: Source, states: &[State]) -> State {
    match source {
        Source::Fixed(provenance) => State::Fixed(provenance),
        Source::Cell(cell) => states[cell as usize],
    }
}

/// What a flow gives its cell. Until all its sources are written, it gives an undefined value.
fn evaluate(flow: &Flow, states: &[State]) -> State {
    let mut sources = flow.sources.map(|_| Provenance::Unknown);
    let mut varies = false;
    for (known, source) in sources.iter_mut().zip(flow.sources) {
        match state_of(source, states) {
            State::Unwritten => return State::Unwritten,
            State::Fixed(provenance) => *known = provenance,
            State::Varies => varies = true,
            State::Lost => {}
        }
    }
    if varies { State::Varies } else { State::Fixed(flow.rule.apply(sources)) }
}

fn solve(all: &Flows) -> Vec<State> {
    let mut states = vec![State::Unwritten; all.cell_count()];
    all.lost.iter().for_each(|&cell| states[cell as usize] = State::Lost);
    let mut readers = vec![Vec::new(); states.len()];
    for flow in &all.flows {
        for source in flow.sources {
            if let Source::Cell(cell) = source {
                readers[cell as usize].push(flow);
            }
        }
    }
    let mut pending: Vec<_> = all.flows.iter().rev().collect();
    while let Some(flow) = pending.pop() {
        let old = states[flow.to as usize];
        let new = match (old, evaluate(flow, &states)) {
            (State::Lost, _) | (_, State::Unwritten) => old,
            (State::Unwritten, given) => given,
            (_, given) if given == old => old,
            (State::Fixed(_) | State::Varies, _) => State::Varies,
        };
        if new != old {
            states[flow.to as usize] = new;
            pending.extend(&readers[flow.to as usize]);
        }
    }
    states
}
