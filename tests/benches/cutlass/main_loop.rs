//! Finds a GEMM's main loop in what nvdisasm prints.
//!
//! A loop is the instructions from a label to a later branch back to it. The main loop is the
//! shortest one that holds a tensor instruction. All of its instructions count, those that a
//! predicate or a branch may skip too, with one exception. After an mbarrier was found not to be
//! ready, ptxas tries again, and puts that code now inside the loop and now after the kernel's end.
//! It counts in neither place.

use std::collections::HashMap;

/// `mma`, `wgmma` and `tcgen05.mma` on 16-bit operands.
const TENSOR: [&str; 3] = ["HMMA", "HGMMA", "UTCHMMA"];

/// One turn of a main loop.
#[derive(Debug)]
pub struct MainLoop<'a> {
    pub instructions: Vec<&'a str>,
}

impl<'a> MainLoop<'a> {
    /// `None` if no loop has a tensor instruction.
    pub fn find(sass: &'a str) -> Option<Self> {
        let listing = Listing::parse(sass);
        let code = &listing.instructions;
        let loops = (0..code.len()).filter_map(|last| {
            let first = listing.destination(last).filter(|&first| first <= last)?;
            Some(first..last + 1)
        });
        let multiplying = loops.filter(|range| code[range.clone()].iter().any(|it| is_tensor(it)));
        let range = multiplying.min_by_key(ExactSizeIterator::len)?;
        let counted = range.filter(|&at| !listing.is_retry(at));
        Some(Self { instructions: counted.map(|at| code[at]).collect() })
    }

    pub fn tensor_instructions(&self) -> Vec<&'a str> {
        self.instructions.iter().copied().filter(|it| is_tensor(it)).map(opcode).collect()
    }

    /// Its instructions for each tensor instruction.
    pub fn cost(&self) -> f64 {
        self.instructions.len() as f64 / self.tensor_instructions().len() as f64
    }
}

struct Listing<'a> {
    instructions: Vec<&'a str>,
    /// The index of the instruction that each one stands before.
    labels: HashMap<&'a str, usize>,
}

impl<'a> Listing<'a> {
    fn parse(sass: &'a str) -> Self {
        let mut instructions = Vec::new();
        let mut labels = HashMap::new();
        for line in sass.lines().map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, instructions.len());
            } else if let Some((_, rest)) =
                line.strip_prefix("/*").and_then(|it| it.split_once("*/"))
            {
                instructions
                    .extend(rest.split_once(';').map(|(instruction, _)| instruction.trim()));
            }
        }
        Self { instructions, labels }
    }

    /// Where the instruction at this index goes, if it is a branch.
    fn destination(&self, at: usize) -> Option<usize> {
        let branch = self.instructions.get(at).filter(|it| opcode(it).starts_with("BRA"))?;
        let (_, label) = branch.split_once("`(")?;
        self.labels.get(label.trim_end_matches(')')).copied()
    }

    /// Whether it is a second try or its branch, which the branch of a first try jumps over.
    fn is_retry(&self, at: usize) -> bool {
        let tries = |at: usize| self.instructions.get(at).is_some_and(|it| it.contains("TRYWAIT"));
        let mut firsts = [2, 3].into_iter().filter_map(|distance| at.checked_sub(distance));
        firsts.any(|first| {
            tries(first) && tries(first + 2) && self.destination(first + 1) == Some(first + 4)
        })
    }
}

fn opcode(instruction: &str) -> &str {
    instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default()
}

fn is_tensor(instruction: &str) -> bool {
    opcode(instruction).split('.').next().is_some_and(|name| TENSOR.contains(&name))
}
