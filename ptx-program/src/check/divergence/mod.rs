//! `.aligned` instructions that provably only part of a warp reaches.
//!
//! A condition that depends on nothing but thread indices and constants is evaluated for every
//! thread of the block. So `tid / 32 == 3` passes, `tid < 48` does not, and the rest is let be.
//!
//! - A thread that meets any other condition is taken to go both ways. So the set of threads at a
//!   block holds all that can come there, and a thread outside the set certainly does not.
//! - A lane that ends earlier in the text, while others of its warp go on, is not missed. One that
//!   branches round the instruction is missed, even if it then ends.

mod values;

use ptx_table::{Form, Target, Traits};
use values::Values;

use crate::{Block, Body, CallGraph, Callee, ControlFlow, Diagnostic, Function, Module};
use crate::{Operation, Place, Rule, Statement, Visit};

const WARP: usize = ptx_table::WARP_THREADS as usize;
const MAX_WARPS: usize = Target::MAX_BLOCK_THREADS as usize / WARP;

/// Where the extents of a kernel's blocks come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockShape {
    /// Only from its directives and its known launch.
    Stated,
    /// Without those, a kernel that never asks for its thread's row has blocks of one row.
    Guessed,
}

/// An instruction that a whole warp must execute.
type Aligned = (&'static Form, Place);

impl Module {
    /// Finds the `.aligned` instructions, and the calls that lead to one, that only part of a warp
    /// reaches.
    #[doc(hidden)]
    pub fn divergence(&self, shape: BlockShape) -> Vec<Diagnostic> {
        let own = |function: &Function| function.statements.iter().find_map(own_aligned);
        let mut aligned: Vec<_> = self.functions.iter().map(own).collect();
        if aligned.iter().all(Option::is_none) {
            return Vec::new();
        }
        let direct = |function: &Function| {
            let callees = function.statements.iter().filter_map(|it| self.callee(it));
            callees.map(|callee| ((), callee)).collect()
        };
        CallGraph::new(self.functions.iter().map(direct).collect()).spread_to_callers(&mut aligned);
        let mut found = Vec::new();
        for (function, _) in self.functions.iter().zip(&aligned).filter(|(_, it)| it.is_some()) {
            let needs_warp =
                |it: &Statement| own_aligned(it).or_else(|| aligned[self.callee(it)?]);
            check(function, shape, needs_warp, &mut found);
        }
        found
    }

    /// The index of the function that a statement calls by name.
    fn callee(&self, statement: &Statement) -> Option<usize> {
        let Operation::Call(call) = statement.operation else { return None };
        let Callee::Direct(id) = call.callee else { return None };
        Some(self.definition(id).index())
    }
}

fn own_aligned(statement: &Statement) -> Option<Aligned> {
    let (form, _) = statement.operation.instruction()?;
    form.traits().contains(Traits::ALIGNED).then(|| (form, statement.place()))
}

/// Some threads of a block.
#[derive(Clone, Copy, Default)]
struct Threads {
    /// The lanes of each warp.
    warps: [u32; MAX_WARPS],
    /// The statement whose guard left out some lanes of a warp, if one did.
    split_by: Option<usize>,
}

impl Threads {
    fn of(values: impl Iterator<Item = bool>) -> Self {
        let mut threads = Self::default();
        for (thread, value) in values.enumerate() {
            threads.warps[thread / WARP] |= u32::from(value) << (thread % WARP);
        }
        threads
    }

    fn add(&mut self, others: &Self) {
        self.warps.iter_mut().zip(others.warps).for_each(|(own, others)| *own |= others);
        self.split_by = self.split_by.or(others.split_by);
    }

    /// Whether some warp has lanes here, and lacks others that are `expected`.
    fn splits_a_warp(&self, expected: &Self) -> bool {
        self.warps.iter().zip(expected.warps).any(|(&here, all)| here != 0 && all & !here != 0)
    }

    /// Stops expecting the lanes that may end while others of their warp certainly do not.
    fn excuse(&mut self, ending: &Self) {
        for (expected, ending) in self.warps.iter_mut().zip(ending.warps) {
            if *expected & !ending != 0 {
                *expected &= !ending;
            }
        }
    }
}

/// The threads that may leave a block by its last statement, and those that may go straight on.
fn ways_out(values: &mut Values, block: &Block, here: Threads) -> [Threads; 2] {
    match block.statements.clone().last().filter(|_| block.leaves) {
        Some(last) => values.part(here, last),
        None => [Threads::default(), here],
    }
}

/// The threads that may come to each block.
fn arrivals(values: &mut Values, graph: &ControlFlow) -> Vec<Threads> {
    let mut arrived = vec![Threads::default(); graph.blocks.len()];
    let everyone = values.everyone();
    arrived[0] = everyone;
    // Those that go round a loop were at its head before, so one pass is enough.
    for &visit in &graph.order {
        let Visit::Block(index) = visit else { continue };
        let here = &mut arrived[index];
        // A split that has healed is not to blame for a later one.
        here.split_by = here.split_by.filter(|_| here.splits_a_warp(&everyone));
        let block = &graph.blocks[index];
        let [leaving, staying] = ways_out(values, block, *here);
        block.jumps.iter().for_each(|&target| arrived[target].add(&leaving));
        block.next.iter().for_each(|&next| arrived[next].add(&staying));
    }
    arrived
}

fn check(
    function: &Function,
    shape: BlockShape,
    needs_warp: impl Fn(&Statement) -> Option<Aligned>,
    found: &mut Vec<Diagnostic>,
) {
    let Some(graph) = ControlFlow::for_checks(function) else { return };
    let body = Body::of(function, |_| false);
    let mut values = Values::new(function, &body, shape);
    let mut expected = values.everyone();
    for (block, here) in graph.blocks.iter().zip(arrivals(&mut values, &graph)) {
        for at in block.statements.clone() {
            let statement = &function.statements[at];
            let Some(aligned) = needs_warp(statement) else { continue };
            let [running, _] = values.part(here, at);
            if let Some(condition) = running.split_by.filter(|_| running.splits_a_warp(&expected)) {
                found.push(report(statement, aligned, &function.statements[condition]));
            }
        }
        if block.jumps.is_empty() {
            let [ending, _] = ways_out(&mut values, block, here);
            expected.excuse(&ending);
        }
    }
}

fn report(statement: &Statement, (form, place): Aligned, condition: &Statement) -> Diagnostic {
    let message = format!("every thread of a warp must execute `{form}`, but only some get here");
    let mut warning = Diagnostic::of(Rule::Divergent, statement.place(), message);
    if matches!(statement.operation, Operation::Call(_)) {
        warning = warning.with_related(place, "the call leads to it here");
    }
    warning.with_related(condition.place(), "this condition differs within a warp")
}
