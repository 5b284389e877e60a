//! Fragments on their way to a tensor.

use tir::FindingKind;
use tir::library::{Fragment, Layout, SharedPool, Staging, Swizzle, TileShape, warp_index};
use tir::prelude::*;
use tir::runtime::BufferElement;

use crate::{BACKENDS, assert_refused, call, strict};

/// The fragment starts here in the second layer, and overhangs the tensor's far edges.
const TOP: u32 = 3;
const LEFT: u32 = 8;

/// Small enough to be exact in `bf16`.
fn sum_at(row: u32, column: u32) -> u32 {
    (row * 5 + column * 3) % 61
}

fn bias_at(row: u32, column: u32) -> u32 {
    (row * 11 + column) % 67
}

/// Stores a fragment through tiles of `shape`, with an epilogue that depends on its place.
fn assert_stores<T: BufferElement + PartialEq + std::fmt::Debug>(
    layout: Layout,
    shape: TileShape<T>,
    from_f32: fn(f32) -> T,
) {
    let module = Module::build("test", |k| {
        let map = k.param::<TensorMapPtr>("map");
        k.device_entry(Launch::new(1, layout.threads()), || {
            let pool = SharedPool::new(k);
            let warps = layout.threads() / 32;
            let staging =
                Staging::<T>::new(pool, warps, shape.rows(), shape.columns(), shape.swizzle());
            let queue = staging.queue(warp_index(k));
            let sums = Fragment::filled(k, layout, 0.0);
            sums.for_each(|sum, row, column| sum.set(((row * 5 + column * 3) % 61).cast::<f32>()));
            let corner = [LEFT, TOP, 1].map(|coordinate| k.var(coordinate));
            queue.store_fragment(map, &corner, &sums, |sum, row, column| {
                sum + ((row * 11 + column) % 67).cast::<f32>()
            });
            queue.finish();
        });
    });
    let compiled = module.unwrap().compile(Target::Sm90a).unwrap();

    let [rows, columns] = [layout.rows(), layout.columns()];
    let element = |at: u32| {
        let row = at / columns % rows;
        let column = at % columns;
        if at < rows * columns || row < TOP || column < LEFT {
            return from_f32(-1.0);
        }
        from_f32((sum_at(row - TOP, column - LEFT) + bias_at(row, column)) as f32)
    };
    let expected = Vec::from_iter((0..2 * rows * columns).map(element));
    for (seed, backend) in (0..).zip(BACKENDS) {
        let device = strict().seed(seed).open();
        let tensor = device.upload(&vec![from_f32(-1.0); expected.len()]).unwrap();
        let map = shape.tensor_map(&[columns.into(), rows.into(), 2], &[]);
        call(&device, &compiled, backend, &tensor.tensor_map(&map).unwrap()).unwrap();
        assert!(tensor.read().unwrap() == expected, "{layout}, from {backend}");
    }
}

#[test]
fn the_sums_of_wgmma_are_stored() {
    let layout = Layout::wgmma_accumulator(128, 64);
    assert_stores(layout, TileShape::new(16, 32, Swizzle::Bytes64), bf16::from_f32);
    assert_stores(layout, TileShape::new(16, 32, Swizzle::Bytes128), f32::from);
}

#[test]
fn the_sums_of_mma_are_stored() {
    let layout = Layout::mma_accumulator(96, 16);
    assert_stores(layout, TileShape::new(32, 16, Swizzle::None), f16::from_f32);
}

#[test]
fn the_rows_of_tensor_memory_are_stored() {
    let layout = Layout::tensor_memory(64);
    assert_stores(layout, TileShape::new(32, 64, Swizzle::Bytes128), f16::from_f32);
    assert_stores(layout, TileShape::new(32, 32, Swizzle::Bytes128), f32::from);
}

#[test]
fn what_cannot_be_stored_is_refused() {
    fn store<T: tir::Data>(k: &Kernel, layout: Layout, [rows, columns]: [u32; 2], rank: usize) {
        let queue =
            Staging::<T>::new(SharedPool::new(k), 4, rows, columns, Swizzle::None).queue(k.var(0));
        let sums = Fragment::filled(k, layout, 0.0);
        queue.store_fragment(k.declare(), &k.var_vec(rank, 0), &sums, |sum, _, _| sum);
    }
    let sums = Layout::wgmma_accumulator(128, 64);
    let refused = |words, body: &dyn Fn(&Kernel)| assert_refused(FindingKind::Range, words, body);
    refused("tiles of 32 by 64 do not divide", &|k| store::<f16>(k, sums, [32, 64], 2));
    refused("tiles of 16 by 48 do not divide", &|k| store::<f16>(k, sums, [16, 48], 2));
    refused("tiles of 16 by 8 do not divide", &|k| store::<f16>(k, sums, [16, 8], 2));
    refused("not as `u32`", &|k| store::<u32>(k, sums, [16, 32], 2));
    refused("a column and a row", &|k| store::<f16>(k, sums, [16, 64], 1));
    refused("only sums", &|k| store::<f32>(k, Layout::mma_a(16, 8, 32), [16, 8], 2));
}
