//! Deletes each fence, barrier and wait of some kernels in turn. The strict simulator must report
//! every such mutant, but for those that are listed as harmless.

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::sync::{Arc, Mutex};

use tir::runtime::{self, Device, Simulator};

/// A mutant is run under each of these until it is reported.
const SEEDS: [u64; 3] = [0, 1, 2];

/// An instruction, as its opcode and which of the instructions with that opcode it is, counted from
/// 1 through all the modules that are loaded; and why the kernel is right without it.
pub type Harmless = (&'static str, usize, &'static str);

/// What a run of some kernels gives.
pub type Outcome = Result<(), Box<dyn Error + Send + Sync>>;

/// A module that lacks one instruction.
#[derive(Clone)]
struct Mutant {
    opcode: String,
    /// As in [`Harmless`].
    ordinal: usize,
    module: Arc<str>,
    line: usize,
}

/// The opcode of a line of PTX, and its operands.
fn parse(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_suffix(';')?;
    let unguarded = if line.starts_with('@') { line.split_once(' ')?.1 } else { line };
    Some(unguarded.split_once(' ').unwrap_or((unguarded, "")))
}

fn synchronizes(opcode: &str) -> bool {
    let mut words = opcode.split(['.', ':', '_']);
    matches!(opcode.split('.').next(), Some("bar" | "barrier" | "membar"))
        || words.any(|word| word == "fence" || word == "wait")
}

/// Whether `ptx` has any instruction that a mutant could lack.
pub fn has_mutants(ptx: &str) -> bool {
    ptx.lines().filter_map(parse).any(|(opcode, _)| synchronizes(opcode))
}

fn mutants(modules: &[Arc<str>]) -> Vec<Mutant> {
    let mut counts = HashMap::new();
    let mut mutants = Vec::new();
    for module in modules {
        for (line, text) in module.lines().enumerate() {
            if let Some((opcode, _)) = parse(text).filter(|(opcode, _)| synchronizes(opcode)) {
                let ordinal = *counts.entry(opcode).and_modify(|count| *count += 1).or_insert(1);
                let opcode = opcode.to_owned();
                mutants.push(Mutant { opcode, ordinal, module: module.clone(), line });
            }
        }
    }
    mutants
}

impl Mutant {
    /// What takes the place of any module that is loaded.
    fn rewrite(&self, ptx: &str) -> String {
        if *ptx != *self.module {
            return ptx.to_owned();
        }
        let mut lines = Vec::from_iter(ptx.lines().map(str::to_owned));
        let line = &mut lines[self.line];
        *line = match parse(line) {
            // A wait for an mbarrier is a loop, which now ends at once.
            Some((opcode, operands)) if opcode.starts_with("mbarrier") => {
                format!("mov.pred {}, 1;", operands.split(',').next().unwrap_or_default())
            }
            Some(_) | None => format!("// {line}"),
        };
        lines.join("\n")
    }

    /// Its instruction between the nearest others that do more than compute, to find it by.
    fn describe(&self) -> String {
        const LANDMARKS: [&str; 9] =
            ["ld", "st", "cp.", "atom", "red", "mma", "wgmma", "tcgen05", "mbarrier"];
        let lines = Vec::from_iter(self.module.lines());
        let landmarks = |lines: &[&str]| {
            let opcodes = lines.iter().filter_map(|line| Some(parse(line)?.0));
            let is_landmark = |opcode: &&str| {
                synchronizes(opcode) || LANDMARKS.iter().any(|start| opcode.starts_with(start))
            };
            let mut found = Vec::from_iter(opcodes.filter(is_landmark).map(str::to_owned));
            found.dedup();
            found
        };
        let before = landmarks(&lines[..self.line]);
        let after = landmarks(&lines[self.line + 1..]);
        format!(
            "({:?}, {}) is after {:?} and before {:?}",
            self.opcode,
            self.ordinal,
            &before[before.len().saturating_sub(2)..],
            &after[..after.len().min(2)]
        )
    }
}

/// Has `run` load and call its kernels on a strict `simulator`: as they are, and then as one mutant
/// in every `step`.
#[track_caller]
pub fn assert_mutants_are_reported(
    simulator: &Simulator,
    step: usize,
    run: impl Fn(&Device) -> Outcome,
    harmless: &[Harmless],
) {
    let fault = |simulator: Simulator| {
        let simulator = simulator.strict(true).threads(1).step_limit(2_000_000);
        let error =
            SEEDS.into_iter().find_map(|seed| run(&simulator.clone().seed(seed).open()).err())?;
        let fault = error.downcast_ref::<runtime::Error>().and_then(runtime::Error::fault);
        assert!(fault.is_some(), "the simulator saw no fault, but {error}");
        Some(error.to_string())
    };
    let loaded = Arc::new(Mutex::new(Vec::<Arc<str>>::new()));
    let modules = loaded.clone();
    let recording = simulator.clone().rewrite_ptx(move |ptx| {
        let mut modules = modules.lock().unwrap();
        if !modules.iter().any(|known| **known == *ptx) {
            modules.push(ptx.into());
        }
        ptx.to_owned()
    });
    assert_eq!(fault(recording), None, "the kernel itself has a fault");
    let mutants = mutants(&loaded.lock().unwrap());
    assert!(!mutants.is_empty(), "there is nothing to delete");

    let mut listed = BTreeSet::from_iter(harmless.iter().map(|&(opcode, at, _)| (opcode, at)));
    let mut wrong = Vec::new();
    for (index, mutant) in mutants.iter().enumerate() {
        let is_listed = listed.remove(&(&mutant.opcode, mutant.ordinal));
        if !index.is_multiple_of(step) {
            continue;
        }
        let planted = mutant.clone();
        match (fault(simulator.clone().rewrite_ptx(move |ptx| planted.rewrite(ptx))), is_listed) {
            (None, false) => wrong.push(format!("not reported: {}", mutant.describe())),
            (Some(_), true) => wrong.push(format!("not harmless: {}", mutant.describe())),
            (None, true) | (Some(_), false) => {}
        }
    }
    wrong.extend(listed.iter().map(|instruction| format!("not in the kernel: {instruction:?}")));
    assert!(wrong.is_empty(), "of {} mutants:\n{}", mutants.len(), wrong.join("\n"));
}
