//! The [`Format::Fp8`](super::Format::Fp8) GEMM for sm_90a, in the frame of [the plain one](Wgmma).
//!
//! A stage is one block of K. `wgmma` knows no scales, and keeps only about 14 bits when it adds
//! 8-bit products. So it multiplies each stage into registers of their own, and the threads add those
//! to the sums, times both scales. While one warpgroup does that, the other has the tensor cores.

use tir::library::{Fragment, Layout};
use tir::prelude::*;
use tir::runtime::Result;
use tir::{E4m3, FindingKind};

use super::{Format, Operands, ScaledGemm};
use crate::Kernels;
use crate::gemm::wgmma::{Consumer, Frame, STEP_ROWS};
use crate::gemm::{Epilogue, Form, Item, Output, Results, Size, Sizes, Wgmma, Work, boxed};

/// The K of a stage, and of a scale.
const TILE_K: u32 = Format::Fp8.block();
/// The rows of B that share a scale.
const BAND_ROWS: u32 = Format::Fp8.block();

/// The shapes that [`choose`] picks from, largest first. None is ping-pong, which would leave the
/// tensor cores idle while the sums are scaled.
pub fn candidates() -> Vec<Wgmma> {
    let [wide, square, narrow] = [256, 128, 64].map(|columns| Wgmma::new([128, columns]));
    vec![wide.paired(), wide, square.paired(), square, narrow]
}

/// The shape for a product.
pub fn choose(ScaledGemm { m, n, k, .. }: ScaledGemm, multiprocessors: u32) -> Wgmma {
    // A stage takes as long as one of half as many 16-bit elements.
    let size = Size { m, n, k: k.div_ceil(2), batches: 1, groups: None };
    Wgmma::among(&candidates(), size, multiprocessors)
}

/// The function `scaled_gemm`.
///
/// It starts with maps of A, B and D, whose coordinates are a column, a row and 0, and whose boxes
/// are [`Wgmma::boxes`]. Then come pointers to the scales of A and of B, the `u32`s `m`, `n`, `k`,
/// `matrices` (1), `splits` (1) and `multiprocessors`, a pointer to D, and `alpha`.
pub fn module<O: Output>(shape: Wgmma) -> tir::Result<Module> {
    let times_alpha = Epilogue::new(|k| {
        let alpha = k.param::<Reg<f32>>("alpha");
        move |_, sum, _| sum * alpha
    })?;
    Module::build("scaled_gemm", |k| {
        let straddles = || "a scaled tile has 64, 128 or 256 columns, not 192".to_owned();
        if let Some(reason) = shape.fault().or_else(|| (shape.tile_n == 192).then(straddles)) {
            return k.report(FindingKind::Range, reason);
        }
        let maps = ["a", "b", "d"].map(|name| k.param::<TensorMapPtr>(name));
        let scales = ["a_scales", "b_scales"].map(|name| k.param::<Ptr<f32>>(name));
        let [height, width, _] = shape.tile();
        let form = Form::default();
        let work = Work::declare(k, form, [height, width, TILE_K]);
        k.require(work.batches.eq(1), "a scaled product has one matrix");
        let results = Results::<O>::declare(k, work, &times_alpha);
        Frame { shape, maps, work, form, results: &results }.launch(k, |consumer| {
            let layout = Layout::wgmma_accumulator(shape.warpgroup_rows(), width);
            let piece = Layout::wgmma_accumulator(STEP_ROWS, width.min(BAND_ROWS));
            let products = Fragment::filled(k, piece, 0.0);
            consumer.for_each(|item| {
                let sums = Fragment::filled(k, layout, 0.0);
                let scales = Scales::new(k, scales, work, [consumer.top(item), item.left], layout);
                multiply(k, consumer, item, &scales, &products, &sums);
                consumer.store(item, &sums);
            });
        });
    })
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
    k.for_(range(0, item.turns).unroll(Unroll::Never), |turn| {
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

        let stage = consumer.acquire();
        let last = pieces.len() - 1;
        for (at, ([down, right], factors)) in pieces.into_iter().enumerate() {
            consumer.start_multiply(stage, [down, right], products, false);
            ptx!(k, wgmma.wait_group.sync.aligned 0);
            if at == last {
                consumer.release(stage.index);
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

pub(super) fn run<O: Output>(kernels: &Kernels, operands: &Operands<O>) -> Result<()> {
    let Operands { problem, a, a_scales, b, b_scales, d } = operands;
    let ScaledGemm { m, n, k, alpha, .. } = *problem;
    let multiprocessors = kernels.multiprocessors();
    let shape = choose(*problem, multiprocessors);

    let (a_box, b_box, d_box) = shape.boxes::<E4m3, O>();
    let extents = |rows, columns| [columns, rows, 1].map(u64::from);
    let maps = [
        a.tensor_map(&a_box.tensor_map(&extents(m, k), &[]))?,
        b.tensor_map(&b_box.tensor_map(&extents(n, k), &[]))?,
        d.tensor_map(&d_box.tensor_map(&extents(m, n), &[]))?,
    ];
    let scales = [a_scales.cast::<f32>()?, b_scales.cast()?];
    let size = Size { m, n, k, batches: 1, groups: None };
    let sizes = Sizes { size, splits: 1, multiprocessors, offsets: None };
    let mut arguments = Vec::from_iter(maps.iter().map(boxed));
    arguments.extend(scales.iter().map(boxed));
    arguments.extend(sizes.arguments());
    arguments.extend([boxed(d), boxed(alpha)]);
    kernels.launch((shape, O::MODIFIER), || module::<O>(shape), "scaled_gemm", arguments)
}
