//! Parts of shared memory keep to themselves.

use tir::FindingKind::{Overlap, Range};
use tir::library::{Pipeline, SharedPool, Swizzle};
use tir::prelude::*;

use crate::{Outcome, expose, kernel, launch, module, once};

#[test]
fn an_author_may_use_the_name_of_a_library_array() {
    launch(Launch::new(1, 64), |k, out, n| {
        let own = k.shared::<u32>("tir_totals", 64);
        (own + k.thread_index()).store(7);
        let sum = k.block_group().reduce(n, |a, b| a + b);
        k.if_(k.thread_index().eq(0), || {
            out.store(own.load());
            (out + 1).store(sum);
        });
    })
    .gives(&[7, 192]);
}

#[test]
fn a_pool_does_not_take_the_authors_dynamic_memory() {
    let beside = |bytes: u32, at: fn(&Kernel, Reg<u32>) -> Reg<u32>| {
        launch(Launch::new(1, 1).shared_bytes(bytes), |k, out, n| {
            let own = k.dynamic_shared::<u32>(16) + at(k, n);
            let pooled = SharedPool::new(k).array::<u32>(4, 4);
            own.store(1);
            pooled.store(2);
            out.store(own.load());
        })
    };
    beside(0, |k, _| k.var(0)).is_refused(Overlap, "take this array from the pool too");
    beside(16, |_, n| n).gives(&[1]);
    beside(16, |k, _| k.var(4)).is_refused(Range, "at byte 16 is outside");
    beside(16, |_, n| n + 1).fails("out_of_bounds");
    module(|m| {
        let g = m.private("g", |k, ()| k.dynamic_shared::<u32>(16).store(1));
        expose(m, |k, _, _| {
            once(k, || {
                SharedPool::new(k).array::<u32>(4, 4).store(2);
                k.call(g, ());
            });
        });
    })
    .is_refused(Overlap, "the same byte as the pool's");
}

/// `body` gets a pool that has an array before what it takes, and another after.
fn among_neighbours(body: impl FnOnce(&Kernel, SharedPool, Reg<u32>)) -> Outcome {
    kernel(|k, _, n| {
        let pool = SharedPool::new(k);
        pool.array::<u32>(1024, 4).store(1);
        body(k, pool, n);
        pool.array::<u32>(1024, 4).store(1);
    })
}

#[test]
fn an_overrun_in_a_pool_is_found() {
    among_neighbours(|_, pool, _| (pool.array::<u32>(16, 4) + 16).store(7))
        .is_refused(Range, "at byte 64 is outside the shared array `pool`, of 64 bytes");
    among_neighbours(|_, pool, _| (pool.array::<u32>(16, 4) + -1).store(7))
        .is_refused(Range, "at byte -4 is outside");
    among_neighbours(|_, pool, n| (pool.array::<u32>(16, 4) + (n + 12)).store(7)).gives(&[]);
    among_neighbours(|_, pool, n| (pool.array::<u32>(16, 4) + (n + 13)).store(7))
        .fails("out_of_bounds");
}

#[test]
fn so_is_a_row_that_a_tile_lacks() {
    let row = |row: fn(&Kernel, Reg<u32>) -> Reg<u32>| {
        among_neighbours(|k, pool, n| {
            let tiles = pool.tiles::<u32>(2, 8, 32, Swizzle::Bytes128);
            tiles.at(0).element(row(k, n), 0).store(7);
        })
    };
    row(|k, _| k.var(15)).is_refused(Range, "there is no row 15 among 8");
    row(|_, n| n * 5).fails("out_of_bounds");
    row(|_, n| n + 4).gives(&[]);
    among_neighbours(|_, pool, n| pool.tile::<u32>(8, 3, Swizzle::None).element(0, n).store(7))
        .fails("out_of_bounds");
    among_neighbours(|_, pool, n| Pipeline::new(pool, 3, 1, 1).stage(n).full.arrive())
        .fails("out_of_bounds");
}

#[test]
fn even_where_the_pointer_has_gone_on_from_there() {
    type Access = fn(&Kernel, Ptr<u32, Shared>);
    let accesses: [Access; 2] = [
        |k, p| (p + k.thread_index()).store(7),
        |k, mut p| {
            k.for_(0..2_u32, |_| {
                p.store(7);
                p += 1;
            });
        },
    ];
    for access in accesses {
        let row = |first: u32| {
            among_neighbours(|k, pool, n| {
                access(k, pool.tiles::<u32>(4, 8, 4, Swizzle::None).at(0).element(n + first, 0));
            })
        };
        row(4).gives(&[]);
        row(12).fails("out_of_bounds");
    }
    among_neighbours(|_, pool, n| {
        let bands = pool.tiles::<u32>(4, 16, 4, Swizzle::None).at(0).split(8);
        bands.at(n - 1).element(n - 3, 0).store(7);
    })
    .fails("out_of_bounds");
}

#[test]
fn a_row_that_is_never_accessed_is_no_mistake() {
    among_neighbours(|k, pool, n| {
        let tile = pool.tile::<u32>(8, 4, Swizzle::None);
        for row in [k.var(15), n * 5] {
            let element = tile.element(row, 0);
            ptx!(k, @(row.lt(8)) st.shared.u32 [element], 7);
        }
        k.if_(k.var(8_u32).lt(8), || tile.element(8, 0).store(7));
    })
    .gives(&[]);
}

#[test]
fn a_pointer_to_the_end_of_a_tile_has_its_true_value() {
    kernel(|k, out, n| {
        let tile = SharedPool::new(k).tile::<u32>(8, 4, Swizzle::None);
        let end = tile.element(n + 5, 0);
        (end + -1).store(7);
        out.store(end.addr() - tile.start().addr());
        (out + 1).store(tile.element(7, 3).load());
    })
    .gives(&[128, 7]);
}

#[test]
fn a_tensor_load_names_the_blocks_own_memory_from_sm_100() {
    for (target, space) in
        [(Target::Sm90a, "cluster"), (Target::Sm100a, "cta"), (Target::Sm120, "cta")]
    {
        let module = Module::build("f", |k| {
            let map = k.param::<TensorMapPtr>("map");
            once(k, || {
                let pool = SharedPool::new(k);
                let tile = pool.tile::<u32>(8, 4, Swizzle::None);
                map.load(tile, &[k.var(0), k.var(0)], tir::library::Barrier::new(pool, 1));
            });
        })
        .unwrap();
        let text = module.to_string();
        assert!(text.starts_with("tir 2\n"));
        assert_eq!(Module::parse(&text, "text").unwrap(), module);
        for binary in tests::assemble(&module.compile(target).unwrap()) {
            let copies: Vec<&str> =
                binary.ptx.split("cp.async.bulk.tensor.2d.shared::").skip(1).collect();
            assert!(matches!(copies[..], [copy] if copy.starts_with(space)), "{}", binary.ptx);
            assert!(!binary.sass().unwrap().contains("CALL"), "on {target}");
        }
    }
}
