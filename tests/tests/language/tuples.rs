//! Reductions and scans of several registers at once.

use tir::library::Group;
use tir::prelude::*;

use crate::{compile, on_both};

/// Blocks and the groups that they are cut into, short ones among them. 1024 is the whole block.
const SHAPES: [(u32, u32); 4] = [(32, 32), (21, 8), (100, 64), (70, 1024)];

type Collective = fn(Group, Reg<f32>, Reg<u32>) -> [Reg<f32>; 2];

/// Gives each thread its score and its index, and checks its two results against `expected`, which
/// gets the scores of the thread's group, the index of the first of them, and the thread's rank.
fn check(kernel: Collective, expected: fn(&[f32], usize, usize) -> [f32; 2]) {
    for (threads, width) in SHAPES {
        let compiled = compile(Target::Sm80, |k| {
            let [scores, out] = ["scores", "out"].map(|name| k.param::<Ptr<f32>>(name));
            k.device_entry(Launch::new(1, threads), || {
                let thread = k.thread_index();
                let group = if width == 1024 { k.block_group() } else { k.group(width) };
                let results = kernel(group, (scores + thread).load(), thread);
                out.matrix(2).row(thread).store_vector(&results);
            });
        });
        let barriers = compiled.ptx().matches("bar.sync").count();
        assert_eq!(barriers, if width > 32 { 2 } else { 0 });
        let scores = Vec::from_iter((0..threads).map(|at| (at * 7 % 23) as f32 / 4.0));
        on_both(&compiled, |device, program| {
            let out = device.zeros::<f32>(2 * scores.len()).unwrap();
            program.call("f", (&device.upload(&scores).unwrap(), &out)).unwrap();
            for (thread, results) in out.read().unwrap().chunks(2).enumerate() {
                let rank = thread % width as usize;
                let group = scores.chunks(width as usize).nth(thread / width as usize).unwrap();
                let expected = expected(group, thread - rank, rank);
                let agree =
                    results.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-5 * b.abs());
                assert!(agree, "{results:?}, not {expected:?}, in thread {thread} of {threads}");
            }
        });
    }
}

fn greatest(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(f32::MIN, f32::max)
}

#[test]
fn argmax_is_one_call() {
    check(
        |group, score, index| {
            let (best, at) = group.reduce_tuple((score, index.cast::<u64>()), |a, b| {
                (a.0.gt(b.0) | a.0.eq(b.0) & a.1.lt(b.1)).select_tuple(a, b)
            });
            [best, at.cast()]
        },
        |scores, first, _| {
            let at = scores.iter().position(|&score| score == greatest(scores)).unwrap();
            [scores[at], (first + at) as f32]
        },
    );
}

#[test]
fn online_softmax_is_one_call() {
    check(
        |group, score, _| {
            group.reduce_tuple([score, score * 0.0 + 1.0], |[a, a_sum], [b, b_sum]| {
                let most = a.max(b);
                [most, a_sum * (a - most).exp() + b_sum * (b - most).exp()]
            })
        },
        |scores, _, _| {
            let most = greatest(scores);
            [most, scores.iter().map(|score| (score - most).exp()).sum()]
        },
    );
}

/// A sum that starts again at each score above 5, which is not commutative.
#[test]
fn a_scan_keeps_its_order_and_takes_registers_of_any_width() {
    type Run = (Reg<bool>, Reg<f64>, Reg<u8>);
    fn join(earlier: Run, later: Run) -> Run {
        let both = (earlier.0, earlier.1 + later.1, earlier.2);
        later.0.select_tuple(later, both)
    }
    fn expected(scores: &[f32], first: usize) -> [f32; 2] {
        let start = scores.iter().rposition(|&score| score > 5.0).unwrap_or(0);
        [scores[start..].iter().sum(), (first + start) as f32]
    }
    check(
        |group, score, index| {
            let run = group.inclusive_scan_tuple((score.gt(5.0), score.cast(), index.cast()), join);
            [run.1.cast(), run.2.cast()]
        },
        |scores, first, rank| expected(&scores[..=rank], first),
    );
    check(
        |group, score, index| {
            let none = (score.lt(0.0), (score * 0.0).cast(), (index - group.rank()).cast());
            let own = (score.gt(5.0), score.cast(), index.cast());
            let run = group.exclusive_scan_tuple(own, none, join);
            [run.1.cast(), run.2.cast()]
        },
        |scores, first, rank| expected(&scores[..rank], first),
    );
}

/// Results that are made in a loop from values outside it, and then dropped, look like Rust's `=`.
#[test]
fn using_a_part_of_a_result_in_a_loop_gives_no_warning() {
    compile(Target::Sm80, |k| {
        let data = k.param::<Ptr<f32>>("data");
        let x = k.param::<Reg<f32>>("x");
        k.device_entry(Launch::new(1, 64), || {
            let groups = [k.group(32), k.block_group()];
            k.for_(range(0_u32, 4), |turn| {
                let [low, _] = Reg::<tir::E4m3x2>::pack(x.sin(), x).unpack::<f32>();
                let [first, ..] = data.load_masked::<4>(turn * 4, 9, x);
                let (chosen, _) = turn.eq(0).select_tuple((low, x), (first, x));
                for group in groups {
                    let sums = group.reduce_tuple([chosen, x], |a, b| [a[0] + b[0], a[1] + b[1]]);
                    data.store(sums[0]);
                }
            });
        });
    });
}
