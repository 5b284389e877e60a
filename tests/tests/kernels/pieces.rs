//! The pool, tiles, pipelines, roles and tensor memory, each by itself.

use tests::BACKENDS;
use tir::FindingKind::{self, Range};
use tir::library::*;
use tir::prelude::*;
use tir::runtime::{Device, FaultKind, TensorDataType, TensorMap};

use crate::{assert_computes, assert_refused, block, call, run, strict};

#[test]
fn a_pool_aligns_what_it_hands_out_and_sizes_the_launch() {
    let compiled = block::<u32>(Target::Sm90a, 1, |k, out| {
        let pool = SharedPool::new(k);
        let first = pool.array::<u8>(3, 1).addr();
        let words = pool.array::<u32>(5, 4).addr();
        let tile = pool.tile::<u8>(8, 32, Swizzle::Bytes32).start().addr();
        // A second pool goes on where the first has got to.
        let wide = SharedPool::new(k).tile::<u8>(8, 128, Swizzle::Bytes128).start().addr();
        let figures = [
            first % 1024,
            words - first,
            tile - first,
            wide - first,
            k.read_special(special::DYNAMIC_SMEM_SIZE),
        ];
        figures.into_iter().enumerate().for_each(|(at, figure)| (out + at).store(figure));
    });
    assert_computes(&compiled, &[9_u32; 5], &[0, 4, 256, 1024, 2048]);
}

#[test]
fn a_pool_refuses_what_cannot_be_laid_out() {
    fn tiles(k: &Kernel, count: u32, rows: u32, columns: u32) -> Tiles<bf16> {
        SharedPool::new(k).tiles(count, rows, columns, Swizzle::Bytes128)
    }
    assert_refused(Range, "hold nothing", |k| tiles(k, 0, 8, 64));
    assert_refused(Range, "a row of 64 bytes is not a multiple", |k| tiles(k, 1, 8, 32));
    assert_refused(Range, "cannot each start at a multiple of 1024", |k| tiles(k, 2, 4, 64));

    let tile = |k: &Kernel| SharedPool::new(k).tile::<bf16>(24, 64, Swizzle::Bytes128);
    assert_refused(Range, "do not split into bands of 16", |k| tile(k).split(16));
    assert_refused(Range, "no tile 3 among 3", |k| tile(k).split(8).at(3));
    assert_refused(Range, "no row 24", |k| tile(k).element(24, 0));
    assert_refused(Range, "no column 64", |k| tile(k).element(0, 64));
    assert_refused(Range, "alignment is 24", |k| SharedPool::new(k).array::<u32>(1, 24));
    assert_refused(Range, "alignment is 0", |k| SharedPool::new(k).array::<u32>(1, 0));
}

#[test]
fn a_pool_is_held_to_the_target_and_to_a_constant_launch() {
    let kind = |length: u32, from_host: bool| {
        let module = Module::build("test", |k| {
            let launch = Launch::new(1, 32);
            let bytes = k.param::<Reg<u32>>("bytes");
            let launch = if from_host { launch.shared_bytes(bytes) } else { launch };
            k.device_entry(launch, || _ = SharedPool::new(k).array::<u64>(length, 8));
        });
        module
            .and_then(|module| module.compile(Target::Sm86))
            .err()
            .map(|error| error.findings()[0].kind)
    };
    assert_eq!(kind(99 * 128, false), None);
    assert_eq!(kind(99 * 128 + 1, false), Some(FindingKind::Target));
    assert_eq!(kind(u32::MAX, false), Some(FindingKind::Target));
    assert_eq!(kind(1, true), Some(FindingKind::Structure));
}

#[test]
fn a_tile_refuses_a_swizzle_that_splits_its_chunks() {
    assert_refused(FindingKind::Range, "keeps 16 bytes together", |k| {
        SharedPool::new(k).tile::<u8>(8, 128, Swizzle::Bytes128Atom32Flip8)
    });
}

#[test]
fn an_element_is_where_a_tensor_copy_puts_it() {
    const ROWS: u32 = 16;
    use Swizzle::*;
    for (swizzle, columns) in [
        (None, 12),
        (Bytes32, 8),
        (Bytes64, 16),
        (Bytes128, 32),
        (Bytes128Atom32, 32),
        (Bytes128Atom64, 32),
    ] {
        let module = Module::build("test", |k| {
            let map = k.param::<TensorMapPtr>("map");
            let out = k.param::<Ptr<u32>>("out");
            k.device_entry(Launch::new(1, ROWS * columns), || {
                let pool = SharedPool::new(k);
                let thread = k.thread_index();
                let landed = Barrier::new(pool, 1);
                let tile = pool.tiles::<u32>(2, ROWS, columns, swizzle).at(1);
                ptx!(k, bar.sync 0);
                k.if_(thread.eq(0), || {
                    landed.arrive_expecting(tile.bytes());
                    map.load(tile, &[k.var(0), k.var(0)], landed);
                });
                landed.wait(0);
                (out + thread).store(tile.element(thread / columns, thread % columns).load());
            });
        });
        let device = strict().open();
        let values = Vec::from_iter(0..ROWS * columns);
        let map = TensorMap::tiled(
            TensorDataType::Uint32,
            &[columns.into(), ROWS.into()],
            &[columns, ROWS],
        );
        let map =
            device.upload(&values).unwrap().tensor_map(&TensorMap { swizzle, ..map }).unwrap();
        let out = device.zeros::<u32>(values.len()).unwrap();
        call(
            &device,
            &module.unwrap().compile(Target::Sm100a).unwrap(),
            Backend::Direct,
            (&map, &out),
        )
        .unwrap();
        assert_eq!(out.read().unwrap(), values, "{swizzle:?}");
    }
}

/// One warp sends 20 rows through a ring of 3 stages to another, which folds them in order.
fn relay(consume: impl Fn(Stage, &dyn Fn())) -> tir::Compiled {
    block::<u32>(Target::Sm90a, 64, |k, out| {
        let pool = SharedPool::new(k);
        let lane = k.lane();
        let rows = pool.tiles::<u32>(3, 1, 32, Swizzle::None);
        let pipeline = Pipeline::new(pool, 3, 32, 32);
        ptx!(k, bar.sync 0);
        let send = |_| {
            let ring = pipeline.producer();
            k.for_(0..20_u32, |turn| {
                let stage = ring.acquire();
                rows.at(stage.index).element(0, lane).store(turn + lane);
                stage.full.arrive();
            });
        };
        let receive = |_| {
            let ring = pipeline.consumer();
            let hash = k.var(0_u32);
            k.for_(0..20_u32, |_| {
                let stage = ring.acquire();
                consume(stage, &|| {
                    hash.set(hash * 3 + rows.at(stage.index).element(0, 31 - lane).load())
                });
            });
            (out + lane).store(hash);
        };
        WarpRoles::new(k)
            .role(1, RegisterBudget::Keep, send)
            .role(1, RegisterBudget::Keep, receive)
            .dispatch();
    })
}

#[test]
fn a_pipeline_delivers_in_order_over_many_laps() {
    let compiled = relay(|stage, read| {
        read();
        stage.empty.arrive();
    });
    let fold = |lane: u32| {
        (0..20).fold(0_u32, |hash, turn| hash.wrapping_mul(3).wrapping_add(turn + 31 - lane))
    };
    for (seed, backend) in (0..6).zip(BACKENDS.into_iter().cycle()) {
        let device = strict().seed(seed).open();
        let out = device.zeros::<u32>(32).unwrap();
        call(&device, &compiled, backend, &out).unwrap();
        assert_eq!(out.read().unwrap(), Vec::from_iter((0..32).map(fold)));
    }
}

#[test]
fn a_stage_that_is_freed_early_or_never_faults_in_the_authors_file() {
    let early = relay(|stage, read| {
        stage.empty.arrive();
        read();
    });
    for (compiled, kind) in
        [(early, FaultKind::Race), (relay(|_, read| read()), FaultKind::Deadlock)]
    {
        let device = Device::simulator();
        let error = call(&device, &compiled, Backend::Direct, &device.zeros::<u32>(32).unwrap())
            .unwrap_err();
        let fault = error.fault().unwrap();
        assert_eq!(
            (fault.kind, fault.place.source.as_ref().unwrap().file.as_str()),
            (kind, file!())
        );
    }
}

#[test]
fn a_pipeline_and_a_copy_refuse_bad_counts() {
    assert_refused(Range, "stages, not 0", |k| Pipeline::new(SharedPool::new(k), 0, 1, 1));
    assert_refused(Range, "no stage 2", |k| Pipeline::new(SharedPool::new(k), 2, 1, 1).stage(2));
    assert_refused(FindingKind::Operand, "`count`", |k| Barrier::new(SharedPool::new(k), 0));
    assert_refused(FindingKind::Operand, "`phase_parity`", |k| {
        Barrier::new(SharedPool::new(k), 1).wait(2)
    });
    assert_refused(Range, "coordinates, not 6", |k| {
        let tile = SharedPool::new(k).tile::<u8>(8, 16, Swizzle::None);
        k.declare::<TensorMapPtr>().store(tile, &[k.var(0); 6]);
    });
}

#[test]
fn each_warp_plays_one_role_and_elects_one_lane() {
    let compiled = block::<u32>(Target::Sm90a, 256, |k, out| {
        let mark = |role: u32| {
            move |warp: Reg<u32>| {
                (out + k.thread_index()).store(role + warp * 2 + elect(k).cast::<u32>())
            }
        };
        WarpRoles::new(k)
            .role(1, RegisterBudget::Keep, mark(100))
            .role(3, RegisterBudget::Keep, mark(200))
            .role(4, RegisterBudget::Decrease(24), mark(300))
            .dispatch();
    });
    for backend in BACKENDS {
        let marks = run(&compiled, backend, &[0_u32; 256]);
        for (warp, mark) in marks.chunks(32).zip([100, 200, 202, 204, 300, 302, 304, 306]) {
            let count = |value| warp.iter().filter(|&&it| it == value).count();
            assert_eq!([count(mark), count(mark + 1)], [31, 1]);
        }
    }
}

#[test]
fn roles_must_fit_the_block() {
    use RegisterBudget::*;
    fn two(k: &Kernel, (a, of_a): (u32, RegisterBudget), (b, of_b): (u32, RegisterBudget)) {
        WarpRoles::new(k).role(a, of_a, |_| ()).role(b, of_b, |_| ()).dispatch();
    }
    assert_refused(Range, "have 256 threads, but the block has 384", |k| {
        two(k, (4, Keep), (4, Keep))
    });
    assert_refused(Range, "not warps 0..2", |k| two(k, (2, Decrease(40)), (10, Keep)));
    assert_refused(Range, "take 66560 registers", |k| {
        two(k, (4, Decrease(40)), (8, Increase(240)))
    });
    assert_refused(FindingKind::Operand, "`reg_count`", |k| two(k, (4, Decrease(42)), (8, Keep)));
}

#[test]
fn tensor_memory_holds_each_lane_and_column_apart() {
    let compiled = block::<f32>(Target::Sm100a, 128, |k, out| {
        let memory = TensorMemory::allocate(SharedPool::new(k), 40);
        let warp = warp_index(k);
        let thread = k.thread_index();
        let [first, second] = [0, 1000].map(|more| (thread + more).cast::<f32>());
        ptx!(k, {
            tcgen05.st.sync.aligned.32x32b.x2.b32 [memory.cell(warp * 32, 38)], {first, second};
            tcgen05.wait::st.sync.aligned;
        });
        (out + thread).store(memory.load(warp, 39, 1)[0]);
        memory.free();
    });
    assert_computes(&compiled, &[0.0; 128], &Vec::from_iter((1000..1128_u16).map(f32::from)));
}

#[test]
fn tensor_memory_refuses_what_it_lacks() {
    let allocate = |k: &Kernel, columns| TensorMemory::allocate(SharedPool::new(k), columns);
    assert_refused(Range, "512 columns, not 513", |k| allocate(k, 513));
    assert_refused(Range, "no column 64", |k| allocate(k, 33).cell(0, 64));
    assert_refused(Range, "no lane 128", |k| allocate(k, 32).cell(128, 0));
    assert_refused(Range, "not 24", |k| allocate(k, 32).load(warp_index(k), 0, 24));
}
