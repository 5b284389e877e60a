//! The [`Format::Fp8`] GEMM for sm_90a, in the frame of [the plain one](Wgmma).
//!
//! A stage is one block of K. `wgmma` knows no scales, and keeps only about 14 bits when it adds
//! 8-bit products. So it multiplies each stage into registers of their own, and the threads add those
//! to the sums, times both scales. While one warpgroup does that, the other has the tensor cores.

use tir::E4m3;
use tir::library::{Fragment, Layout};
use tir::prelude::*;

use super::{Format, Parameters, ScaledGemm};
use crate::gemm::wgmma::{Consumer, Frame, STEP_ROWS};
use crate::gemm::{Item, Output, Size, Wgmma, Work};

/// The K of a stage, and of a scale.
const TILE_K: u32 = Format::Fp8.block();
/// The rows of B that share a scale.
const BAND_ROWS: u32 = Format::Fp8.block();

pub(super) fn runs_on(target: Target, format: Format) -> bool {
    target == Target::Sm90a && format == Format::Fp8
}

/// None is ping-pong, which would leave the tensor cores idle while the sums are scaled.
pub(super) fn candidates() -> [Wgmma; 5] {
    let [wide, square, narrow] = [256, 128, 64].map(|columns| Wgmma::new([128, columns]));
    [wide.paired(), wide, square.paired(), square, narrow]
}

pub(super) fn choose(ScaledGemm { m, n, k, .. }: ScaledGemm, multiprocessors: u32) -> Wgmma {
    // A stage takes as long as one of half as many 16-bit elements.
    Wgmma::among(&candidates(), Size::new(m, n, k.div_ceil(2)), multiprocessors)
}

pub(super) fn write<O: Output>(k: &Kernel, shape: Wgmma) {
    let maps = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
    let [height, width, _] = shape.tile();
    let Parameters { scales, work, results, alpha } =
        Parameters::<_, O>::declare(k, [height, width, TILE_K]);
    Frame { shape, maps, work, results: &results }.launch(k, |consumer| {
        let layout = Layout::wgmma_accumulator(shape.warpgroup_rows(), width);
        let piece = Layout::wgmma_accumulator(STEP_ROWS, width.min(BAND_ROWS));
        let products = Fragment::filled(k, piece, 0.0);
        consumer.for_each(|item| {
            let sums = Fragment::filled(k, layout, 0.0);
            let scales = Scales::new(k, scales, work, [consumer.top(item), item.left], layout);
            multiply(k, consumer, item, &scales, &products, &sums);
            sums.registers().iter().for_each(|&sum| sum.set(sum * alpha));
            consumer.store(item, &sums);
        });
    });
}

/// A row of scales, and its scale for the turn at hand.
#[derive(Clone, Copy)]
struct Scale {
    row: Ptr<f32>,
    value: Reg<f32>,
}

/// The scales that a thread needs for one item.
struct Scales {
    /// One for each of its rows, from the top.
    a: Vec<Scale>,
    /// One for each band of B in the tile.
    b: Vec<Scale>,
}

impl Scales {
    /// Those of the first turn, for sums from `top` and `left` on. Rows beyond the edge take the last
    /// one's scales.
    fn new(
        k: &Kernel,
        [a, b]: [Ptr<f32>; 2],
        work: Work,
        [top, left]: [Reg<u32>; 2],
        layout: Layout,
    ) -> Self {
        let blocks = work.depth.div_ceil(TILE_K);
        let scale = |all: Ptr<f32>, row: Reg<u32>| {
            let row = all.matrix(blocks).row(row);
            Scale { row, value: row.load() }
        };
        let [row, _] = layout.origin(k);
        let mut rows = Vec::from_iter((0..layout.slots()).map(|slot| layout.position(0, slot)[0]));
        rows.sort_unstable();
        rows.dedup();
        let of_a = |down| scale(a, (top + row + down).min(work.m - 1));
        let of_b = |right| scale(b, (left + right).min(work.n - 1) / BAND_ROWS);
        Self {
            a: rows.into_iter().map(of_a).collect(),
            b: (0..layout.columns()).step_by(BAND_ROWS as usize).map(of_b).collect(),
        }
    }

    fn load(&self, turn: Reg<u32>) {
        self.a.iter().chain(&self.b).for_each(|scale| scale.value.set((scale.row + turn).load()));
    }
}

/// The main loop. A thread has no room for twice its sums, so it takes them a piece at a time, each
/// as large as `products`.
fn multiply<O: Output>(
    k: &Kernel,
    consumer: &Consumer<E4m3, O>,
    item: Item,
    scales: &Scales,
    products: &Fragment<f32>,
    sums: &Fragment<f32>,
) {
    let width = products.layout().columns();
    let products_by_row = products.rows();
    k.for_(item.each_turn(), |turn| {
        // Each piece's corner, and a factor for each of the thread's rows in it.
        let mut pieces = Vec::new();
        let bands = scales.a.chunks(products_by_row.len());
        for (down, of_a) in (0..).step_by(STEP_ROWS as usize).zip(bands) {
            for (right, of_b) in (0..).step_by(width as usize).zip(&scales.b) {
                let factors = Vec::from_iter(of_a.iter().map(|of_a| of_a.value * of_b.value));
                pieces.push(([down, right], factors));
            }
        }
        // The next scales have this whole turn in which to arrive.
        scales.load((turn + 1).min(item.turns - 1));

        let stage = consumer.reader.acquire();
        let last = pieces.len() - 1;
        for (at, ([down, right], factors)) in pieces.into_iter().enumerate() {
            consumer.reader.start_multiply(stage, [down, right], products, false);
            ptx!(k, wgmma.wait_group.sync.aligned 0);
            if at == last {
                consumer.reader.release(stage);
            }
            let piece = sums.part(down..down + STEP_ROWS, right..right + width).rows();
            for ((sums, products), factor) in piece.iter().zip(&products_by_row).zip(factors) {
                for (sum, product) in sums.iter().zip(products) {
                    sum.set(product.mul_add(factor, *sum));
                }
            }
        }
    });
    consumer.hand_over();
}
