//! The error bounds of docs/maths.md, held against `libm`.

use tir::Float;
use tir::prelude::*;

use crate::{compile, map, same};

/// A function, what it is measured against, and its bound in units in the last place.
type Case = (&'static str, fn(f64) -> f64, f64);

const CASES: [Case; 11] = [
    ("sqrt", libm::sqrt, 0.5),
    ("recip", f64::recip, 0.5),
    ("rsqrt", |x| libm::sqrt(x).recip(), 1.5),
    ("exp", libm::exp, 1.5),
    ("exp2", libm::exp2, 1.5),
    ("ln", libm::log, 1.5),
    ("log2", libm::log2, 1.5),
    ("tanh", libm::tanh, 2.0),
    ("sin", libm::sin, 2.0),
    ("cos", libm::cos, 2.0),
    ("erf", libm::erf, 1.5),
];

fn functions<T: Float>([x]: [Reg<T>; 1]) -> [Reg<T>; CASES.len()] {
    [
        x.sqrt(),
        x.recip(),
        x.rsqrt(),
        x.exp(),
        x.exp2(),
        x.ln(),
        x.log2(),
        x.tanh(),
        x.sin(),
        x.cos(),
        x.erf(),
    ]
}

/// Special values, the borders between the functions' cases, and random values of every size.
fn samples(greatest_power: i32, least_power: i32) -> Vec<f64> {
    let count = if std::env::var_os("TIR_SWEEP").is_some() { 100_000 } else { 4000 };
    let mut random = fastrand::Rng::with_seed(1);
    let mut sizes = vec![0.0, f64::INFINITY, f64::NAN, 0.5, 0.625, 1.0, 2.0, 4.0, 6.0, 65536.0];
    sizes.extend((least_power..=greatest_power).map(|power| libm::exp2(power.into())));
    // Of all `f32` and of all `f64`, these two are among the nearest to a multiple of π/2.
    sizes.extend([libm::scalbn(16_367_173.0, 72), libm::scalbn(6_381_956_970_095_103.0, 797)]);
    for _ in 0..count {
        sizes.push(f64::from(random.u32(1..50_000)) * std::f64::consts::FRAC_PI_2);
        let power = random.i32(least_power..=greatest_power);
        sizes.push(libm::scalbn(1.0 + random.f64(), power));
        sizes.push(random.f64() * 2.0);
        sizes.push(random.f64() * 8.0);
        sizes.push(random.f64() * f64::from(2 - least_power));
    }
    sizes.into_iter().flat_map(|size| [size, -size]).collect()
}

/// How far `result` is from `exact`, in a format of these properties. `rounded` is `exact` in it.
fn error(result: f64, exact: f64, rounded: f64, precision: i32, least_power: i32) -> f64 {
    if !result.is_finite() || !rounded.is_finite() || exact == 0.0 {
        return if same(result, rounded) { 0.0 } else { f64::INFINITY };
    }
    let last_place = (libm::ilogb(exact) + 1 - precision).max(least_power);
    libm::scalbn((result - exact).abs(), -last_place)
}

/// Prints the worst error of each function, and holds it to `bound` of the documented one.
fn judge<T: Copy + Into<f64>>(
    inputs: &[[T; 1]],
    results: &[[T; CASES.len()]],
    error: impl Fn(f64, f64) -> f64,
    bound: impl Fn(f64) -> f64,
) {
    let mut failures = Vec::new();
    for (at, (name, reference, documented)) in CASES.into_iter().enumerate() {
        let errors = inputs
            .iter()
            .zip(results)
            .map(|(&[x], results)| (error(results[at].into(), reference(x.into())), x.into()));
        let (worst, x) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("{name} on {}: {worst:.3} at {x:e}", std::any::type_name::<T>());
        failures.extend((worst > bound(documented)).then_some(name));
    }
    assert!(failures.is_empty(), "{failures:?} are out of bounds");
}

#[test]
fn f32_functions_keep_their_bounds() {
    let inputs: Vec<[f32; 1]> = samples(127, -149).into_iter().map(|x| [x as f32]).collect();
    let results = map(Target::Sm75, &inputs, functions);
    let error = |result, exact| error(result, exact, f64::from(exact as f32), 24, -149);
    judge(&inputs, &results, error, |bound| bound);
}

/// Here `libm` has no more precision than what it judges, so the distance is a whole number.
#[test]
fn f64_functions_keep_their_bounds() {
    let inputs: Vec<[f64; 1]> = samples(1023, -1074).into_iter().map(|x| [x]).collect();
    let results = map(Target::Sm75, &inputs, functions);
    let error = |result, exact| error(result, exact, exact, 53, -1074);
    judge(&inputs, &results, error, |bound| if bound == 0.5 { 0.0 } else { 2.0 });
}

#[test]
fn half_precision_functions_are_almost_correctly_rounded() {
    macro_rules! check {
        ($ty:ident, $precision:literal, $least_power:literal) => {
            let inputs: Vec<_> = (0..=u16::MAX).step_by(3).map(|it| [$ty::from_bits(it)]).collect();
            let results = map(Target::Sm80, &inputs, functions);
            let error = |result, exact| {
                error(result, exact, $ty::from_f32(exact as f32).into(), $precision, $least_power)
            };
            judge(&inputs, &results, error, |_| 0.501);
        };
    }
    check!(f16, 11, -24);
    check!(bf16, 8, -133);
}

macro_rules! exact {
    ($($name:ident: $ty:ty),*) => {$(
        #[test]
        fn $name() {
            let sizes = [0.0, <$ty>::next_down(0.5), 0.5, 1.5, 2.5, 2.7, 8_388_609.0, 1e30, <$ty>::INFINITY, <$ty>::NAN];
            let inputs: Vec<[$ty; 1]> = sizes.iter().flat_map(|&size| [[size], [-size]]).collect();
            let results = map(Target::Sm75, &inputs, |[x]| [
                x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(), x.abs(),
                x.copysign(-1.0), x.clamp(-1.0, 2.0), x.mul_add(x, -7.29),
                x.is_nan().select(1.0, 0.0), x.is_finite().select(1.0, 0.0),
            ]);
            for ([x], results) in inputs.into_iter().zip(results) {
                let expected = [
                    x.floor(), x.ceil(), x.trunc(), x.round(), x.round_ties_even(), x.abs(),
                    x.copysign(-1.0), if x.is_nan() { -1.0 } else { x.clamp(-1.0, 2.0) },
                    x.mul_add(x, -7.29), x.is_nan().into(), x.is_finite().into(),
                ];
                let agree = results.into_iter().zip(expected).all(|(a, b)| same(a, b));
                assert!(agree, "{x}: {results:?}, not {expected:?}");
            }
        }
    )*};
}

exact!(f32_rounds_as_rust_does: f32, f64_rounds_as_rust_does: f64);

#[test]
fn approximations_compute_what_they_are_named_for() {
    let results = map(Target::Sm75, &[[0.7_f32]], |[x]| {
        let powers = [x.exp2_approx(), x.exp_approx(), x.log2_approx(), x.ln_approx()];
        let roots = [x.recip_approx(), x.rsqrt_approx(), x.sqrt_approx(), x.div_approx(3.0)];
        let others = [x.tanh_approx(), x.sin_approx(), x.cos_approx()];
        <[_; 11]>::try_from([&powers[..], &roots, &others].concat()).unwrap()
    });
    let x = 0.7_f32;
    let powers = [x.exp2(), x.exp(), x.log2(), x.ln()];
    let roots = [x.recip(), x.sqrt().recip(), x.sqrt(), x / 3.0];
    let expected = [&powers[..], &roots, &[x.tanh(), x.sin(), x.cos()]].concat();
    for (result, expected) in results[0].into_iter().zip(expected) {
        assert!((result - expected).abs() < 1e-6, "{result}, not {expected}");
    }
}

/// The simulator rounds the approximations correctly, so a bound that rested on one would be untested.
#[test]
fn plain_names_use_no_approximation() {
    let compiled = compile(Target::Sm80, |k| {
        let data = k.param::<Ptr<f32>>("data");
        k.device_entry(Launch::new(1, 1), || data.store_vector(&functions([data.load()])));
    });
    assert!(!compiled.ptx().contains(".approx"));
}

#[test]
fn a_mistake_is_reported_at_the_author_s_line() {
    let mut line = 0;
    let module = Module::build("f", |k| {
        line = line!() + 1;
        k.param::<Reg<f32>>("on_the_host").exp()
    });
    let error = module.unwrap().compile(Target::Sm80).unwrap_err();
    let location = error.findings()[0].location.as_ref().unwrap();
    assert_eq!((location.file.as_str(), location.line), (file!(), line));
}
