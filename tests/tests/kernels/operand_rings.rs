//! What the rings of operands refuse. The GEMM examples show that they work.

use tir::FindingKind::Range;
use tir::library::*;
use tir::prelude::*;

use crate::assert_refused;

#[test]
fn an_mma_ring_needs_whole_blocks_for_each_warp() {
    let refuses = |words, tile, warps| {
        assert_refused(Range, words, |k| MmaRing::<bf16>::new(SharedPool::new(k), tile, warps, 2));
    };
    refuses("each of 0 by 2 warps", [64, 64, 32], [0, 2]);
    refuses("a multiple of 16 rows", [48, 64, 32], [2, 2]);
    refuses("64 or 128 bytes of each row, not 32", [64, 64, 16], [2, 2]);
}

#[test]
fn a_wgmma_ring_needs_whole_rows_of_the_swizzle() {
    assert_refused(Range, "12 rows of B are not a multiple of 8", |k| {
        WgmmaRing::<bf16>::new(SharedPool::new(k), [64, 12], 1, 4)
    });
}

#[test]
fn a_tcgen05_ring_takes_only_the_multiply_of_its_own_tiles() {
    assert_refused(Range, "a dense, K-major multiply of 128 by 64", |k| {
        let ring = Tcgen05Ring::new(SharedPool::new(k), CtaGroup::One, 64, 2);
        let own = ring.instruction(Modifier::KindF16, Modifier::F16);
        ring.reader(Target::Sm100a, InstructionDescriptor { n: 128, ..own })
    });
    for (scales, words) in [(0, "with 0 scales"), (16, "with 16 scales")] {
        assert_refused(Range, words, |k| {
            let pool = SharedPool::new(k);
            let ring = Tcgen05Ring::scaled(pool, CtaGroup::One, 128, 2, scales);
            let memory = TensorMemory::allocate(pool, 256);
            let mxfp4 = ring.instruction(Modifier::KindMxf4, Modifier::E2m1);
            let reader = ring.reader(Target::Sm100a, mxfp4);
            reader.multiply_scaled(memory.cell(0, 0), memory.cell(0, 128), false);
        });
    }
}
