//! Finds the effects that lie outside the scopes on an axis, where every thread along it has them.
//!
//! ```text
//! red.add [count], 1            exposed on thread_x: it would count four times
//! if tid.x == 0 { red.add … }   outside too, but one thread is chosen
//! thread_loop(thread_x) 0, 4 { red.add … }
//! ```

use ptx_table::{Effect, Space, SpecialRegister, Traits, Type, Variation};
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
    /// The axes whose own index it does. A predicate has only those of which it picks one value.
    indices: Axes,
    /// The axes along which it differs in another way, as the lane and `tid < n` do.
    varies: Axes,
    /// The pointer that it was last loaded through.
    loaded_from: Option<Register>,
}

impl Sources {
    fn with(self, other: Self) -> Self {
        Self {
            indices: self.indices.with(other.indices),
            varies: self.varies.with(other.varies),
            loaded_from: other.loaded_from.or(self.loaded_from),
        }
    }

    /// The same, for a condition that may hold for several values of an index.
    fn loosely(self) -> Self {
        Self { indices: Axes::default(), varies: self.varies.with(self.indices), ..self }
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
    // What decided that some threads have left early. A scope's own turns do not count.
    let mut left = Sources::default();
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
        let tests = place.tests.with(left);
        for axis in Axis::ALL.into_iter().filter(|&axis| !place.scopes.has(axis)) {
            let most = if tests.indices.has(axis) {
                Risk::Chosen
            } else if tests.varies.with(operands.varies).with(operands.indices).has(axis) {
                Risk::Aware
            } else {
                Risk::Multiplies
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

        if statement.op.is_loop() {
            place.tests = place.tests.with(operands.loosely());
        }
        let mut result = result_sources(function, statement, operands).with(place.tests);
        if let Some((axis, _)) =
            Extent::of_scope(function, statement).filter(|(_, it)| *it != Extent::ONE)
        {
            result.indices = result.indices.with(Axes::of(axis));
            place.scopes = place.scopes.with(Axes::of(axis));
        }
        registers.extend(function.writes(statement).map(|register| (register, result)));
        let terminates = statement.op.traits().contains(Traits::TERMINATES);
        if terminates || matches!(statement.op, Op::Return | Op::Break | Op::Continue) {
            let Sources { indices, varies, .. } = place.tests;
            let [indices, varies] = [indices, varies].map(|axes| axes.without(place.scopes));
            left = left.with(Sources { indices, varies, loaded_from: None });
        } else if statement.op == Op::End {
            open.pop();
        } else if statement.op.opens_block() {
            open.push(place);
        }
    }
    found
}

/// What a statement's results depend on, given what its `operands` do.
fn result_sources(function: &Function, statement: &Statement, operands: Sources) -> Sources {
    use ScalarOp::{Eq, Ge, Gt, Le, Lt, Ne};
    let varying = |varies| operands.loosely().with(Sources { varies, ..Sources::default() });
    let gives_predicate =
        function.writes(statement).any(|it| function.type_of(it) == ValueType::Scalar(Type::Pred));
    match (statement.op, function.operands(statement).last()) {
        (Op::Compute(Eq | Ne), _)
        | (Op::Compute(Lt | Ge), Some(Operand::Integer(1)))
        | (Op::Compute(Le | Gt), Some(Operand::Integer(0))) => operands,
        (Op::Compute(op), _) if op.is_comparison() => operands.loosely(),
        (Op::Call { .. }, _) => varying(Axes::ALL),
        (Op::Instruction { form, .. }, _) => match form.effect() {
            Effect::Collective => varying(Axes::THREADS),
            Effect::Memory => {
                Sources { loaded_from: first_address(function, statement), ..operands.loosely() }
            }
            _ if gives_predicate => operands.loosely(),
            Effect::Pure | Effect::Volatile | Effect::Control => operands,
        },
        (
            Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!()
            | control_flow!()
            | gpu_scope!(),
            _,
        ) => operands,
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
            let address = first_address(function, statement);
            let repeats =
                form.traits().contains(Traits::IDEMPOTENT) && operands.loaded_from != address;
            (sharers(function, address), if repeats { Risk::Repeats } else { Risk::Multiplies })
        }
        Op::Debug(Debug::Assert | Debug::Require, _)
        | Op::Instruction { .. }
        | Op::Launch(_)
        | Op::AssumeDefined
        | one_value!()
        | control_flow!()
        | gpu_scope!() => return Exposures::default(),
    };
    let anywhere = Axis::ALL.map(|axis| axes.has(axis).then_some((risk, statement.site)));
    Exposures { anywhere, ..Exposures::default() }
}

/// An instruction's first address, which is the one that it writes if it writes any.
fn first_address(function: &Function, statement: &Statement) -> Option<Register> {
    let mut places = statement.op.leaves().iter().zip(function.operands(statement));
    places.find(|(leaf, _)| leaf.is_address)?.1.register()
}

/// The axes along which threads share the memory at `address`.
fn sharers(function: &Function, address: Option<Register>) -> Axes {
    match address.map(|register| function.type_of(register)) {
        None | Some(ValueType::Pointer(Space::Local, _)) => Axes::default(),
        Some(ValueType::Pointer(Space::Shared | Space::Tensor, _)) => Axes::THREADS,
        Some(_) => Axes::ALL,
    }
}
