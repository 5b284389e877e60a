//! `.aligned` instructions that provably only part of a warp reaches.
//!
//! A condition that depends on nothing but thread indices and constants is evaluated for every
//! thread of the block. So `tid / 32 == 3` passes, `tid < 48` does not, and the rest is let be.
//!
//! - A thread that meets any other condition is taken to go both ways. So the set of threads at a
//!   block holds all that can come there, and a thread outside the set certainly does not.
//! - A thread that may have ended by then is not missed.

use std::rc::Rc;

use ptx_table::{Form, Special, SpecialRegister, Target, Traits};
use rustc_hash::FxHashMap;

use crate::step::Meaning;
use crate::{
    Body, CallGraph, Callee, ControlFlow, Diagnostic, Function, FunctionKind, Module, Operand,
};
use crate::{Operation, Place, RegisterId, Rule, Statement, Term, Visit};

const WARP: usize = ptx_table::WARP_THREADS as usize;
const MAX_WARPS: usize = Target::MAX_BLOCK_THREADS as usize / WARP;
/// The most operations that are evaluated in one function, counting each thread's.
const MAX_EVALUATIONS: usize = 1 << 23;

/// An instruction that a whole warp must execute.
type Aligned = (&'static Form, Place);

impl Module {
    /// Finds the `.aligned` instructions, and the calls that lead to one, that only part of a warp
    /// reaches. With `guesses_block`, a kernel that never asks for its thread's row, and does not say
    /// what its blocks are, is taken to have blocks of one row.
    pub fn divergence(&self, guesses_block: bool) -> Vec<Diagnostic> {
        let own = |function: &Function| function.statements.iter().find_map(own_aligned);
        let mut aligned: Vec<_> = self.functions.iter().map(own).collect();
        let direct = |function: &Function| {
            let callees = function.statements.iter().filter_map(|it| self.callee(it));
            callees.map(|callee| ((), callee)).collect()
        };
        CallGraph::new(self.functions.iter().map(direct).collect()).spread_to_callers(&mut aligned);
        let mut found = Vec::new();
        for (function, _) in self.functions.iter().zip(&aligned).filter(|(_, it)| it.is_some()) {
            let needs_warp =
                |it: &Statement| own_aligned(it).or_else(|| aligned[self.callee(it)?]);
            check(function, guesses_block, needs_warp, &mut found);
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

    /// Whether some warp has lanes here, and others of `everyone` that are neither here nor `ended`.
    fn splits_a_warp(&self, everyone: &Self, ended: &Self) -> bool {
        let missing = |warp: usize| everyone.warps[warp] & !self.warps[warp] & !ended.warps[warp];
        (0..MAX_WARPS).any(|warp| self.warps[warp] != 0 && missing(warp) != 0)
    }
}

fn check(
    function: &Function,
    guesses_block: bool,
    needs_warp: impl Fn(&Statement) -> Option<Aligned>,
    found: &mut Vec<Diagnostic>,
) {
    let graph = ControlFlow::of(function);
    if !graph.has_plain_loops() {
        return;
    }
    let body = Body::of(function);
    let mut values = Values::new(function, &body, guesses_block);
    let everyone = values.everyone();
    let mut arrived = vec![Threads::default(); graph.blocks.len()];
    arrived[0] = everyone;
    let mut ended = Threads::default();
    // Those that go round a loop were at its head before, so one pass is enough.
    for &visit in &graph.order {
        let Visit::Block(index) = visit else { continue };
        let block = &graph.blocks[index];
        let mut here = arrived[index];
        here.split_by = here.split_by.filter(|_| here.splits_a_warp(&everyone, &ended));
        for at in block.statements.clone() {
            let statement = &function.statements[at];
            let Some(aligned) = needs_warp(statement) else { continue };
            let [running, _] = values.part(here, at);
            if let Some(condition) =
                running.split_by.filter(|_| running.splits_a_warp(&everyone, &ended))
            {
                found.push(report(statement, aligned, &function.statements[condition]));
            }
        }
        let [leaving, staying] = match block.statements.clone().last().filter(|_| block.leaves) {
            Some(last) => values.part(here, last),
            None => [Threads::default(), here],
        };
        if block.jumps.is_empty() {
            ended.add(&leaving);
        }
        block.jumps.iter().for_each(|&target| arrived[target].add(&leaving));
        block.next.iter().for_each(|&next| arrived[next].add(&staying));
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

/// The longest row of threads that a kernel allows, unless it seems to expect several rows.
fn row_of_threads(function: &Function) -> Option<[u32; 3]> {
    let is_across_rows = |operand: &Operand| {
        let Term::Special(SpecialRegister { special, part }) = operand.term else { return false };
        matches!(special, Special::Tid | Special::Ntid) && part != Some(0)
    };
    let most = function.tuning.max_threads.unwrap_or([Target::MAX_BLOCK_THREADS, 1, 1]);
    let is_one_row = function.kind == FunctionKind::Entry
        && most[1..] == [1, 1]
        && !function.operands.iter().any(is_across_rows);
    is_one_row.then_some(most)
}

/// The values of registers in each thread, worked out on demand.
struct Values<'a> {
    body: &'a Body<'a>,
    /// The extents of the block. Without them, only the lane is known, and one warp stands for all.
    block: Option<[u32; 3]>,
    /// Whether those extents are certain, and not only the most that a row of threads can have.
    is_exact: bool,
    threads: usize,
    /// The index of each register's write, if it has only one.
    writes: Vec<Option<usize>>,
    known: FxHashMap<RegisterId, Option<Rc<[u64]>>>,
    evaluations: usize,
}

impl<'a> Values<'a> {
    fn new(function: &Function, body: &'a Body<'a>, guesses_block: bool) -> Self {
        let size = |block: &[u32; 3]| block.iter().fold(1_u32, |all, &one| all.saturating_mul(one));
        let exact = function.launch.block.or(function.tuning.required_threads);
        let block = exact.or_else(|| row_of_threads(function).filter(|_| guesses_block));
        let block = block.filter(|block| (1..=Target::MAX_BLOCK_THREADS).contains(&size(block)));
        let is_written_once = body.written_once();
        let mut writes = vec![None; body.registers.len()];
        for (at, step) in body.steps.iter().enumerate() {
            for register in step.writes().filter(|register| is_written_once[register.index()]) {
                writes[register.index()] = Some(at);
            }
        }
        Self {
            body,
            block,
            is_exact: exact.is_some(),
            threads: block.map_or(WARP, |block| size(&block) as usize),
            writes,
            known: FxHashMap::default(),
            evaluations: 0,
        }
    }

    fn everyone(&self) -> Threads {
        Threads::of(std::iter::repeat_n(true, self.threads))
    }

    /// Those of `threads` for which the guard of the step at `at` may hold, and may not.
    fn part(&mut self, threads: Threads, at: usize) -> [Threads; 2] {
        let Some(guard) = self.body.steps[at].guard else { return [threads, Threads::default()] };
        let Some(values) = self.register(guard.register) else { return [threads; 2] };
        let holds = Threads::of(values.iter().map(|&value| (value != 0) != guard.negated));
        let sides = |warp: usize| {
            [holds.warps[warp], !holds.warps[warp]].map(|it| it & threads.warps[warp])
        };
        let splits = (0..MAX_WARPS).any(|warp| !sides(warp).contains(&0));
        let split_by = threads.split_by.or(splits.then_some(at));
        [0, 1]
            .map(|side| Threads { warps: std::array::from_fn(|warp| sides(warp)[side]), split_by })
    }

    /// Evaluates `wanted` after what it depends on, with a stack in place of recursion.
    fn register(&mut self, wanted: RegisterId) -> Option<Rc<[u64]>> {
        let mut pending = vec![wanted];
        while let Some(&register) = pending.last() {
            let write =
                self.writes[register.index()].filter(|_| !self.known.contains_key(&register));
            let step = write.map(|at| &self.body.steps[at]);
            let meaning = step.and_then(|step| step.meaning(&self.body.registers));
            // Only what is written earlier is followed, so there is no cycle.
            let sources = meaning.iter().flat_map(|meaning| meaning.sources);
            let mut unknown = sources
                .filter_map(|operand| operand.term.register())
                .filter(|it| !self.known.contains_key(it) && self.writes[it.index()] < write);
            if let Some(source) = unknown.next() {
                pending.push(source);
                continue;
            }
            let is_leader = step.and_then(|step| step.elected()) == Some(register);
            let value = match meaning {
                Some(meaning) => self.evaluate(meaning),
                None => is_leader.then(|| self.each(|thread| u64::from(thread % WARP as u64 == 0))),
            };
            self.known.entry(register).or_insert(value);
            pending.pop();
        }
        self.known[&wanted].clone()
    }

    fn each(&self, value: impl Fn(u64) -> u64) -> Rc<[u64]> {
        (0..self.threads as u64).map(value).collect()
    }

    fn evaluate(&mut self, Meaning { op, ty, result, sources }: Meaning) -> Option<Rc<[u64]>> {
        self.evaluations += self.threads;
        if self.evaluations > MAX_EVALUATIONS {
            return None;
        }
        let source = |at: usize| self.operand(sources[at], op.source_type(at, ty, result));
        let [a, b, c] = [source(0)?, source(1)?, source(2)?];
        (0..self.threads).map(|at| op.evaluate(result, ty, &[a[at], b[at], c[at]])).collect()
    }

    fn operand(&self, operand: &Operand, ty: ptx_table::Type) -> Option<Rc<[u64]>> {
        match operand.term {
            Term::Register(register) => self.known.get(&register)?.clone(),
            Term::Constant(constant) => Some(self.each(|_| constant.bits(ty))),
            Term::Special(special) => self.special(special),
            Term::Sink
            | Term::Variable(_)
            | Term::Element { .. }
            | Term::Function(_)
            | Term::Label(_)
            | Term::BranchTargets(_) => None,
        }
    }

    fn special(&self, SpecialRegister { special, part }: SpecialRegister) -> Option<Rc<[u64]>> {
        if special == Special::Laneid {
            return Some(self.each(|thread| thread % WARP as u64));
        }
        let block = self.block?.map(u64::from);
        let axis = usize::from(part?);
        let extent = *block.get(axis)?;
        let inner: u64 = block[..axis].iter().product();
        match special {
            Special::Tid => Some(self.each(|thread| thread / inner % extent)),
            Special::Ntid if self.is_exact => Some(self.each(|_| extent)),
            _ => None,
        }
    }
}
