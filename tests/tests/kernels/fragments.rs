//! Fragments against the simulator's own tensor cores, which share no code with their layouts.

use std::collections::HashSet;

use tir::library::{
    Barrier, CachePolicy, Fragment, Layout, Packed, SharedPool, Swizzle, Tile, TileShape,
    WgmmaDescriptor, elect, fence_async_proxy,
};
use tir::prelude::*;

use crate::{BACKENDS, assert_computes, block, call, strict};

/// Small integers, so that every sum is exact in any order.
fn entry(salt: u32, row: u32, column: u32) -> f32 {
    ((row * 7 + column * 3 + row * column + salt) % 5) as f32 - 2.0
}

/// Has the block's threads write [`entry`] to each element of `tile`.
fn fill(k: &Kernel, threads: u32, tile: Tile<bf16>, salt: u32) {
    let columns = tile.shape().columns();
    k.for_(range(k.thread_index(), tile.shape().rows() * columns).step(threads), |at| {
        let row = at / columns;
        let column = at % columns;
        let value = ((row * 7 + column * 3 + row * column + salt) % 5).cast::<f32>() - 2.0;
        tile.element(row, column).store(value.cast::<bf16>());
    });
}

fn write_out(sums: &Fragment<f32>, data: Ptr<f32>) {
    let columns = sums.layout().columns();
    sums.for_each(|sum, row, column| (data + (row * columns + column)).store(sum));
}

fn matrix(rows: u32, columns: u32, at: impl Fn(u32, u32) -> f32) -> Vec<f32> {
    (0..rows * columns).map(|index| at(index / columns, index % columns)).collect()
}

#[test]
fn every_layout_has_each_element_once() {
    let mut layouts = vec![Layout::mma_accumulator(32, 24), Layout::wgmma_accumulator(128, 24)];
    layouts.push(Layout::tensor_memory(5));
    for bits in [4, 8, 16, 32] {
        layouts.extend([Layout::mma_a(32, 128, bits), Layout::mma_b(24, 128, bits)]);
        layouts.push(Layout::wgmma_a(128, 128, bits));
    }
    for layout in layouts {
        let own = |thread| (0..layout.slots()).map(move |slot| layout.position(thread, slot));
        let held: HashSet<_> = (0..layout.threads()).flat_map(own).collect();
        assert_eq!(held.len() as u32, layout.rows() * layout.columns(), "{layout}");
        assert!(held.iter().all(|&[row, column]| row < layout.rows() && column < layout.columns()));
    }
}

#[test]
fn the_host_and_the_kernel_agree_on_positions() {
    let wgmma = Layout::wgmma_accumulator(128, 16);
    for layout in [Layout::mma_accumulator(32, 16), wgmma, Layout::tensor_memory(3)] {
        let compiled = block::<u32>(Target::Sm80, layout.threads(), |k, data| {
            let places =
                Fragment::filled(k, layout, 0).map(|_: Reg<u32>, row, column| row * 1000 + column);
            for (&place, slot) in places.registers().iter().zip(0_u32..) {
                (data + (k.thread_index() * layout.slots() + slot)).store(place);
            }
        });
        let slots = layout.slots();
        let positions =
            (0..layout.threads() * slots).map(|at| layout.position(at / slots, at % slots));
        let expected = Vec::from_iter(positions.map(|[row, column]| row * 1000 + column));
        assert_computes(&compiled, &vec![0; expected.len()], &expected);
    }
}

/// (A Bᵀ) V, as attention chains them, from parts of tiles that are wider than their swizzle.
#[test]
fn an_accumulator_becomes_the_next_operand() {
    let score =
        |row, key| (0..48).map(|at| entry(0, 8 + row, 16 + at) * entry(1, key, at)).sum::<f32>();
    let expected = matrix(32, 24, |row, column| {
        (0..16).map(|key| score(row, key) * entry(2, key, 32 + column)).sum()
    });
    for swizzle in [Swizzle::None, Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128] {
        let compiled = block::<f32>(Target::Sm80, 32, |k, data| {
            let tiles = SharedPool::new(k).tiles::<bf16>(3, 40, 64, swizzle);
            (0..3).for_each(|salt| fill(k, 32, tiles.at(salt), salt));
            ptx!(k, bar.sync 0);
            let scores = Fragment::filled(k, Layout::mma_accumulator(32, 16), 0.0_f32);
            let a = Packed::load(Layout::mma_a(32, 48, 16), tiles.at(0), 8, 16);
            scores.multiply_add(&a, &Packed::load(Layout::mma_b(16, 48, 16), tiles.at(1), 0, 0));
            let sums = Fragment::filled(k, Layout::mma_accumulator(32, 24), 0.0_f32);
            let values = Packed::load_transposed(Layout::mma_b(24, 16, 16), tiles.at(2), 0, 32);
            sums.multiply_add(&scores.narrow(), &values);
            write_out(&sums, data);
        });
        assert_computes(&compiled, &vec![0.0; expected.len()], &expected);
    }
}

#[test]
fn descriptors_step_through_wide_and_transposed_tiles() {
    let compiled = block::<f32>(Target::Sm90a, 128, |k, data| {
        let tiles = SharedPool::new(k).tiles::<bf16>(2, 64, 64, Swizzle::Bytes64);
        (0..2).for_each(|salt| fill(k, 128, tiles.at(salt), salt));
        fence_async_proxy(k);
        ptx!(k, bar.sync 0);
        let sums = Fragment::filled(k, Layout::wgmma_accumulator(64, 64), 0.0_f32);
        let in_registers = Packed::load(Layout::wgmma_a(64, 64, 16), tiles.at(0), 0, 0);
        let a = WgmmaDescriptor::of(tiles.at(0));
        let b = WgmmaDescriptor::transposed(tiles.at(0)).stage(tiles, 1);
        ptx!(k, wgmma.fence.sync.aligned);
        for step in 0..4 {
            let a = a.step(tiles.shape(), 0, 16 * step).bits();
            let b = b.step(tiles.shape(), 16 * step, 0).bits();
            ptx!(k, {
                wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 sums.registers(), a, b, true, 1, 1, 0, 1;
                wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 sums.registers(), in_registers.block(0, step), b, true, 1, 1, 1;
            });
        }
        ptx!(k, { wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; });
        write_out(&sums, data);
    });
    let twice =
        |row, column| (0..64).map(|at| 2.0 * entry(0, row, at) * entry(1, at, column)).sum();
    assert_computes(&compiled, &[0.0; 64 * 64], &matrix(64, 64, twice));
}

#[test]
fn a_warpgroup_multiplies_wide_tiles_and_may_replace_its_sums() {
    let compiled = block::<f32>(Target::Sm90a, 128, |k, data| {
        let pool = SharedPool::new(k);
        let [a, b] = [128, 24].map(|rows| pool.tile::<bf16>(rows, 64, Swizzle::Bytes64));
        fill(k, 128, a, 0);
        fill(k, 128, b, 1);
        fence_async_proxy(k);
        ptx!(k, bar.sync 0);
        let sums = Fragment::filled(k, Layout::wgmma_accumulator(128, 16), 99.0_f32);
        let [a, b] = [a, b].map(|tile| (WgmmaDescriptor::of(tile), tile.shape()));
        ptx!(k, wgmma.fence.sync.aligned);
        sums.start_multiply_add(a, b, false);
        sums.start_multiply_add(a, b, true);
        ptx!(k, { wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; });
        write_out(&sums, data);
    });
    let twice =
        |row, column| (0..64).map(|at| 2.0 * entry(0, row, at) * entry(1, column, at)).sum();
    assert_computes(&compiled, &[0.0; 128 * 16], &matrix(128, 16, twice));

    crate::assert_refused(tir::FindingKind::Range, "64 by 64 and 64 by 64 cannot be", |k| {
        let tile = SharedPool::new(k).tile::<bf16>(64, 64, Swizzle::Bytes128);
        let operand = (WgmmaDescriptor::of(tile), tile.shape());
        let sums = Fragment::filled(k, Layout::wgmma_accumulator(64, 128), 0.0_f32);
        sums.start_multiply_add(operand, operand, true);
    });
}

#[test]
fn fragments_go_through_tiles_and_reduce_along_rows() {
    let wgmma = Layout::wgmma_accumulator(64, 64);
    for layout in [Layout::mma_accumulator(32, 64), wgmma, Layout::tensor_memory(64)] {
        for target in [Target::Sm80, Target::Sm90] {
            let compiled = block::<f32>(target, layout.threads(), |k, data| {
                let tile = SharedPool::new(k).tile::<bf16>(layout.rows(), 64, Swizzle::Bytes64);
                let zeros = Fragment::filled(k, layout, 0.0_f32);
                let numbers = zeros.map(|_, row, column| (row + column).cast::<f32>());
                numbers.narrow().store(tile, 0, 0);
                ptx!(k, bar.sync 0);
                let loaded = Fragment::load(layout, tile, 0, 0).map(|it, _, _| it.cast::<f32>());
                let right = loaded.part(0..layout.rows(), 32..64);
                for (row, total) in loaded.rows().iter().zip(right.reduce_rows(|a, b| a + b)) {
                    row.iter().for_each(|&element| element.set(element + total));
                }
                write_out(&loaded, data);
            });
            let total = |row| (32..64).map(|column| row + column).sum::<u32>();
            let expected =
                matrix(layout.rows(), 64, |row, column| (row + column + total(row)) as f32);
            assert_computes(&compiled, &vec![0.0; expected.len()], &expected);
        }
    }
}

#[test]
fn a_wide_tile_is_copied_through_the_map_of_its_shape() {
    let shape = TileShape::<u32>::new(8, 96, Swizzle::Bytes128);
    let module = Module::build("test", |k| {
        let [from, to] = ["from", "to"].map(|name| k.param::<TensorMapPtr>(name));
        k.device_entry(Launch::new(1, 32), || {
            let pool = SharedPool::new(k);
            let tile = pool.tiles_of(shape, 1).at(0);
            let full = Barrier::new(pool, 1);
            ptx!(k, bar.sync 0);
            k.if_(elect(k), || {
                full.arrive_expecting(shape.bytes());
                from.hinted(CachePolicy::evict_first(k)).load(tile, &[k.var(4), k.var(1)], full);
                full.wait(0);
                tile.element(3, 70).store(0);
                fence_async_proxy(k);
                to.hinted(CachePolicy::evict_last(k)).store(tile, &[k.var(0), k.var(0)]);
                ptx!(k, cp.async.bulk.wait_group 0);
            });
        });
    });
    let compiled = module.unwrap().compile(Target::Sm90a).unwrap();
    assert_eq!(compiled.ptx().matches(".L2::cache_hint").count(), 6);
    tests::assemble(&compiled);
    let mut expected = Vec::from_iter((0..8 * 96).map(|at| (at / 96 + 1) * 128 + at % 96 + 4));
    expected[3 * 96 + 70] = 0;
    for backend in BACKENDS {
        let device = strict().open();
        let from = device.upload(&Vec::from_iter(0..9 * 128_u32)).unwrap();
        let to = device.zeros::<u32>(8 * 96).unwrap();
        let from_map = from.tensor_map(&shape.tensor_map(&[100, 9], &[128])).unwrap();
        let span = device.stream().span(&to).unwrap();
        let to_map = span.tensor_map(&shape.tensor_map(&[96, 8], &[])).unwrap();
        call(&device, &compiled, backend, (&from_map, &to_map)).unwrap();
        assert_eq!(to.read().unwrap(), expected);
    }
}

#[test]
fn mistakes_are_reported_at_the_author_s_line() {
    type Mistake = fn(&Kernel, Tile<bf16>);
    let mistakes: [(&str, Mistake); 10] = [
        ("not made of whole blocks of 16 by 8", |k, _| {
            Fragment::filled(k, Layout::mma_accumulator(20, 8), 0.0_f32);
        }),
        ("4, 8, 16 or 32 bits, not 0", |_, tile| {
            Packed::load(Layout::mma_a(16, 16, 0), tile, 0, 0);
        }),
        ("has 4 registers, not 3", |k, _| {
            Fragment::<f32>::from_registers(Layout::mma_accumulator(16, 8), k.reg_vec(3));
        }),
        ("no block (1, 0) among 1 by 1", |k, _| {
            Packed::<bf16>::new(k, Layout::mma_a(16, 16, 16)).block(1, 0);
        }),
        ("columns 0..8 are not whole blocks", |k, _| {
            Packed::<bf16>::new(k, Layout::mma_a(16, 16, 16)).part(0..16, 0..8);
        }),
        ("32 by 16 elements do not fit in a tile of 16 by 64", |_, tile| {
            Packed::load(Layout::mma_a(32, 16, 16), tile, 0, 0);
        }),
        ("is not an operand of `bf16` elements", |_, tile| {
            Packed::load(Layout::mma_a(16, 32, 8), tile, 0, 0);
        }),
        ("cannot be multiplied into", |k, tile| {
            let a = Packed::load(Layout::mma_a(16, 16, 16), tile, 0, 0);
            Fragment::filled(k, Layout::mma_accumulator(16, 16), 0.0_f32).multiply_add(&a, &a);
        }),
        ("not to row 0, column 4", |_, tile| {
            let _ = WgmmaDescriptor::of(tile).step(tile.shape(), 0, 4);
        }),
        ("do not join into one", |k, _| {
            SharedPool::new(k).tiles::<bf16>(2, 8, 128, Swizzle::Bytes128).joined();
        }),
    ];
    for (words, mistake) in mistakes {
        let module = Module::build("test", |k| {
            k.device_entry(Launch::new(1, 32), || {
                mistake(k, SharedPool::new(k).tile(16, 64, Swizzle::Bytes128));
            });
        });
        let error = module.unwrap_err().to_string();
        assert!(error.contains(words) && error.contains("kernels/fragments.rs"), "{error}");
    }
}
