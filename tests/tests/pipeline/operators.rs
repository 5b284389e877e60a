//! Operators and casts compute what Rust's do, through both back ends.

use tir::Data;
use tir::prelude::*;

use crate::{compile, run};

/// Runs each case on each pair of inputs, a pair to a thread, and compares with Rust's result.
macro_rules! agree {
    ($ty:ty, $pairs:expr, |$a:ident, $b:ident| [$($kernel:expr => $rust:expr),* $(,)?]) => {{
        let pairs: &[($ty, $ty)] = &$pairs;
        let cases = [$(stringify!($kernel)),*];
        let row = 2 + cases.len();
        let threads = pairs.len() as u32;
        let compiled = compile(Target::Sm80, threads, |k, data| {
            let mut mine = data + k.thread_index() * row as u32;
            let [$a, $b] = [0, 1].map(|at| (mine + at).cast::<$ty>().load());
            mine += 2;
            $(store(mine, $kernel); mine += 1;)*
        });
        let input: Vec<u64> = pairs.iter().flat_map(|(a, b)| [a.to_raw(), b.to_raw()].into_iter().chain(cases.map(|_| 0))).collect();
        for (&($a, $b), got) in pairs.iter().zip(run(&compiled, threads, &input).0.chunks(row)) {
            for ((case, expected), got) in cases.iter().zip([$(Data::to_raw($rust)),*]).zip(&got[2..]) {
                assert_eq!(*got, expected, "{case} on {}: {:?}, {:?}", stringify!($ty), $a, $b);
            }
        }
    }};
}

fn store<T: Data>(place: Ptr<u64>, value: Reg<T>) {
    place.cast::<T>().store(value);
}

fn flag(value: Reg<bool>) -> Reg<u8> {
    value.cast()
}

macro_rules! integers {
    ($($name:ident: $ty:ty),*) => {$(
        #[test]
        #[allow(clippy::unnecessary_cast, reason = "one of the casts is to the type itself")]
        fn $name() {
            let pairs = [(7, 3), (<$ty>::MAX, <$ty>::MAX), (<$ty>::MIN, 5), (!6, 2), (9, 70), (!0, <$ty>::BITS as $ty)];
            agree!($ty, pairs, |a, b| [
                a + b => a.wrapping_add(b), a - b => a.wrapping_sub(b), a * b => a.wrapping_mul(b),
                a / b => a / b, a % b => a % b, 100 - a => <$ty>::wrapping_sub(100, a), a / 4 => a / 4,
                a & b | !a ^ 5 => a & b | !a ^ 5, a.min(b) => a.min(b), a.max(8) => a.max(8),
                a << b.cast::<u32>() => a.unbounded_shl(b as u32), a >> b.cast::<u32>() => a.unbounded_shr(b as u32),
                a >> 3 => a >> 3, a >> 99 => a.unbounded_shr(99), a << 99 => a.unbounded_shl(99),
                flag(a.lt(b)) => a < b, flag(a.ge(7)) => a >= 7, flag(a.eq(b) | a.gt(b) & !a.le(8)) => a == b || a > b && a > 8,
                a.ne(b).select(a, 1) => if a != b { a } else { 1 },
                a.cast::<i8>() => a as i8, a.cast::<i8>().cast::<u64>() => a as i8 as u64, a.cast::<u8>().cast::<f32>() => a as u8 as f32,
                a.cast::<i64>() => a as i64, a.cast::<u16>() => a as u16, a.cast::<f32>() => a as f32, a.cast::<f64>() => a as f64,
            ]);
        }
    )*};
}

integers!(on_u16: u16, on_i16: i16, on_u32: u32, on_i32: i32, on_u64: u64, on_i64: i64);

macro_rules! floats {
    ($($name:ident: $ty:ty),*) => {$(
        #[test]
        #[allow(clippy::unnecessary_cast, reason = "one of the casts is to the type itself")]
        fn $name() {
            agree!($ty, [(0.1, 3.0), (-2.75, 0.7), (1e30, -1e-3), (-1e30, 1e7), (300.5, 300.5)], |a, b| [
                a + b => a + b, 1.0 - a => 1.0 - a, a / b => a / b, -a => -a,
                // Fused, this would be the product's rounding error.
                a * b - a * b => 0.0 as $ty, a * b + 1.0 => a * b + 1.0,
                a.min(b) => a.min(b), a.max(<$ty>::NAN) => a, flag(a.le(b)) => a <= b,
                flag(a.ne(<$ty>::NAN)) => true, flag(a.ge(<$ty>::NAN)) => false,
                a.cast::<i32>() => a as i32, a.cast::<u32>() => a as u32, a.cast::<i64>() => a as i64, a.cast::<u8>() => a as u8,
                a.cast::<i16>() => a as i16, a.cast::<f32>() => a as f32, a.cast::<f64>() => a as f64,
                b.cast::<f32>().cast::<f16>().cast::<f32>() => f16::from_f32(b as f32).to_f32(),
                a.cast::<f32>().cast::<bf16>().cast::<f32>() => bf16::from_f32(a as f32).to_f32(),
                a.cast::<f32>().bitcast::<u32>() => (a as f32).to_bits(),
            ]);
        }
    )*};
}

floats!(on_f32: f32, on_f64: f64);
