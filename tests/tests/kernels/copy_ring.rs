//! The `cp.async` ring and its loader.

use tir::FindingKind::Range;
use tir::library::{CopyRing, SharedPool, Swizzle, TileLoader};
use tir::prelude::*;

use crate::{assert_computes, assert_refused, block};

const THREADS: u32 = 64;
const TURNS: u32 = 4;

/// A matrix of `extent` within rows of `pitch`, which passes through a ring one `tile` at a time.
struct Case {
    extent: [u32; 2],
    pitch: u32,
    tile: [u32; 2],
    swizzle: Swizzle,
    align: u32,
    goes_down: bool,
}

/// The kernel writes out each tile that it acquires, after the matrix.
fn assert_streams(Case { extent, pitch, tile, swizzle, align, goes_down }: Case) {
    let [height, width] = tile;
    let matrix = Vec::from_iter(1..=(extent[0] * pitch) as u16);
    let compiled = block::<u16>(Target::Sm80, THREADS, |k, data| {
        let tiles = SharedPool::new(k).tiles::<u16>(3, height, width, swizzle);
        let extent = extent.map(|length| k.var(length));
        let loader = TileLoader::with_alignment(k, data, pitch, extent, tiles, THREADS, align);
        let copy = |stage| {
            (0..3).for_each(|part| loader.copy_part(stage, part, 3));
            if goes_down { loader.down() } else { loader.right() }
        };
        let ring = CopyRing::new(k, 3);
        ring.prime(copy);
        k.for_(range(0, TURNS).unroll(Unroll::Never), |turn| {
            let tile = tiles.at(ring.acquire());
            ring.fill(copy);
            let out = data + matrix.len() + turn * (height * width);
            k.for_(range(k.thread_index(), height * width).step(THREADS), |at| {
                (out + at).store(tile.element(at / width, at % width).load());
            });
        });
        ring.drain();
    });

    let element = |at: u32| {
        let turn = at / (height * width);
        let row = at / width % height + if goes_down { turn * height } else { 0 };
        let column = at % width + if goes_down { 0 } else { turn * width };
        let is_inside = row < extent[0] && column < extent[1];
        if is_inside { matrix[(row * pitch + column) as usize] } else { 0 }
    };
    let tiles = Vec::from_iter((0..TURNS * height * width).map(element));
    let before = [&matrix[..], &vec![u16::MAX; tiles.len()]].concat();
    assert_computes(&compiled, &before, &[matrix, tiles].concat());
}

#[test]
fn tiles_arrive_in_order_with_zeros_beyond_the_edges() {
    let case = |extent, pitch, tile, swizzle, align, goes_down| {
        assert_streams(Case { extent, pitch, tile, swizzle, align, goes_down });
    };
    case([21, 136], 144, [24, 64], Swizzle::Bytes128, 16, false);
    // The block has more threads than the last pass has units.
    case([50, 24], 24, [24, 32], Swizzle::Bytes64, 16, true);
    // Each tile is two panels.
    case([21, 264], 264, [16, 128], Swizzle::Bytes128, 16, false);
    case([13, 132], 132, [16, 64], Swizzle::Bytes128, 8, false);
    case([37, 14], 18, [16, 16], Swizzle::None, 4, true);
    case([13, 67], 69, [16, 32], Swizzle::Bytes64, 2, false);
}

#[test]
fn a_ring_or_a_loader_that_cannot_work_is_refused() {
    let loader = |k: &Kernel, threads: u32, align: u32| {
        let tiles = SharedPool::new(k).tiles::<u16>(2, 8, 64, Swizzle::Bytes128);
        let matrix = k.var(0_u64).as_ptr();
        TileLoader::with_alignment(k, matrix, 64, [k.var(8), k.var(64)], tiles, threads, align)
    };
    assert_refused(Range, "from 2 to 64 stages, not 1", |k| CopyRing::new(k, 1));
    assert_refused(Range, "the alignment is 1", |k| loader(k, 32, 1));
    assert_refused(Range, "96 threads that copy 16 bytes each", |k| loader(k, 96, 16));
    assert_refused(Range, "no part 2 of 2", |k| loader(k, 32, 16).copy_part(0, 2, 2));
}
