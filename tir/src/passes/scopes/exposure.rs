//! Finds the effects that lie outside the scopes on an axis, where every thread along it has them.
//!
//! ```text
//! red.add [count], 1            exposed on thread_x: it would count four times
//! if tid.x == 0 { red.add … }   outside too, but one thread is chosen
//! thread_loop(thread_x) 0, 4 { red.add … }
//! ```

use ptx_table::{Effect, Space, SpecialRegister, Traits, Variation};
use rustc_hash::FxHashMap;

use super::summary::Summary;
use super::{Axes, Extent};
use crate::ir::*;

/// How bad it is that every thread along an axis gets to an effect.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Risk {
    /// A test of the index along the axis chooses the threads that have it.
    Chosen,
    /// It depends on which thread has it, so it may be meant for each.
    Aware,
    /// It stores one value again, which does harm only if something else writes there meanwhile.
    Repeats,
    /// It adds up.
    Multiplies,
}

/// For each axis, the worst effect outside its scopes.
#[derive(Clone, Copy, Default)]
pub(super) struct Exposures {
    pub anywhere: [Option<(Risk, Site)>; 6],
    /// Among those that are inside a scope on another axis.
    pub in_other_scope: [Option<(Risk, Site)>; 6],
}

fn keep_worst(worst: &mut Option<(Risk, Site)>, risk: Risk, site: Site) {
    if worst.is_none_or(|(known, _)| risk > known) {
        *worst = Some((risk, site));
    }
}

/// What a value depends on.
#[derive(Clone, Copy, Default)]
struct Sources {
    /// The axes whose own index it does.
    indices: Axes,
    /// The axes along which it differs in another way, as the lane does.
    varies: Axes,
    memory: bool,
}

impl Sources {
    fn with(self, other: Self) -> Self {
        Self {
            indices: self.indices.with(other.indices),
            varies: self.varies.with(other.varies),
            memory: self.memory || other.memory,
        }
    }

    fn of_special(special: SpecialRegister) -> Self {
        match Axis::ALL.into_iter().find(|axis| axis.special() == special) {
            Some(axis) => Self { indices: Axes::of(axis), ..Self::default() },
            None if special.variation() == Variation::Thread => {
                Self { varies: Axes::THREADS, ..Self::default() }
            }
            None => Self::default(),
        }
    }
}

/// Where a statement is.
#[derive(Clone, Copy, Default)]
struct Place {
    scopes: Axes,
    /// What the conditions around it depend on.
    tests: Sources,
}

/// `summaries` has one for each function that `body` may call.
pub(super) fn exposures(
    function: &Function,
    body: &[Statement],
    summaries: &[Summary],
) -> Exposures {
    let mut found = Exposures::default();
    let mut registers: FxHashMap<Register, Sources> = FxHashMap::default();
    let mut open: Vec<Place> = Vec::new();
    // What decided that some threads have returned. A scope's own turns do not count.
    let mut returned = Sources::default();
    for statement in body {
        let of = |register| registers.get(&register).copied().unwrap_or_default();
        let mut place = open.last().copied().unwrap_or_default();
        place.tests =
            place.tests.with(statement.guard.map(|guard| of(guard.register)).unwrap_or_default());
        let operands = function.operands(statement).iter().map(|operand| match *operand {
            Operand::Special(special) => Sources::of_special(special),
            other => other.register().map(of).unwrap_or_default(),
        });
        let operands = operands.fold(Sources::default(), Sources::with);

        let own = own_exposures(function, statement, operands, summaries);
        let tests = place.tests.with(returned);
        for axis in Axis::ALL.into_iter().filter(|&axis| !place.scopes.has(axis)) {
            let most = match () {
                () if tests.indices.has(axis) => Risk::Chosen,
                () if tests.varies.with(operands.varies).with(operands.indices).has(axis) => {
                    Risk::Aware
                }
                () => Risk::Multiplies,
            };
            let at = axis as usize;
            let beside =
                if place.scopes == Axes::default() { own.in_other_scope } else { own.anywhere };
            for (worst, exposure) in [
                (&mut found.anywhere[at], own.anywhere[at]),
                (&mut found.in_other_scope[at], beside[at]),
            ] {
                exposure.inspect(|&(risk, site)| keep_worst(worst, risk.min(most), site));
            }
        }

        let mut result = operands.with(place.tests).with(result_sources(statement.op));
        if let Some((axis, _)) =
            Extent::of_scope(function, statement).filter(|(_, it)| *it != Extent::ONE)
        {
            result.indices = result.indices.with(Axes::of(axis));
            place.scopes = place.scopes.with(Axes::of(axis));
        }
        registers.extend(function.writes(statement).map(|register| (register, result)));
        if statement.op == Op::Return {
            let indices = place.tests.indices.without(place.scopes);
            returned = returned.with(Sources { indices, ..place.tests });
        } else if statement.op == Op::End {
            open.pop();
        } else if statement.op.opens_block() {
            open.push(place);
        }
    }
    found
}

/// What a statement's results depend on beyond its operands.
fn result_sources(op: Op) -> Sources {
    let effect = if let Op::Instruction { form, .. } = op { form.effect() } else { Effect::Pure };
    Sources {
        varies: if effect == Effect::Collective { Axes::THREADS } else { Axes::default() },
        memory: effect == Effect::Memory || op.callee().is_some(),
        ..Sources::default()
    }
}

/// Those of one statement, wherever it stands.
fn own_exposures(
    function: &Function,
    statement: &Statement,
    operands: Sources,
    summaries: &[Summary],
) -> Exposures {
    let (axes, risk) = match statement.op {
        Op::Call { callee, .. } => return summaries[callee.index()].exposures,
        Op::Debug(Debug::Printf, _) => (Axes::ALL, Risk::Multiplies),
        Op::Instruction { form, .. }
            if form.effect() == Effect::Memory && !form.traits().contains(Traits::LOADS) =>
        {
            let repeats = form.traits().contains(Traits::STORES) && !operands.memory;
            (sharers(function, statement), if repeats { Risk::Repeats } else { Risk::Multiplies })
        }
        _ => return Exposures::default(),
    };
    let anywhere = Axis::ALL.map(|axis| axes.has(axis).then_some((risk, statement.site)));
    Exposures { anywhere, ..Exposures::default() }
}

/// The axes along which threads share what an instruction writes, which its first address names.
fn sharers(function: &Function, statement: &Statement) -> Axes {
    let mut places = statement.op.leaves().iter().zip(function.operands(statement));
    let address =
        places.find(|(leaf, _)| leaf.is_address).and_then(|(_, operand)| operand.register());
    match address.map(|register| function.type_of(register)) {
        None | Some(ValueType::Pointer(Space::Local, _)) => Axes::default(),
        Some(ValueType::Pointer(Space::Shared | Space::Tensor, _)) => Axes::THREADS,
        Some(_) => Axes::ALL,
    }
}
