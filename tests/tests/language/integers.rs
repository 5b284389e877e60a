//! The methods of integer registers give what Rust's do.

use tir::prelude::*;

use crate::map;

macro_rules! integers {
    ($($name:ident: $ty:ty),*) => {$(
        #[test]
        fn $name() {
            let values = [0, 1, 6, 0x1280, !0, !6, <$ty>::MAX, <$ty>::MIN, <$ty>::MAX / 3];
            let inputs: Vec<[$ty; 2]> =
                values.iter().flat_map(|&a| values.map(|b| [a, b])).collect();
            let results = map(Target::Sm75, &inputs, |[a, b]| [
                a.count_ones().cast(), a.leading_zeros().cast(), a.trailing_zeros().cast(),
                a.reverse_bits(), a.abs(), a.saturating_sub(b), a.saturating_sub(5), a.mul_hi(b),
                a.mul_hi(77), a.mul_add(b, 3), a.clamp(2, 100),
            ]);
            for ([a, b], results) in inputs.into_iter().zip(results) {
                let high = |b: $ty| (i128::from(a).wrapping_mul(b.into()) >> <$ty>::BITS) as $ty;
                let expected = [
                    a.count_ones() as $ty, a.leading_zeros() as $ty, a.trailing_zeros() as $ty,
                    a.reverse_bits(), i128::from(a).unsigned_abs() as $ty, a.saturating_sub(b),
                    a.saturating_sub(5), high(b), high(77), a.wrapping_mul(b).wrapping_add(3),
                    a.clamp(2, 100),
                ];
                assert_eq!(results, expected, "{a}, {b}");
            }
        }
    )*};
}

integers!(on_u16: u16, on_i16: i16, on_i32: i32, on_u64: u64, on_i64: i64);

#[test]
fn a_wide_product_does_not_wrap() {
    let results = map(Target::Sm80, &[[u32::MAX, 0x8000_0003]], |[a, b]| {
        let signed = a.cast::<i32>().mul_wide(b.cast::<i32>());
        [a.mul_wide(b), signed.cast(), a.cast::<u16>().mul_wide(1000).cast()]
    });
    assert_eq!(results, [[0x8000_0003 * 0xffff_ffff, 0x7fff_fffd, 65_535_000]]);
}

/// The builder gives every result a new register, but IR text need not.
#[test]
fn a_selection_may_overwrite_its_condition() {
    let text = r#"
        exposed "f"(%0 "out", %1 "condition") {
          reg %0: ptr<global, u32>
          reg %1: pred
          reg %2: u32
          device_entry 1, 1, 1, 1, 1, 1, 0 {
            %1 = select 0, 1, %1
            %2 = select 7, 9, %1
            st.global.u32 [%0], %2;
          }
        }"#;
    let compiled = Module::parse(text, "select.tir").unwrap().compile(Target::Sm80).unwrap();
    crate::on_both(&compiled, |device, program| {
        let out = device.zeros::<u32>(1).unwrap();
        for (condition, expected) in [(true, 9), (false, 7)] {
            program.call("f", (&out, condition)).unwrap();
            assert_eq!(out.read().unwrap(), [expected]);
        }
    });
}
