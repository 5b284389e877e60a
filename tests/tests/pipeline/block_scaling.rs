//! `tcgen05.mma` with block scaling, from the builder to a cubin.

use tir::prelude::*;

use crate::module;

const SIZES: [&str; 6] =
    ["", ".block16", ".block32", ".scale_vec::1X", ".scale_vec::2X", ".scale_vec::4X"];
/// `A` is the architecture-specific targets, and `F` those with their families.
const KINDS: [(&str, &str); 3] =
    [("mxf8f6f4", "F-FA--"), ("mxf4", "F-F-A-"), ("mxf4nvf4", "-FF-AA")];

fn opcodes(verdicts: &str) -> Vec<String> {
    let cells = KINDS.iter().flat_map(|(kind, row)| {
        SIZES.iter().zip(row.chars()).map(move |(size, verdict)| (kind, size, verdict))
    });
    let chosen = cells.filter(|(.., verdict)| verdicts.contains(*verdict));
    chosen
        .map(|(kind, size, _)| format!("tcgen05.mma.cta_group::1.kind::{kind}.block_scale{size}"))
        .collect()
}

/// Issues each opcode with A in shared memory, then in tensor memory.
fn issue(opcodes: &[String], target: Target) -> tir::Result<tir::Compiled> {
    let module = module(128, |k, data| {
        let descriptor = data.load();
        let word = data.cast::<u32>().load();
        let tensor = word.as_ptr::<u32, Tensor>();
        for opcode in opcodes {
            k.instruction(opcode, (tensor, descriptor, descriptor, word, tensor, tensor, true));
            k.instruction(opcode, (tensor, tensor, descriptor, word, tensor, tensor, true));
        }
    });
    module?.compile(target)
}

#[test]
fn both_spellings_are_printed_as_written_and_assemble() {
    for (target, verdicts) in [(Target::Sm100a, "AF"), (Target::Sm103f, "F")] {
        let opcodes = opcodes(verdicts);
        for binary in tests::assemble(&issue(&opcodes, target).unwrap()) {
            assert!(
                opcodes.iter().all(|opcode| binary.ptx.matches(&format!("{opcode} ")).count() == 2),
                "{}",
                binary.ptx
            );
        }
    }
}

#[test]
fn the_other_cells_are_refused() {
    for (target, verdicts, kind) in [
        (Target::Sm100a, "-", tir::FindingKind::Spelling),
        (Target::Sm100f, "A", tir::FindingKind::Target),
    ] {
        for opcode in opcodes(verdicts) {
            assert_eq!(issue(&[opcode], target).unwrap_err().findings()[0].kind, kind);
        }
    }
}
