//! Pairs of blocks, stores to tensor memory, and cluster launch control.

use tests::BACKENDS;
use tir::Compiled;
use tir::FindingKind::Range;
use tir::library::*;
use tir::prelude::*;

use crate::{assert_refused, call, strict};

/// A kernel of `clusters` clusters, whose one parameter is a buffer.
fn clustered(
    [clusters, blocks, threads]: [u32; 3],
    body: impl FnOnce(&Kernel, Ptr<f32>),
) -> Compiled {
    let module = Module::build("test", |k| {
        let out = k.param::<Ptr<f32>>("out");
        let launch = Launch::new(clusters * blocks, threads).cluster(blocks, 1, 1);
        k.device_entry(launch, || body(k, out));
    });
    module.unwrap().compile(Target::Sm100a).unwrap().with_line_info()
}

#[track_caller]
fn assert_gives(compiled: &Compiled, expected: &[f32]) {
    for (seed, backend) in (0..4).zip(BACKENDS.into_iter().cycle()) {
        let device = strict().seed(seed).open();
        let out = device.zeros::<f32>(expected.len()).unwrap();
        call(&device, compiled, backend, &out).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(out.read().unwrap(), expected, "from {backend}");
    }
}

/// Each block writes its rows of A to tensor memory and its 16 rows of B to shared memory. Row `r`
/// of A is all `r % 100`, and row `n` of B is all `n + turn`.
#[test]
fn a_group_multiplies_what_each_of_its_blocks_has_stored() {
    const TURNS: u32 = 3;
    for (group, blocks) in [(CtaGroup::One, 1), (CtaGroup::Two, 2), (CtaGroup::Two, 4)] {
        let n = 16 * group.blocks();
        let compiled = clustered([1, blocks, 128], |k, out| {
            let pool = SharedPool::new(k);
            let b = pool.tile::<bf16>(16, 16, Swizzle::Bytes32);
            let filled = Barrier::new(pool, (128 + 4) * group.blocks()).shared_by(group);
            let multiplied = Barrier::new(pool, 1).shared_by(group);
            let memory = TensorMemory::allocate_for(pool, group, 64);
            let warp = warp_index(k);
            let thread = k.thread_index();
            let row = k.block_index() * 128 + thread;
            let twice = |value: Reg<u32>| (value.cast::<f32>().bitcast::<u32>() >> 16) * 0x10001;
            let sum = k.var(0.0_f32);
            for turn in 0..TURNS {
                memory.start_store(warp, 32, &[twice(row % 100); 8]);
                memory.wait_for_stores();
                k.if_(elect(k), || filled.arrive_after_tensor_memory());
                let pair = b.element(thread / 8, thread % 8 * 2).cast::<u32>();
                pair.store(twice(group.rank(k) * 16 + thread / 8 + turn));
                fence_async_proxy(k);
                filled.arrive();
                k.if_(thread.eq(0) & group.rank(k).eq(0), || {
                    let cta_group = group.modifier();
                    let m = 128 * group.blocks();
                    let shape = InstructionDescriptor::new(Modifier::KindF16, Modifier::Bf16, m, n);
                    let shape =
                        InstructionDescriptor { cta_group, ..shape }.encode(k, Target::Sm100a);
                    filled.wait(turn % 2);
                    ptx!(k, {
                        tcgen05.fence::after_thread_sync;
                        tcgen05.mma.{cta_group}.kind::f16 [memory.cell(0, 0)], [memory.cell(0, 32)],
                            Tcgen05Descriptor::of(b).bits(), shape, false;
                    });
                    multiplied.arrive_after_mma();
                });
                multiplied.wait(turn % 2);
                ptx!(k, { bar.warp.sync 0xffffffff; tcgen05.fence::after_thread_sync; });
                sum.set(sum + memory.load(warp, n - 1, 1)[0]);
            }
            (out + row).store(sum);
            memory.free();
        });
        let last_column: u32 = (0..TURNS).map(|turn| 16 * (n - 1 + turn)).sum();
        let expected = (0..128 * blocks).map(|row| (row % 100 * last_column) as f32);
        assert_gives(&compiled, &Vec::from_iter(expected));
    }
}

/// Two pairs, in which the blocks of one rank take turns to fill a tile for both.
#[test]
fn pairs_share_a_multicast() {
    const TURNS: u32 = 4;
    let shape = TileShape::<f32>::new(1, 32, Swizzle::None);
    let module = Module::build("test", |k| {
        let rows = k.param::<TensorMapPtr>("rows");
        let out = k.param::<Ptr<f32>>("out");
        k.device_entry(Launch::new(4, 32).cluster(4, 1, 1), || {
            let meet = || {
                ptx!(k, {
                    barrier.cluster.arrive;
                    barrier.cluster.wait;
                })
            };
            let pool = SharedPool::new(k);
            let tiles = pool.tiles_of(shape, TURNS);
            // Each pair's leader frees a stage for all four blocks.
            let pipeline = Pipeline::new(pool, 1, 1, 2).shared_by(CtaGroup::Two);
            meet();
            let block = k.block_index();
            let rank = CtaGroup::Two.rank(k);
            k.if_(elect(k), || {
                let producer = pipeline.producer();
                let consumer = pipeline.consumer();
                for turn in 0..TURNS {
                    let stage = producer.acquire();
                    stage.full.arrive_expecting(shape.bytes());
                    k.if_((block / 2).eq(turn % 2), || {
                        let blocks = (k.var(0b101_u32) << rank).cast::<u16>();
                        rows.multicast(
                            tiles.at(turn),
                            &[k.var(0), rank + 2 * turn],
                            stage.full,
                            blocks,
                        );
                    });
                    k.if_(rank.eq(0), || consumer.acquire().empty.multicast_after_mma(0b1111));
                }
                _ = producer.acquire();
            });
            meet();
            for turn in 0..TURNS {
                let value = tiles.at(turn).element(0, k.lane()).load();
                (out + ((block * TURNS + turn) * 32 + k.lane())).store(value);
            }
        });
    });
    let compiled = module.unwrap().compile(Target::Sm100a).unwrap();
    tests::assemble(&compiled);
    let value = |at: u32| ((at / 32 / TURNS % 2 + 2 * (at / 32 % TURNS)) * 32 + at % 32) as f32;
    for (seed, backend) in (0..4).zip(BACKENDS.into_iter().cycle()) {
        let device = strict().seed(seed).open();
        let rows = device.upload(&Vec::from_iter((0..2 * TURNS * 32).map(|at| at as f32))).unwrap();
        let rows = rows.tensor_map(&shape.tensor_map(&[32, u64::from(2 * TURNS)], &[])).unwrap();
        let out = device.zeros::<f32>(4 * TURNS as usize * 32).unwrap();
        let program = device.load(&compiled, backend).unwrap();
        program.call("test", (&rows, &out)).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(out.read().unwrap(), Vec::from_iter((0..4 * TURNS * 32).map(value)));
    }
}

/// 44 columns take three instructions each way, and their halves take three more.
#[test]
fn a_fragment_of_any_width_goes_through_tensor_memory() {
    let compiled = clustered([1, 1, 128], |k, out| {
        let memory = TensorMemory::allocate(SharedPool::new(k), 128);
        let warp = warp_index(k);
        let zeros = Fragment::filled(k, Layout::tensor_memory(44), 0.0_f32);
        let values = zeros.map(|_, row, column| (row + 2 * column).cast::<f32>());
        memory.store_fragment(warp, 4, &values);
        memory.store_packed(warp, 48, &values.narrow::<bf16>());
        memory.wait_for_stores();
        let loaded = memory.load_fragment(warp, 4, 66);
        loaded.for_each(|cell, row, column| (out + (row * 66 + column)).store(cell));
        memory.free();
    });
    let cell = |row: u32, column: u32| {
        let value = |column: u32| (row + 2 * column) as f32;
        let Some(pair) = column.checked_sub(44) else { return value(column) };
        f32::from_bits(value(2 * pair + 1).to_bits() | value(2 * pair).to_bits() >> 16)
    };
    assert_gives(&compiled, &Vec::from_iter((0..128 * 66).map(|at| cell(at / 66, at % 66))));
}

#[test]
fn pieces_of_tensor_memory_refuse_shapes_that_they_cannot_hold() {
    let with_memory = |words, body: &dyn Fn(&Kernel, TensorMemory)| {
        assert_refused(Range, words, |k| body(k, TensorMemory::allocate(SharedPool::new(k), 32)));
    };
    with_memory("each thread has a whole row", &|k, memory| {
        let sums = Fragment::filled(k, Layout::wgmma_accumulator(64, 8), 0.0_f32);
        memory.store_fragment(warp_index(k), 0, &sums);
    });
    with_memory("40 columns do not fit the 32 that were allocated", &|k, memory| {
        memory.load_fragment(warp_index(k), 0, 40);
    });
    with_memory("a share of 16 columns is not whole steps of 0", &|k, memory| {
        let accumulators = Accumulators::new(SharedPool::new(k), CtaGroup::One, 1, 32, 2);
        accumulators.drain(memory, warp_index(k), 0, |_, _| ());
    });
    with_memory("so there is no scale 8", &|k, memory| {
        BlockScales::new(SharedPool::new(k), 2, [128, 8]).operand(memory.cell(0, 0), 8);
    });
    assert_refused(Range, "3 warpgroups cannot share an accumulator of 64 columns", |k| {
        Accumulators::new(SharedPool::new(k), CtaGroup::One, 2, 64, 3)
    });
    let in_two_dimensions = Module::build("test", |k| {
        k.device_entry(Launch::new(1, (32, 4)), || {
            Accumulators::new(SharedPool::new(k), CtaGroup::One, 2, 64, 1);
        });
    });
    assert!(in_two_dimensions.unwrap_err().to_string().contains("must have one dimension"));
    assert_refused(Range, "not 192 by 8", |k| BlockScales::new(SharedPool::new(k), 2, [192, 8]));
}

#[test]
fn a_pair_needs_a_cluster_and_a_store_a_whole_shape() {
    let words = "clusters of an even size, not of 1";
    assert_refused(Range, words, |k| Barrier::new(SharedPool::new(k), 1).shared_by(CtaGroup::Two));
    assert_refused(Range, words, |k| {
        TensorMemory::allocate_for(SharedPool::new(k), CtaGroup::Two, 32)
    });
    assert_refused(Range, "a store takes a power of two of columns, up to 128, not 3", |k| {
        let memory = TensorMemory::allocate(SharedPool::new(k), 32);
        memory.start_store(warp_index(k), 0, &[k.var(0_u32); 3]);
    });
}

/// Every reader adds 1 to its own cell of each piece, and the leader also counts its turns.
#[test]
fn launch_control_gives_each_piece_once_to_every_reader() {
    const PIECES: u32 = 150;
    const READERS: u32 = 33;
    for blocks in [1, 2] {
        let cells = PIECES * blocks * READERS;
        let compiled = clustered([PIECES, blocks, 64], |k, out| {
            let control = LaunchControl::new(SharedPool::new(k), READERS - 1);
            let thread = k.thread_index();
            let turns = k.var(0_u32);
            let mark = |piece: Reg<u32>| {
                let cell = out + (piece * blocks + k.block_index() % blocks) * READERS + thread;
                cell.store(cell.load() + 1.0);
                turns.set(turns + 1);
            };
            ptx!(k, {
                barrier.cluster.arrive;
                barrier.cluster.wait;
            });
            k.if_(thread.lt(32), || control.follow(mark));
            k.if_(thread.eq(32), || control.lead(mark));
            ptx!(k, {
                barrier.cluster.arrive;
                barrier.cluster.wait;
            });
            // Some cluster must get enough pieces to use a slot twice.
            k.if_(turns.gt(5), || (out + cells).store(1.0));
        });
        assert_gives(&compiled, &vec![1.0; cells as usize + 1]);
    }
}
