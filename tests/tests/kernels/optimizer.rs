//! What the direct back end does to calls and to integer arithmetic changes no result.

use tir::prelude::*;

use crate::{assert_computes, block, run};

macro_rules! divisions {
    ($($name:ident: $ty:ty;)*) => {$(
        #[test]
        fn $name() {
            let mut random = fastrand::Rng::with_seed(<$ty>::BITS.into());
            let mut any = || (random.u64(..) >> random.u32(64 - <$ty>::BITS..64)) as $ty;
            let edges = [<$ty>::MAX, <$ty>::MAX - 1, <$ty>::MAX / 2 + 1, <$ty>::MAX / 2 + 2, <$ty>::MIN + 1, !0, !6, !7];
            let small = [1, 2, 3, 5, 6, 7, 14, 19, 32, 641, 1000];
            let divisors = small.into_iter().chain(edges).chain([<$ty>::MIN]).chain(std::iter::repeat_with(&mut any).take(30));
            let divisors: Vec<$ty> = divisors.filter(|&divisor| divisor != 0).collect();
            // A reciprocal that is slightly wrong shows first beside the largest multiples.
            let mut dividends = |d: $ty| -> [$ty; 16] {
                let top = <$ty>::MAX / d * d;
                let bottom = <$ty>::MIN.wrapping_div(d).wrapping_mul(d);
                let near = [top, bottom, d, 0].map(|it| [it.wrapping_sub(1), it, it.wrapping_add(1)]);
                std::array::from_fn(|at| [near.as_flattened(), &[<$ty>::MIN, <$ty>::MAX, any(), !any()]].concat()[at])
            };
            let pairs: Vec<_> = divisors.iter().flat_map(|&d| dividends(d).map(|n| (n, d))).collect();

            let compiled = block::<$ty>(Target::Sm80, 16, |k, data| {
                for (row, &divisor) in divisors.iter().enumerate() {
                    let mine = data + 32 * row + k.thread_index() * 2;
                    let n = mine.load();
                    mine.store(n / divisor);
                    (mine + 1).store(n % k.var(divisor));
                }
            });
            assert!(!compiled.ptx().contains("\tdiv.") && !compiled.ptx().contains("\trem."));
            let data: Vec<$ty> = pairs.iter().flat_map(|&(n, _)| [n, 0]).collect();
            for (&(n, d), got) in pairs.iter().zip(run(&compiled, Backend::Direct, &data).chunks(2)) {
                assert_eq!(got, [n.wrapping_div(d), n.wrapping_rem(d)], "{n} by {d}");
            }
        }
    )*};
}

divisions! {
    u16_division_by_constants_is_exact: u16;
    i16_division_by_constants_is_exact: i16;
    u32_division_by_constants_is_exact: u32;
    i32_division_by_constants_is_exact: i32;
    u64_division_by_constants_is_exact: u64;
    i64_division_by_constants_is_exact: i64;
}

const VARIABLES: usize = 4;

/// A statement of a random program. Numbers below `VARIABLES` name variables.
enum Step {
    /// `variable = a op b`, where `b` is a variable or a constant.
    Assign(usize, usize, u8, Result<usize, u32>),
    If(usize, Vec<Step>, Vec<Step>),
    /// Three turns, with a break on the variable between the two halves.
    Loop(usize, Vec<Step>, Vec<Step>),
}

fn steps(random: &mut fastrand::Rng, depth: u32) -> Vec<Step> {
    let step = |random: &mut fastrand::Rng| {
        let [to, a, b] = [(); 3].map(|()| random.usize(..VARIABLES));
        let constant = [0, 1, 2, 4, 7, u32::MAX, 1 << 31][random.usize(..7)];
        match random.u32(..if depth == 0 { 6 } else { 8 }) {
            0..2 => Step::Assign(to, a, random.u8(..4), Ok(b)),
            2..6 => Step::Assign(to, a, random.u8(..6), Err(constant)),
            6 => Step::If(a, steps(random, depth - 1), steps(random, depth - 1)),
            _ => Step::Loop(a, steps(random, depth - 1), steps(random, depth - 1)),
        }
    };
    (0..random.u32(1..6)).map(|_| step(random)).collect()
}

/// Every value assigned is also mixed into `trace`, so that none is lost before it is compared.
fn interpret(steps: &[Step], values: &mut [u32; VARIABLES], trace: &mut u32) {
    for step in steps {
        match step {
            &Step::Assign(to, a, op, b) => {
                let a = values[a];
                let b = b.map_or_else(|constant| constant, |b| values[b]);
                let results = [
                    a.wrapping_add(b),
                    a.wrapping_sub(b),
                    a.wrapping_mul(b),
                    a ^ b,
                    a / b.max(1),
                    b,
                ];
                values[to] = results[usize::from(op)];
                *trace = trace.wrapping_mul(31) ^ values[to];
            }
            Step::If(a, yes, no) => {
                interpret(if values[*a] & 4 == 0 { yes } else { no }, values, trace)
            }
            Step::Loop(a, first, second) => {
                for _ in 0..3 {
                    interpret(first, values, trace);
                    if values[*a] & 6 == 0 {
                        break;
                    }
                    interpret(second, values, trace);
                }
            }
        }
    }
}

fn write(k: &Kernel, steps: &[Step], values: [Reg<u32>; VARIABLES], trace: Reg<u32>) {
    let nested = |steps| write(k, steps, values, trace);
    for step in steps {
        match step {
            &Step::Assign(to, a, op, b) => {
                let a = values[a];
                let b = b.map_or_else(|constant| k.var(constant), |b| values[b]);
                values[to].set([a + b, a - b, a * b, a ^ b, a / b.max(1), b][usize::from(op)]);
                trace.set((trace * 31) ^ values[to]);
            }
            Step::If(a, yes, no) => {
                k.if_else((values[*a] & 4).eq(0), || nested(yes), || nested(no))
            }
            Step::Loop(a, first, second) => k.for_(0..3_u32, |_| {
                nested(first);
                k.break_if((values[*a] & 6).eq(0));
                nested(second);
            }),
        }
    }
}

#[test]
fn random_programs_that_overwrite_their_registers_keep_their_meaning() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let program = steps(&mut random, 3);
        let inputs = [(); 32].map(|()| random.u32(..));
        let compiled = block::<u32>(Target::Sm80, 32, |k, data| {
            let mine = data + k.thread_index();
            let trace = k.var(0);
            let input = mine.load();
            write(k, &program, [input, input + 4, input >> 7, k.var(5)], trace);
            mine.store(trace);
        });
        let expected = inputs.map(|input| {
            let mut trace = 0;
            interpret(&program, &mut [input, input.wrapping_add(4), input >> 7, 5], &mut trace);
            trace
        });
        assert_eq!(run(&compiled, Backend::Direct, &inputs), expected, "seed {seed}");
    }
}

#[test]
fn a_constant_moves_into_an_address_only_where_it_means_the_same() {
    let compiled = block::<u32>(Target::Sm80, 1, |k, data| {
        // The index is -3: the base that is left without the constant lies before the array.
        let shared = k.shared::<u32>("shared", 4);
        let index = data.load();
        k.for_(0..2_u32, |turn| (shared + (index + 3) + turn).store(turn + 10));
        // Here the sum wraps before it is widened.
        (data + (index + 4)).store((shared + 1).load());
        let mut moving = data + 2;
        let beyond = moving + 1;
        moving += index + 5;
        beyond.store(shared.load());
        moving.store(7);
    });
    assert!(compiled.ptx().contains("+12]"));
    let minus_3 = 3_u32.wrapping_neg();
    assert_computes(&compiled, &[minus_3, 0, 0, 0, 0], &[minus_3, 11, 0, 10, 7]);
}

#[test]
fn an_unrolled_loop_takes_the_same_turns_at_either_end_of_its_type() {
    let compiled = block::<i32>(Target::Sm80, 32, |k, data| {
        let mine = data + k.thread_index() * 2;
        let start = mine.load();
        let end = (mine + 1).load();
        let hash = k.var(0);
        k.for_(range(start, end).step(3), |i| hash.set(hash * 31 + i));
        mine.store(hash);
        hash.set(0);
        k.for_(range(start.bitcast::<u32>(), end.bitcast::<u32>()), |i| {
            hash.set(hash * 31 + i.bitcast::<i32>())
        });
        (mine + 1).store(hash);
    });
    assert_eq!(compiled.ptx().matches("nounroll").count(), 4);
    let starts = [i32::MIN, -40, 0, i32::MAX - 40];
    let bounds = starts
        .iter()
        .flat_map(|&start| [0, 1, 3, 4, 9, 10, 13, 29].map(|more| [start, start + more]));
    let fold = |hash: i32, i: i32| hash.wrapping_mul(31).wrapping_add(i);
    let expected =
        bounds.clone().flat_map(|[a, b]| [(a..b).step_by(3).fold(0, fold), (a..b).fold(0, fold)]);
    assert_computes(&compiled, &Vec::from_iter(bounds.flatten()), &Vec::from_iter(expected));
}

#[test]
fn a_bound_is_a_constant_only_if_the_loop_leaves_it_alone() {
    let compiled = block::<u32>(Target::Sm80, 1, |k, data| {
        let fixed = k.var(6_u32);
        let mut shrinking = k.var(9_u32);
        let mut sum = k.var(0);
        k.for_(range(0, fixed), |i| sum += i);
        k.for_(range(0, shrinking), |_| {
            shrinking -= 2;
            sum += 100;
        });
        data.store(sum);
    });
    // A loop whose count is known is left for ptxas to unroll.
    assert!(!compiled.ptx().contains("nounroll"));
    assert_computes(&compiled, &[0_u32], &[315]);
}

/// A module whose kernel maps each of 32 numbers through what `define` returns.
fn mapping<F: Fn(&Kernel, Reg<u32>) -> Reg<u32>>(
    define: impl FnOnce(&ModuleBuilder) -> F,
) -> tir::Compiled {
    let m = ModuleBuilder::new();
    let map = define(&m);
    m.exposed("test", |k| {
        let data = k.param::<Ptr<u32>>("data");
        k.device_entry(Launch::new(1, 32), || {
            let mine = data + k.thread_index();
            mine.store(map(k, mine.load()));
        });
    });
    m.finish().unwrap().compile(Target::Sm80).unwrap()
}

#[track_caller]
fn assert_maps(compiled: &tir::Compiled, keeps_calls: bool, reference: impl Fn(u32) -> u32) {
    assert_eq!(compiled.ptx().contains("_fn"), keeps_calls);
    assert_computes(compiled, &Vec::from_iter(0..32), &Vec::from_iter((0..32).map(reference)));
}

#[test]
fn an_inlined_body_returns_from_any_depth_and_leaves_its_arguments_alone() {
    let compiled = mapping(|m| {
        let factors = m.private("factors", |k, mut n: Reg<u32>| {
            n += 1;
            k.if_(n.eq(1), || k.return_(k.var(99_u32)));
            k.for_(2..5_u32, |a| {
                k.for_(2..7_u32, |b| k.if_((a * b).eq(n), || k.return_(a * 10 + b)))
            });
            n
        });
        let twice = m.private("twice", |k, n: Reg<u32>| {
            k.call(factors, n) * 100 + k.call(factors, n + 2) + n
        });
        move |k: &Kernel, n| {
            let mut sum = k.var(0);
            k.for_(0..2_u32, |turn| sum += k.call(twice, n + turn));
            sum
        }
    });
    let factors = |n: u32| {
        let pair = (2..5).flat_map(|a| (2..7).map(move |b| (a, b))).find(|(a, b)| a * b == n + 1);
        if n == 0 { 99 } else { pair.map_or(n + 1, |(a, b)| a * 10 + b) }
    };
    assert_maps(&compiled, false, |n| {
        [n, n + 1].map(|n| factors(n) * 100 + factors(n + 2) + n).iter().sum()
    });
}

#[test]
fn recursion_stays_a_call() {
    let compiled = mapping(|m| {
        let [even, odd] = ["even", "odd"].map(|name| m.declare::<Reg<u32>, Reg<u32>>(name));
        for (own, other, at_zero) in [(even, odd, 1_u32), (odd, even, 0)] {
            m.define(own, |k, n| {
                k.if_(n.eq(0), || k.return_(k.var(at_zero)));
                k.call(other, n - 1)
            });
        }
        move |k: &Kernel, n| k.call(even, n % 8)
    });
    assert_maps(&compiled, true, |n| u32::from(n % 2 == 0));
}

#[test]
fn two_calls_still_share_one_static_array() {
    let compiled = mapping(|m| {
        let swap = m.private("swap", |k, (value, is_first): (Reg<u32>, Reg<bool>)| {
            let mine = k.shared::<u32>("kept", 32) + k.thread_index();
            let old = k.var(0);
            k.if_else(is_first, || mine.store(value), || old.set(mine.load()));
            old
        });
        move |k: &Kernel, n| k.call(swap, (n * 3, k.var(true))) + k.call(swap, (n, k.var(false)))
    });
    assert_maps(&compiled, true, |n| n * 3);
}

#[test]
fn calls_that_double_at_every_level_do_not_blow_up() {
    let compiled = mapping(|m| {
        let leaf = m.private("leaf", |_, n: Reg<u32>| n * n + 1);
        let top = (0..40).fold(leaf, |inner, level| {
            m.private(&format!("level{level}"), |k, n: Reg<u32>| k.call(inner, k.call(inner, n)))
        });
        move |k: &Kernel, n| k.call(top, n)
    });
    assert!(compiled.ptx().lines().count() < 20_000);
}
