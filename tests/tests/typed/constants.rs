//! A constant in `ptx!` has the value that was written.

use pretty_assertions::assert_eq;
use tir::prelude::*;
use tir::runtime::Device;

/// Runs `body` on one thread, from each back end, and checks the bits that it stores.
#[track_caller]
fn assert_stores(expected: &[u64], body: impl FnOnce(&Kernel, Ptr<u64>)) {
    tests::tools();
    let module = Module::build("f", |k| {
        let out = k.param::<Ptr<u64>>("out");
        k.device_entry(Launch::new(1, 1), || body(k, out));
    });
    let compiled = module.unwrap().compile(Target::Sm80).unwrap();
    let device = Device::simulator();
    for backend in tests::BACKENDS {
        let out = device.zeros::<u64>(expected.len()).unwrap();
        device.load(&compiled, backend).unwrap().call("f", &out).unwrap();
        assert_eq!(out.read().unwrap(), expected, "{backend}");
    }
}

/// Stores each constant as a `$type`, and checks its bits.
macro_rules! assert_bits {
    ($type:ident: $([$($constant:tt)*] => $bits:expr,)*) => {
        assert_stores(&[$($bits),*], |k, out| {
            let mut places = (0..).map(|at: u32| out + at);
            $(ptx!(k, st.global.$type [places.next().unwrap()], $($constant)*);)*
        })
    };
}

#[test]
fn integers_have_every_spelling_of_ptx() {
    assert_bits! { u64:
        [0] => 0,
        [007] => 7,
        [0o10] => 8,
        [10U] => 10,
        [0x1FU] => 31,
        [0X1F] => 31,
        [0b101] => 5,
        [0B101U] => 5,
        [-0X10] => -16_i64 as u64,
        [-1U] => u64::MAX,
        [(0xffffffff)] => 0xffff_ffff,
        [-(-5)] => 5,
        [0xffffffffffffffff] => u64::MAX,
        [-9223372036854775808] => 1 << 63,
    }
}

#[test]
fn arithmetic_on_literals_has_64_bits() {
    assert_bits! { u64:
        [1 << 31] => 1 << 31,
        [(1 << 40) | 3] => (1 << 40) | 3,
        [(0xff << 24) >> 28] => 0xf,
    }
    assert_bits! { u32:
        [1 << 31] => 1 << 31,
        [-1 << 4] => 0xffff_fff0,
    }
}

#[test]
#[expect(clippy::zero_prefixed_literal, reason = "it is what is tested")]
fn what_only_rust_has_keeps_its_meaning() {
    assert_bits! { u32:
        [010_u32] => 10,
        [u32::from(010_u8).max(011)] => 11,
        [08] => 8,
        [1_000] => 1000,
        [!0] => 0xffff_ffff,
        [!(1 << 31)] => 0x7fff_ffff,
        [3 > 2] => 1,
    }
}

#[test]
fn offsets_have_the_same_spellings() {
    assert_stores(&[1, 2, 3, 4], |k, out| {
        ptx!(k, {
            st.global.u64 [out + 00], 1;
            st.global.u64 [out + 8U], 2;
            st.global.u64 [out + 0X18 + -8], 3;
            st.global.u64 [out + (1 << 32) - 0xffffffe8], 4;
        });
    });
    let far =
        Module::build("f", |k| ptx!(k, st.global.u32[k.declare::<Ptr<u32>>() + (1 << 31)], 0));
    assert!(far.unwrap_err().to_string().contains("offset 2147483648, which does not fit"));
}

/// The first few lie so near the middle between two `f32`s that the nearest `f64` is that middle.
#[test]
fn a_float_is_rounded_once() {
    assert_bits! { f32:
        [1.00000005960464477539062500001] => 0x3f80_0001,
        [-1.00000005960464477539062500001] => 0xbf80_0001,
        [(-(1.0000000596046448))] => 0xbf80_0001,
        [1.00000017881393432617187499999] => 0x3f80_0001,
        [167772170000000001e-10] => 0x4b80_0001,
        [3.4028235677973366e38] => 0x7f7f_ffff,
        [7.0064923216240854e-46] => 1,
        [1.000000059604644775390625] => 0x3f80_0000,
        [010.5] => 0x4128_0000,
        [-0.0] => 0x8000_0000,
        [0F3f800001] => 0x3f80_0001,
        [(-0f3F800000)] => 0xbf80_0000,
        [0d3FF0000010000001] => 0x3f80_0001,
    }
    assert_bits! { f64:
        [1.00000005960464477539062500001] => 0x3ff0_0000_1000_0000,
        [0D3FF0000000000001] => 0x3ff0_0000_0000_0001,
    }
}

#[test]
fn a_float_is_rounded_for_its_own_place() {
    macro_rules! forward {
        ($k:ident, $out:expr, $value:expr) => {
            ptx!($k, st.global.f32[$out], $value)
        };
    }
    let expected =
        [0x3f80_0001_3f80_0001, 0x3f80_0001, 0x3f80_0000, 0x3ff0_0000_1000_0000, 0x3f80_0001];
    assert_stores(&expected, |k, out| {
        let [sum, narrowed] = k.regs::<f32, 2>();
        let chosen = k.reg::<f64>();
        ptx!(k, {
            st.global.v2.f32 [out], {1.0000000596046448, 1.0000000596046448};
            add.{rnd = Modifier::Rz}.f32 sum, 1.0000000596046448, 0.0;
            st.global.f32 [out + 8], sum;
            cvt.{rnd = Modifier::Rn}.f32.f64 narrowed, 1.0000000596046448;
            st.global.f32 [out + 16], narrowed;
            slct.f64.f32 chosen, 1.0000000596046448, 0.0, 1.0000000596046448;
            st.global.f64 [out + 24], chosen;
        });
        forward!(k, out + 4_u32, 1.0000000596046448);
    });
}
