//! Collectives, checked in every lane.

use std::ops::Range;

use tir::library::{Group, Word};
use tir::prelude::*;
use tir::runtime::{BufferElement, Device, FaultKind, Result, Simulator};

use crate::{assert_fails, compile, load};

/// The width of a group, or `None` for the block; and the block's extents.
type Shape = (Option<u32>, [u32; 3]);

/// Whole and short groups of every width, in blocks of one to three dimensions.
fn shapes() -> Vec<Shape> {
    let widths = [2, 4, 8, 16, 32, 64].map(Some).into_iter().chain([None]);
    let regular = widths.flat_map(|width| [[128, 1, 1], [5, 7, 3]].map(|block| (width, block)));
    regular.chain([(Some(32), [1, 1, 1]), (None, [20, 1, 1]), (None, [993, 1, 1])]).collect()
}

fn group(k: &Kernel, width: Option<u32>) -> Group {
    width.map_or_else(|| k.block_group(), |width| k.group(width))
}

/// Gives each thread `input(thread)`, and compares every result of `kernel` with that of
/// `reference`, which gets the group's values and the thread's rank.
#[track_caller]
fn check<T: Word + BufferElement>(
    (width, [x, y, z]): Shape,
    backend: Backend,
    input: fn(u32) -> T,
    kernel: impl Fn(&Kernel, Group, Reg<T>) -> Vec<Reg<T>>,
    reference: impl Fn(&[T], usize) -> Vec<T>,
) {
    let inputs: Vec<T> = (0..x * y * z).map(input).collect();
    let groups = inputs.chunks(width.unwrap_or(1024) as usize);
    let reference = &reference;
    let expected: Vec<_> =
        groups.flat_map(|all| (0..all.len()).map(move |rank| reference(all, rank))).collect();
    let count = expected[0].len();
    let compiled = compile(|k| {
        let values = k.param::<Ptr<T>>("values");
        let out = k.param::<Ptr<T>>("out");
        k.device_entry(Launch::new(1, (x, y, z)), || {
            let thread = (k.read_special(special::TID_Z) * y + k.read_special(special::TID_Y)) * x
                + k.thread_index();
            let results = kernel(k, group(k, width), (values + thread).load());
            let out = out + thread * count as u32;
            results.into_iter().enumerate().for_each(|(at, result)| (out + at).store(result));
        });
    });
    let device = Simulator::new().strict(true).seed(x.into()).open();
    let out = device.zeros::<T>(inputs.len() * count).unwrap();
    let program = device.load(&compiled, backend).unwrap();
    program.call("f", (&device.upload(&inputs).unwrap(), &out)).unwrap();
    let bits = |values: &[T]| values.iter().map(|value| value.to_raw()).collect::<Vec<_>>();
    for (thread, (actual, expected)) in out.read().unwrap().chunks(count).zip(expected).enumerate()
    {
        assert_eq!(
            bits(actual),
            bits(&expected),
            "thread {thread} of {width:?} in {:?}",
            [x, y, z]
        );
    }
}

const DISTANCES: [u32; 5] = [1, 3, 16, 33, u32::MAX];

fn shuffles<T: Word + BufferElement>(shape: Shape, backend: Backend, input: fn(u32) -> T) {
    let kernel = |k: &Kernel, group: Group, value| {
        let rank = group.rank();
        let size = group.size();
        let sources = [rank, size - 1 - rank, rank * 7 % size];
        let mut results = sources.map(|source| group.shuffle(value, source)).to_vec();
        results.push(group.shuffle_down(value, k.var(2)));
        for n in DISTANCES {
            let index = group.shuffle(value, n);
            let up = group.shuffle_up(value, n);
            results.extend([index, up, group.shuffle_down(value, n), group.shuffle_xor(value, n)]);
        }
        results
    };
    check(shape, backend, input, kernel, |all, rank| {
        let mut sources = vec![rank, all.len() - 1 - rank, rank * 7 % all.len(), rank + 2];
        for n in DISTANCES.map(|n| n as usize) {
            sources.extend([n, rank.wrapping_sub(n), rank + n, rank ^ n]);
        }
        sources.into_iter().map(|source| *all.get(source).unwrap_or(&all[rank])).collect()
    });
}

fn wide(thread: u32) -> u64 {
    u64::from(thread + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[test]
fn shuffles_are_right_in_every_lane() {
    shapes().into_iter().for_each(|shape| shuffles(shape, Backend::Direct, |thread| thread + 1000));
}

#[test]
fn shuffles_move_16_to_64_bits_through_both_back_ends() {
    tests::tools();
    for (shape, backend) in
        [(Some(8), [64, 1, 1]), (Some(64), [100, 1, 1])].into_iter().zip(tests::BACKENDS)
    {
        shuffles(shape, backend, wide);
        shuffles(shape, backend, |thread| -1.0 / f64::from(thread + 1));
        shuffles(shape, backend, |thread| -1 - thread as i16);
        shuffles(shape, backend, |thread| f16::from_f32(thread as f32));
    }
}

/// Composes `x -> a * x + b`, with `a` in the high half. It is associative and not commutative.
fn compose(first: u64, then: u64) -> u64 {
    let [a, b, c, d] = [first >> 32, first, then >> 32, then].map(|half| half as u32);
    u64::from(a.wrapping_mul(c)) << 32 | u64::from(b.wrapping_mul(c).wrapping_add(d))
}

fn compose_registers(first: Reg<u64>, then: Reg<u64>) -> Reg<u64> {
    let [a, b, c, d] = [first >> 32, first, then >> 32, then].map(Reg::cast::<u32>);
    (a * c).cast::<u64>() << 32 | (b * c + d).cast::<u64>()
}

fn reductions_and_scans(shape: Shape, backend: Backend) {
    const IDENTITY: u64 = 1 << 32;
    let kernel = |_: &Kernel, group: Group, value| {
        let add_in_place = |mut a: Reg<u64>, b| {
            a += b;
            a
        };
        vec![
            group.reduce(value, add_in_place),
            group.reduce(value, |a, b| a.min(b)),
            group.inclusive_scan(value, compose_registers),
            group.exclusive_scan(value, IDENTITY, compose_registers),
            group.inclusive_scan(value.cast::<u16>(), |a, b| a + b).cast(),
        ]
    };
    check(
        shape,
        backend,
        |thread| wide(thread) | IDENTITY,
        kernel,
        |all, rank| {
            let fold = |values: &[u64], start, op: fn(u64, u64) -> u64| {
                values.iter().copied().fold(start, op)
            };
            vec![
                fold(all, 0, u64::wrapping_add),
                fold(all, u64::MAX, u64::min),
                fold(&all[..=rank], IDENTITY, compose),
                fold(&all[..rank], IDENTITY, compose),
                fold(&all[..=rank], 0, u64::wrapping_add) & 0xffff,
            ]
        },
    );
}

#[test]
fn reductions_and_scans_are_right_in_every_lane() {
    shapes().into_iter().for_each(|shape| reductions_and_scans(shape, Backend::Direct));
    tests::tools();
    for shape in [(Some(16), [41, 1, 1]), (Some(64), [128, 1, 1]), (None, [200, 1, 1])] {
        reductions_and_scans(shape, Backend::Nvrtc);
    }
}

/// Sums each group's thread indices, in a block whose size is given at the call.
fn sums(width: Option<u32>, threads: u32, only_where: fn(Reg<u32>) -> Reg<bool>) -> Vec<u32> {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        let threads = k.param::<Reg<u32>>("threads");
        k.device_entry(Launch::new(1, threads), || {
            let tid = k.thread_index();
            let group = group(k, width);
            k.if_(only_where(tid), || (out + tid).store(group.reduce(tid, |a, b| a + b)));
        });
    });
    let device = Device::simulator();
    let out = device.zeros::<u32>(threads as usize).unwrap();
    load(&device, &compiled).call("f", (&out, threads)).unwrap();
    out.read().unwrap()
}

#[test]
fn the_size_of_the_block_may_be_known_only_at_the_call() {
    for threads in [1, 31, 33, 96] {
        let expected = vec![(0..threads).sum::<u32>(); threads as usize];
        assert_eq!(sums(None, threads, |tid| tid.ge(0)), expected);
    }
}

#[test]
fn the_groups_of_one_warp_may_take_different_branches() {
    assert_eq!(sums(Some(4), 10, |tid| (tid / 4).ne(1)), [6, 6, 6, 6, 0, 0, 0, 0, 17, 17]);
}

#[test]
fn a_reduction_that_assumes_32_lanes_is_caught_in_a_short_warp() {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 20), || {
            let mut sum = k.thread_index();
            let other = k.reg::<u32>();
            for distance in [16, 8, 4, 2, 1] {
                ptx!(k, shfl.sync.bfly.b32 other, sum, distance, 31, 0xffffffff);
                sum += other;
            }
            (out + k.thread_index()).store(sum);
        });
    });
    let device = Device::simulator();
    let error = load(&device, &compiled).call("f", &device.zeros::<u32>(20).unwrap()).unwrap_err();
    assert_eq!(error.fault().unwrap().kind, FaultKind::UndefinedValue);
}

type Operation = fn(Group, Reg<u32>) -> Reg<u32>;

/// Has 96 threads do `operation` on ones. Those in `gone` then return, and the rest do it on twos.
fn after_returns(
    backend: Backend,
    width: Option<u32>,
    gone: Range<u32>,
    operation: Operation,
) -> Result<Vec<u32>> {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 96), || {
            let tid = k.thread_index();
            let group = group(k, width);
            (out + tid).store(operation(group, k.var(1)));
            k.if_(tid.ge(gone.start) & tid.lt(gone.end), || k.return_(()));
            (out + tid).store(operation(group, k.var(2)));
        });
    });
    let device = Device::simulator();
    let out = device.zeros::<u32>(96)?;
    device.load(&compiled, backend)?.call("f", &out)?;
    out.read()
}

const SUM: Operation = |group, value| group.reduce(value, |a, b| a + b);
const PREFIX: Operation = |group, value| group.inclusive_scan(value, |a, b| a + b);
const NEXT: Operation = |group, value| group.shuffle_down(value, 1);

#[test]
fn the_value_of_a_thread_that_has_returned_is_a_fault() {
    tests::tools();
    let before: Operation = |group, value| group.exclusive_scan(value, 0, |a, b| a + b);
    let wide_next: Operation = |group, value| group.shuffle_down(value.cast::<u64>(), 1).cast();
    for backend in tests::BACKENDS {
        for operation in [SUM, PREFIX, before, NEXT, wide_next] {
            let error = after_returns(backend, None, 32..64, operation).unwrap_err();
            assert_eq!(error.fault().unwrap().kind, FaultKind::UninitializedSharedRead);
            let text = error.to_string();
            assert!(
                text.contains("a thread that has returned") && text.contains(file!()),
                "{text}"
            );
        }
    }
    // The first, a middle and the last lane of a warp.
    for lane in [32, 45, 63] {
        for (width, operation) in [(None, SUM), (None, PREFIX), (None, NEXT), (Some(32), SUM)] {
            let outcome = after_returns(Backend::Direct, width, lane..lane + 1, operation);
            assert_fails(outcome, "an undefined value reaches global memory");
        }
    }
}

#[test]
fn threads_may_return_if_no_result_needs_their_values() {
    tests::tools();
    for backend in tests::BACKENDS {
        let prefixes = after_returns(backend, None, 50..96, PREFIX).unwrap();
        assert_eq!(prefixes[..50], Vec::from_iter((1..=50).map(|count| 2 * count)));
        assert_eq!(after_returns(backend, Some(64), 0..64, SUM).unwrap()[64..], [64; 32]);
        assert_eq!(after_returns(backend, None, 0..40, NEXT).unwrap()[40..], [2; 56]);
    }
}

#[test]
fn many_operations_share_their_shared_memory() {
    let compiled = compile(|k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, 64), || {
            let block = k.block_group();
            let turn = |value, _| block.reduce(block.shuffle_xor(value, 33), |a, b| a ^ b);
            out.store((0..20).fold(k.thread_index(), turn));
        });
    });
    assert_eq!(tests::assemble(&compiled).map(|it| it.kernels[0].shared_bytes), [4096 + 128; 2]);
}

#[test]
fn a_width_that_is_no_power_of_two_is_refused() {
    let error = Module::build("f", |k| k.device_entry(Launch::new(1, 48), || _ = k.group(24)));
    assert!(error.unwrap_err().to_string().contains("or 64 lanes, not 24"));
}
