//! Half-precision operators, pairs, and the floats of 8 and 4 bits.

use tir::prelude::*;
use tir::{B16, Bf16x2, E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, F16x2, Half, Ue8m0};

use crate::{compile, map, same};

/// Each operator on single values, and then on both halves of a pair.
fn operators<T: Half + std::fmt::Debug>([a, b]: [Reg<T>; 2]) -> [Reg<T>; 30] {
    fn all<T: tir::Arithmetic>(a: Reg<T>, b: Reg<T>) -> [Reg<T>; 9] {
        let mut square = a.abs();
        square *= a;
        [a + b, a - b, a * b, a / b, a.min(b), a.max(b), a.abs(), a.mul_add(b, a), square]
    }
    let low = all(Reg::<T::Pair>::pack(a, b), b.splat()).map(|it| it.unpack::<T>()[0]);
    let swapped = Reg::<T::Pair>::pack(b.cast::<f32>(), a.cast());
    let high = all(swapped, b.splat()).map(|it| it.unpack::<f32>()[1].cast());
    let others = [a.lt(b).select(a, b), a.ne(b).select(a, b), a.copysign(b)];
    [&all(a, b)[..], &low, &high, &others].concat().try_into().unwrap()
}

macro_rules! halves {
    ($($name:ident: $ty:ident),*) => {$(
        #[test]
        fn $name() {
            let values = [0.0, -0.0, 1.0, -2.75, 0.1, 3e-6, 333.0, 6e4, f32::INFINITY, f32::NAN];
            let values = values.map($ty::from_f32);
            let inputs: Vec<_> = values.iter().flat_map(|&a| values.map(|b| [a, b])).collect();
            let results = map(Target::Sm80, &inputs, operators);
            for (input, results) in inputs.into_iter().zip(results) {
                let [a, b] = input.map($ty::to_f32);
                let zeros = a == 0.0 && b == 0.0;
                let least = if zeros { -(-a - b) } else { a.min(b) };
                let greatest = if zeros { a + b } else { a.max(b) };
                let all = [a + b, a - b, a * b, a / b, least, greatest, a.abs(), a.mul_add(b, a), a.abs() * a];
                let others = [if a < b { a } else { b }, if a != b { a } else { b }, a.copysign(b)];
                let expected = [&all[..], &all, &all, &others].concat();
                for (at, (result, expected)) in results.into_iter().zip(expected).enumerate() {
                    assert!(same(result, $ty::from_f32(expected)), "case {at} of {a}, {b}: {result}");
                }
            }
        }
    )*};
}

halves!(f16_operators_round_once: f16, bf16_operators_round_once: bf16);

#[test]
fn a_half_precision_constant_stands_on_either_side() {
    let two = f16::from_f32(2.0);
    let results = map(Target::Sm75, &[[f16::from_f32(5.0)]], |[x]| [two - x, x / two, x * two]);
    assert_eq!(results, [[-3.0, 2.5, 10.0].map(f16::from_f32)]);
}

#[test]
fn halves_and_their_pairs_are_negated() {
    fn negated<T: Half>([a, b]: [Reg<T>; 2], factors: T::Pair) -> [Reg<f32>; 3] {
        let [low, high] = (-Reg::<T::Pair>::pack(a, b) * -factors).unpack::<f32>();
        [(-a).cast(), low, high]
    }
    let factors = [2.0, -0.5];
    let expected = [[-1.5, 3.0, 2.0]];
    let inputs = [[1.5, -4.0].map(f16::from_f32)];
    assert_eq!(map(Target::Sm80, &inputs, |x| negated(x, F16x2::from_f32(factors))), expected);
    let inputs = [[1.5, -4.0].map(bf16::from_f32)];
    assert_eq!(map(Target::Sm80, &inputs, |x| negated(x, Bf16x2::from_f32(factors))), expected);
    assert_eq!(F16x2::from_f32(factors).to_f32(), factors);
    assert_eq!(-bf16::ONE, bf16::from_f32(-1.0));
}

#[test]
fn packing_two_f32_is_one_conversion() {
    let compiled = compile(Target::Sm89, |k| {
        let data = k.param::<Ptr<f32>>("data");
        k.device_entry(Launch::new(1, 1), || {
            let [low, high] = data.load_vector();
            data.cast().store(Reg::<F16x2>::pack(low, high));
            data.cast().store(Reg::<E4m3x2>::pack(low, high));
        });
    });
    assert_eq!(compiled.ptx().matches("cvt.").count(), 2, "{}", compiled.ptx());
}

/// The first has no `cvt` for any of the formats, and the second has one for each.
const OLD_AND_NEW: [Target; 2] = [Target::Sm75, Target::Sm100a];

/// Every value of the formats, every tie between two of them, and the numbers next to those.
fn borders() -> Vec<f32> {
    let grid = (100 << 4..150 << 4).map(|bits: u32| f32::from_bits(bits << 19));
    let powers = (0..=255).map(|exponent| Ue8m0(exponent).to_f32());
    let sizes = grid.chain(powers).chain([0.0, f32::MAX, f32::INFINITY]);
    sizes.flat_map(|it| [it, it.next_up(), it.next_down(), -it]).collect()
}

#[test]
fn kernels_round_to_small_floats_as_the_host_does() {
    let inputs: Vec<[f32; 2]> = borders().windows(2).map(|it| [it[0], it[1]]).collect();
    for target in OLD_AND_NEW {
        let results = map(target, &inputs, |[a, b]| -> [Reg<u16>; 6] {
            [
                Reg::<E4m3x2>::pack(a, b).bitcast(),
                Reg::<E5m2x2>::pack(a.cast::<E5m2>(), b.cast()).bitcast(),
                Reg::<E5m2x2>::pack(a, b).bitcast(),
                Reg::<E2m1x2>::pack(a, b).bitcast::<u8>().cast(),
                a.cast::<E4m3>().bitcast::<u8>().cast(),
                a.cast::<Ue8m0>().bitcast::<u8>().cast(),
            ]
        });
        for (&input, results) in inputs.iter().zip(results) {
            let expected = [
                E4m3x2::from_f32(input).0,
                u16::from_le_bytes(input.map(|it| E5m2::from_f32(it).0)),
                E5m2x2::from_f32(input).0,
                E2m1x2::from_f32(input).0.into(),
                E4m3::from_f32(input[0]).0.into(),
                Ue8m0::from_f32(input[0]).0.into(),
            ];
            assert_eq!(results, expected, "{input:?} on {target}");
        }
    }
}

#[test]
fn kernels_widen_small_floats_as_the_host_does() {
    let inputs: Vec<_> = (0..=255_u8).map(|it| [B16(u16::from_le_bytes([it, !it]))]).collect();
    for target in OLD_AND_NEW {
        let results = map(target, &inputs, |[bits]| -> [Reg<f32>; 9] {
            let [low, high] = bits.bitcast::<E4m3x2>().unpack::<E4m3>();
            let singles =
                [high.cast(), low.bitcast::<E5m2>().cast(), low.bitcast::<Ue8m0>().cast()];
            let pairs = [
                bits.bitcast::<E4m3x2>().unpack::<f32>(),
                bits.bitcast::<E5m2x2>().unpack(),
                low.bitcast::<E2m1x2>().unpack(),
            ];
            [&singles[..], pairs.as_flattened()].concat().try_into().unwrap()
        });
        for (&[B16(bits)], results) in inputs.iter().zip(results) {
            let [low, high] = bits.to_le_bytes();
            let singles = [E4m3(high).to_f32(), E5m2(low).to_f32(), Ue8m0(low).to_f32()];
            let pairs = [E4m3x2(bits).to_f32(), E5m2x2(bits).to_f32(), E2m1x2(low).to_f32()];
            let expected = [&singles[..], pairs.as_flattened()].concat();
            let agree = results.into_iter().zip(&expected).all(|(a, &b)| same(a, b));
            assert!(agree, "{bits:#x} on {target}: {results:?}, not {expected:?}");
        }
    }
}

#[test]
fn the_host_s_formats_have_their_known_values() {
    assert_eq!(
        [E4m3::MAX.to_f32(), E4m3(1).to_f32(), E4m3(0x38).to_f32()],
        [448.0, 1.0 / 512.0, 1.0]
    );
    assert_eq!([E5m2::MAX.to_f32(), E5m2(0xfc).to_f32()], [57344.0, f32::NEG_INFINITY]);
    assert_eq!(E2m1x2(0xf1).to_f32(), [0.5, -6.0]);
    assert_eq!([1.0, 1.01, 0.0].map(Ue8m0::from_f32), [Ue8m0(127), Ue8m0(128), Ue8m0(0)]);
}

#[test]
fn casts_between_narrow_types_round_once() {
    let inputs = [[E4m3::from_f32(1.375), E4m3::from_f32(-448.0)]];
    let results = map(Target::Sm89, &inputs, |[a, b]| {
        let pair = Reg::<E4m3x2>::pack(a, b).cast::<Bf16x2>().cast::<F16x2>();
        let [low, high] = pair.cast::<E2m1x2>().cast::<E5m2x2>().unpack::<E5m2>();
        [a.cast::<f16>().cast::<bf16>().cast(), b.cast(), low, high]
    });
    assert_eq!(results, [[1.5, -448.0, 1.5, -6.0].map(E5m2::from_f32)]);
}

#[test]
fn a_call_refuses_another_format() {
    let written = compile(Target::Sm89, |k| {
        k.param::<Ptr<E4m3>>("singles");
        k.param::<Ptr<E4m3x2>>("pairs");
        k.param::<Reg<Ue8m0>>("scale");
    });
    let text = written.ir().to_string();
    assert!(text.starts_with("tir 2\n") && text.contains(r#"%0 "singles" e4m3, "#), "{text}");
    let parsed = Module::parse(&text, "formats.tir").unwrap().compile(Target::Sm89).unwrap();
    for compiled in [written, parsed] {
        let device = tir::runtime::Device::simulator();
        let f = device.load(&compiled, Backend::Direct).unwrap().function("f").unwrap();
        let right = device.zeros::<E4m3>(2).unwrap();
        let wrong = device.zeros::<E5m2>(2).unwrap();
        let bytes = device.zeros::<u8>(2).unwrap();
        f.call((&right, &right, Ue8m0(1))).unwrap();
        f.call((&bytes, &bytes.cast::<u16>().unwrap(), 1_u8)).unwrap();
        for (outcome, words) in [
            (f.call((&wrong, &right, 1_u8)), "to `e4m3`, but was given a buffer of `e5m2`"),
            (f.call((&right, &wrong, 1_u8)), "to `e4m3x2`, but was given a buffer of `e5m2`"),
            (f.call((&right, &right, E4m3(1))), "is a `ue8m0`, but was given a `e4m3`"),
        ] {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
