//! The layouts of scales, and what a call refuses.

use ptx_kernels::scaled::{Format, ScaledGemm};
use tir::runtime::Buffer;
use tir::{E4m3, Target, Ue8m0, bf16};

use crate::support::strict;

#[test]
fn scales_are_where_other_libraries_put_them() {
    let fp8 = ScaledGemm::new(Format::Fp8, 130, 264, 272);
    assert_eq!([fp8.a_scales().count(), fp8.b_scales().count()], [390, 9]);
    assert_eq!([fp8.a_scales().index(129, 255), fp8.b_scales().index(129, 256)], [388, 5]);

    // 18 scales in a row make five atoms for each 128 rows.
    let layout = ScaledGemm::new(Format::Nvfp4, 130, 8, 288).a_scales();
    assert_eq!(layout.count(), 2 * 5 * 512);
    let places = [(0, 15), (0, 16), (32, 0), (1, 0), (127, 63), (0, 64), (128, 0)];
    let indices = places.map(|(row, column)| layout.index(row, column));
    assert_eq!(indices, [0, 1, 4, 16, 511, 512, 2560]);
}

#[test]
fn a_bad_call_is_refused_with_the_reason() {
    let kernels = strict(Target::Sm100a, 0);
    let bytes = kernels.device().zeros::<u8>(1024).unwrap();
    let d = kernels.device().zeros::<bf16>(64).unwrap();
    let refusal = |format, [m, n, k]: [u32; 3], a: &Buffer<u8>| {
        let problem = ScaledGemm::new(format, m, n, k);
        kernels.scaled_gemm(problem, a, &bytes, &bytes, &bytes, &d).unwrap_err().to_string()
    };
    let shapes = [
        ([0, 8, 32], "M is 0, but must be from 1 to 1073741823"),
        ([8, 8, u32::MAX], "K is 4294967295, but must be from 1 to 1073741823"),
        ([8, 4, 32], "N is 4, but must be a multiple of 8"),
        ([8, 8, 48], "K is 48, but in MXFP4 it must be a multiple of 32"),
        ([65, 8, 32], "`a` has 1024 elements, but this shape needs 1040"),
        ([1, 8, 288], "`a_scales` has 1024 elements, but this shape needs 1536"),
        ([9, 8, 32], "`d` has 64 elements, but this shape needs 72"),
    ];
    for (size, reason) in shapes {
        assert_eq!(refusal(Format::Mxfp4, size, &bytes), reason);
    }
    let shifted = refusal(Format::Mxfp4, [8, 8, 32], &bytes.slice(8..).unwrap());
    assert_eq!(shifted, "`a` must start at a multiple of 16 bytes");
    let in_place = refusal(Format::Mxfp4, [8, 8, 32], &d.cast().unwrap());
    assert_eq!(in_place, "`d` overlaps `a`");
    let untyped = refusal(Format::Fp8, [8, 8, 32], &bytes);
    assert_eq!(untyped, "the scales of FP8 are `.f32`, which an array of `u8` does not hold");
}

#[test]
fn typed_arrays_must_be_of_the_format() {
    let kernels = strict(Target::Sm100a, 0);
    let elements = kernels.device().upload(&[E4m3::from_f32(1.5); 8 * 32]).unwrap();
    let scales = kernels.device().upload(&[Ue8m0::from_f32(2.0); 512]).unwrap();
    let d = kernels.device().zeros::<f32>(64).unwrap();
    let call = |format| {
        let problem = ScaledGemm::new(format, 8, 8, 32);
        kernels.scaled_gemm(problem, &elements, &scales, &elements, &scales, &d)
    };
    call(Format::Mxfp8).unwrap();
    assert_eq!(d.read().unwrap(), [32.0 * 9.0; 64]);
    let reason = "the elements of MXFP4 are `.e2m1`, which an array of `E4m3` does not hold";
    assert_eq!(call(Format::Mxfp4).unwrap_err().to_string(), reason);
}

#[test]
fn a_format_that_the_hardware_lacks_is_refused() {
    for (target, format) in [(Target::Sm80, Format::Fp8), (Target::Sm90a, Format::Nvfp4)] {
        let error = crate::Case::new(format, [8, 8, 32]).call(&strict(target, 0), 0.0_f32);
        let error = error.unwrap_err().to_string();
        assert!(error.starts_with(&format!("there is no {format} GEMM for {target};")), "{error}");
        assert!(error.contains("sm_100a"), "{error}");
    }
}
