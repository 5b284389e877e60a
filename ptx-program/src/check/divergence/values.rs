//! Evaluates, for each thread of a block, what depends only on its index and on constants.

use std::rc::Rc;

use ptx_table::{ScalarOp, Special, SpecialRegister, Target, Type};
use rustc_hash::FxHashMap;

use super::{BlockShape, MAX_WARPS, Threads, WARP};
use crate::step::Meaning;
use crate::{Body, Function, FunctionKind, Operand, RegisterId, Term};

/// The most operations that are evaluated in one function, counting each thread's.
const MAX_EVALUATIONS: usize = 1 << 23;

/// What gives a register its one value: `op(sources)`, worked in `ty`.
struct Definition {
    op: ScalarOp,
    ty: Type,
    result: Type,
    sources: [Operand; 3],
}

fn definition(body: &Body, at: usize) -> Option<Definition> {
    let Meaning { op, ty, result, sources } = body.steps[at].meaning(&body.registers)?;
    Some(Definition { op, ty, result, sources: sources.map(|source| *source) })
}

/// The choice that `@p mov d, a; @!p mov d, b` makes, where the second is the step at `at`.
fn select(body: &Body, at: usize) -> Option<Definition> {
    let [first, second] = [at.checked_sub(1)?, at].map(|at| &body.steps[at]);
    let guard = first.guard.filter(|&guard| second.guard == Some(!guard))?;
    let [yes, no] = [definition(body, at - 1)?, definition(body, at)?];
    let are_copies = yes.op == ScalarOp::Copy && no.op == ScalarOp::Copy;
    let [a, b] = if guard.negated { [&no, &yes] } else { [&yes, &no] }.map(|it| it.sources[0]);
    let sources = [a, b, Term::Register(guard.register).into()];
    (are_copies && first.operands[0] == second.operands[0]).then_some(Definition {
        op: ScalarOp::Select,
        sources,
        ..yes
    })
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
pub(super) struct Values<'a> {
    body: &'a Body<'a>,
    /// The extents of the block. Without them, only the lane is known, and one warp stands for all.
    block: Option<[u32; 3]>,
    /// Whether those extents are certain, and not only the most that a row of threads can have.
    is_exact: bool,
    threads: usize,
    /// The index of each register's last write, if it has only one value.
    writes: Vec<Option<usize>>,
    known: FxHashMap<RegisterId, Option<Rc<[u64]>>>,
    evaluations: usize,
}

impl<'a> Values<'a> {
    pub fn new(function: &Function, body: &'a Body<'a>, shape: BlockShape) -> Self {
        let size = |block: &[u32; 3]| block.iter().fold(1_u32, |all, &one| all.saturating_mul(one));
        let exact = function.launch.block.or(function.tuning.required_threads);
        let block =
            exact.or_else(|| row_of_threads(function).filter(|_| shape == BlockShape::Guessed));
        let block = block.filter(|block| (1..=Target::MAX_BLOCK_THREADS).contains(&size(block)));
        let mut writes = vec![None; body.registers.len()];
        let mut is_written = vec![false; body.registers.len()];
        body.parameters.iter().for_each(|register| is_written[register.index()] = true);
        for (at, step) in body.steps.iter().enumerate() {
            for register in step.writes().map(RegisterId::index) {
                let is_first = !std::mem::replace(&mut is_written[register], true);
                let completes =
                    at > 0 && writes[register] == Some(at - 1) && select(body, at).is_some();
                writes[register] = (is_first || completes).then_some(at);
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

    pub fn everyone(&self) -> Threads {
        Threads::of(std::iter::repeat_n(true, self.threads))
    }

    /// Those of `threads` for which the guard of the step at `at` may hold, and may not.
    pub fn part(&mut self, threads: Threads, at: usize) -> [Threads; 2] {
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
            let meaning =
                write.and_then(|at| select(self.body, at).or_else(|| definition(self.body, at)));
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

    fn evaluate(
        &mut self,
        Definition { op, ty, result, sources }: Definition,
    ) -> Option<Rc<[u64]>> {
        self.evaluations += self.threads;
        if self.evaluations > MAX_EVALUATIONS {
            return None;
        }
        let source = |at: usize| self.operand(&sources[at], op.source_type(at, ty, result));
        let [a, b, c] = [source(0)?, source(1)?, source(2)?];
        (0..self.threads).map(|at| op.evaluate(result, ty, &[a[at], b[at], c[at]])).collect()
    }

    fn operand(&self, operand: &Operand, ty: Type) -> Option<Rc<[u64]>> {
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
