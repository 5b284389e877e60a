//! `.aligned` instructions that provably only part of a warp reaches.
//!
//! A condition that depends on nothing but thread indices and constants is evaluated for every
//! thread of the block. So `tid / 32 == 3` passes, `tid < 48` does not, and the rest is let be.

use std::rc::Rc;

use ptx_table::{Special, Target, Traits};
use rustc_hash::FxHashMap;

use super::Report;
use super::calls::CallGraph;
use super::meaning::{Meaning, elected, meaning};
use crate::FindingKind;
use crate::ir::*;

const WARP: usize = ptx_table::WARP_THREADS as usize;
/// The most operations that are evaluated in one function, counting each thread's.
const MAX_EVALUATIONS: usize = 1 << 23;

/// For each function, an aligned instruction that it reaches, if there is one.
pub(super) type Aligned = Vec<Option<(&'static ptx_table::Form, Site)>>;

pub(super) fn aligned_instructions(module: &Module, graph: &CallGraph) -> Aligned {
    let mut aligned: Aligned = vec![None; module.functions.len()];
    for index in graph.bottom_up() {
        aligned[index] = module.functions[index]
            .statements
            .iter()
            .find_map(|statement| needs_whole_warp(statement, &aligned));
    }
    aligned
}

#[inline]
fn needs_whole_warp(
    statement: &Statement,
    aligned: &Aligned,
) -> Option<(&'static ptx_table::Form, Site)> {
    match statement.op {
        Op::Instruction { form, .. } => {
            form.traits().contains(Traits::ALIGNED).then_some((form, statement.site))
        }
        Op::Call { callee, .. } => aligned[callee.index()],
        _ => None,
    }
}

/// An enclosing block, with the threads that can be inside once that has been worked out.
struct Block {
    condition: Option<(Guard, Site)>,
    inside: Option<Inside>,
}

#[derive(Clone)]
struct Inside {
    threads: Rc<[bool]>,
    /// The condition that split a warp, if one is split.
    split_by: Option<Site>,
}

pub(super) fn divergence(
    report: &mut Report,
    function: &Function,
    once: &[bool],
    aligned: &Aligned,
) {
    let mut lanes = Lanes::new(function, once);
    let everyone = Inside { threads: vec![true; lanes.threads].into(), split_by: None };
    let mut open: Vec<Block> = Vec::new();
    for (at, statement) in function.statements.iter().enumerate() {
        lanes.note(at, statement);
        match statement.op {
            Op::End => _ = open.pop(),
            Op::Else => {
                let condition = open
                    .pop()
                    .and_then(|block| block.condition)
                    .map(|(guard, site)| (!guard, site));
                open.push(Block { condition, inside: None });
            }
            op if op.opens_block() => open.push(Block {
                condition: statement.guard.map(|guard| (guard, statement.site)),
                inside: None,
            }),
            _ => {}
        }
        let Some((form, site)) = needs_whole_warp(statement, aligned) else { continue };
        let mut inside = everyone.clone();
        for block in &mut open {
            inside =
                block.inside.get_or_insert_with(|| lanes.narrow(inside, block.condition)).clone();
        }
        let inside = lanes.narrow(inside, statement.guard.map(|guard| (guard, statement.site)));
        if let Some(condition) = inside.split_by {
            let message =
                format!("every thread of a warp must execute `{form}`, but only some get here");
            let mut finding = report.finding(FindingKind::Divergent, statement.site, message);
            if statement.op.callee().is_some() {
                finding = finding.related(report.module.locate(site), "the call leads to it here");
            }
            report.findings.push(
                finding.related(
                    report.module.locate(condition),
                    "this condition differs within a warp",
                ),
            );
        }
    }
}

/// The values of registers in each thread, worked out on demand.
struct Lanes<'a> {
    function: &'a Function,
    once: &'a [bool],
    /// The block's extents. Without them, only the lane is known, and one warp stands for all.
    block: Option<[u32; 3]>,
    threads: usize,
    /// The index of each register's one write, once the walk has passed it.
    writes: Vec<Option<usize>>,
    values: FxHashMap<Register, Option<Rc<[u64]>>>,
    evaluations: usize,
}

impl<'a> Lanes<'a> {
    fn new(function: &'a Function, once: &'a [bool]) -> Self {
        let size = |block: &[u32; 3]| block.iter().fold(1_u32, |all, &one| all.saturating_mul(one));
        let block = function.kernel.and_then(|attributes| attributes.block);
        let block = block.filter(|block| (1..=Target::MAX_BLOCK_THREADS).contains(&size(block)));
        let threads = block.map_or(WARP, |block| size(&block) as usize);
        Self {
            function,
            once,
            block,
            threads,
            writes: vec![None; once.len()],
            values: FxHashMap::default(),
            evaluations: 0,
        }
    }

    fn note(&mut self, at: usize, statement: &Statement) {
        let written =
            self.function.writes(statement).filter(|register| self.once[register.index()]);
        written.for_each(|register| self.writes[register.index()] = Some(at));
    }

    fn narrow(&mut self, outer: Inside, condition: Option<(Guard, Site)>) -> Inside {
        let Some((guard, site)) = condition else { return outer };
        let Some(values) = self.register(guard.register) else { return outer };
        let threads = outer
            .threads
            .iter()
            .zip(values.iter())
            .map(|(&inside, &value)| inside && (value != 0) != guard.negated);
        let threads: Rc<[bool]> = threads.collect();
        let split = threads.chunks(WARP).any(|warp| warp.contains(&true) && warp.contains(&false));
        Inside { split_by: outer.split_by.or(Some(site)).filter(|_| split), threads }
    }

    /// Evaluates `wanted` after what it depends on, with a stack in place of recursion.
    fn register(&mut self, wanted: Register) -> Option<Rc<[u64]>> {
        let mut pending = vec![wanted];
        while let Some(&register) = pending.last() {
            let write =
                self.writes[register.index()].filter(|_| !self.values.contains_key(&register));
            let meaning =
                write.and_then(|at| meaning(self.function, &self.function.statements[at]));
            // Only what was written earlier is followed, so there is no cycle.
            let sources = meaning
                .iter()
                .flat_map(|meaning| &meaning.operands[1..])
                .filter_map(|operand| operand.register());
            let mut unknown = sources.filter(|source| {
                !self.values.contains_key(source) && self.writes[source.index()] < write
            });
            if let Some(source) = unknown.next() {
                pending.push(source);
                continue;
            }
            let leader = write.and_then(|at| elected(self.function, &self.function.statements[at]))
                == Some(register);
            let value = match meaning {
                Some(meaning) => self.evaluate(register, meaning),
                None => leader.then(|| {
                    (0..self.threads).map(|thread| u64::from(thread % WARP == 0)).collect()
                }),
            };
            self.values.entry(register).or_insert(value);
            pending.pop();
        }
        self.values[&wanted].clone()
    }

    fn evaluate(
        &mut self,
        register: Register,
        Meaning { op, ty, operands }: Meaning,
    ) -> Option<Rc<[u64]>> {
        self.evaluations += self.threads;
        let sources = operands[1..].iter().map(|&operand| self.operand(operand));
        let sources: Vec<Rc<[u64]>> =
            (self.evaluations <= MAX_EVALUATIONS).then(|| sources.collect::<Option<_>>())??;
        let result = self.function.type_of(register).storage();
        let source = |at: usize, thread: usize| sources.get(at).map_or(0, |values| values[thread]);
        (0..self.threads)
            .map(|thread| op.evaluate(result, ty, &[0, 1, 2].map(|at| source(at, thread))))
            .collect()
    }

    fn operand(&self, operand: Operand) -> Option<Rc<[u64]>> {
        let each = |value: &dyn Fn(u64) -> u64| Some((0..self.threads as u64).map(value).collect());
        let Operand::Special(special) = operand else {
            return match operand.register() {
                Some(register) => self.values.get(&register)?.clone(),
                None => operand.bits().and_then(|bits| each(&|_| bits)),
            };
        };
        if special.special == Special::Laneid {
            return each(&|thread| thread % WARP as u64);
        }
        let (block, axis) = (self.block?.map(u64::from), usize::from(special.part?));
        let (extent, inner) = (*block.get(axis)?, block[..axis].iter().product::<u64>());
        match special.special {
            Special::Tid => each(&|thread| thread / inner % extent),
            Special::Ntid => each(&|_| extent),
            _ => None,
        }
    }
}
