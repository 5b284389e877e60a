//! The instruction descriptors of `tcgen05.mma`.

use tir::Modifier::*;
use tir::library::InstructionDescriptor as Shape;
use tir::{FindingKind, Module, Target};

use crate::assert_refused;

fn encode(shape: Shape, target: Target) -> u32 {
    let mut bits = 0;
    Module::build("test", |k| bits = shape.encode(k, target)).unwrap();
    bits
}

fn bases() -> [Shape; 5] {
    [(KindF16, Bf16), (KindI8, S8), (KindMxf8f6f4, E5m2), (KindMxf4, E2m1), (KindMxf4nvf4, E2m1)]
        .map(|(kind, element)| Shape::new(kind, element, 128, 64))
}

#[test]
fn each_field_has_its_place() {
    let [bf16, i8, mxf8, mxf4, nvf4] = bases();
    let cases = [
        (bf16, 0x0810_0490),
        (Shape { m: 64, n: 8, negate_a: true, transpose_b: true, ..bf16 }, 0x0403_2490),
        (Shape { negate_b: true, transpose_a: true, sparsity: Some(1), ..bf16 }, 0x0810_c495),
        (Shape { cta_group: CtaGroup2, m: 256, n: 256, ..bf16 }, 0x1040_0490),
        (Shape { dtype: F16, ..Shape::new(KindF16, F16, 128, 64) }, 0x0810_0000),
        (Shape::new(KindTf32, Tf32, 128, 64), 0x0810_0910),
        (Shape { btype: E2m1, ..Shape::new(KindF8f6f4, E3m2, 128, 64) }, 0x0810_1610),
        (Shape { atype: U8, saturate: true, ..i8 }, 0x0810_0428),
        (Shape { scale_a_id: 3, scale_b_id: 1, ..mxf8 }, 0x6890_0490),
        (Shape { scale_a_id: 2, ..mxf4 }, 0x4890_0480),
        (Shape { scale_type: Ue4m3, ..nvf4 }, 0x0810_0480),
    ];
    for (shape, bits) in cases {
        assert_eq!(encode(shape, Target::Sm100a), bits, "{shape:?}");
    }
}

#[test]
fn some_fields_depend_on_the_target() {
    let [_, _, mxf8, mxf4, _] = bases();
    assert_eq!(encode(Shape { k: Some(96), ..mxf4 }, Target::Sm103a), 0x8890_0480);
    assert_eq!(encode(Shape { k: Some(64), ..mxf8 }, Target::Sm107f), 0x8890_0480);
    let sparse = Shape { sparsity: Some(0), ..mxf4 };
    assert_eq!(
        [Target::Sm100a, Target::Sm107a].map(|it| encode(sparse, it)),
        [0x0890_0484, 0x0890_1484]
    );
}

#[test]
fn a_field_that_the_kind_or_the_target_lacks_is_refused() {
    let [bf16, i8, mxf8, mxf4, nvf4] = bases();
    let cases = [
        ("the kind is `.f32`", Shape { kind: F32, ..bf16 }),
        ("not a `.cta_group`", Shape { cta_group: Cta, ..bf16 }),
        ("the atype is `.f16` or `.bf16`, not `.e4m3`", Shape { atype: E4m3, ..bf16 }),
        ("the btype is `.e2m1`", Shape { btype: E4m3, ..mxf4 }),
        ("the dtype is `.s32`", Shape { dtype: F32, ..i8 }),
        ("does not mix", Shape { btype: F16, ..bf16 }),
        ("needs the dtype `.f32`", Shape { dtype: F16, ..bf16 }),
        ("M is 256, but must be 64 or 128", Shape { m: 256, ..bf16 }),
        ("M is 64, but must be 128", Shape { m: 64, ..mxf4 }),
        ("N is 0", Shape { n: 0, ..bf16 }),
        ("N is 12", Shape { n: 12, ..bf16 }),
        ("N is 264", Shape { n: 264, ..bf16 }),
        ("N is 40, but must be a multiple of 16", Shape { n: 40, ..i8 }),
        ("N is 24, but must be a multiple of 16", Shape { n: 24, cta_group: CtaGroup2, ..bf16 }),
        ("N is 8, but must be a multiple of 16", Shape { n: 8, transpose_b: true, ..mxf8 }),
        (
            "on sm_100a, this `.kind::mxf4` multiply cannot have K = 96",
            Shape { k: Some(96), ..mxf4 },
        ),
        ("has no scales", Shape { scale_a_id: 1, ..bf16 }),
        ("the scale type is `.ue8m0`", Shape { scale_type: Ue4m3, ..mxf4 }),
        ("a scale id is 1, but must be 0 or 2", Shape { scale_b_id: 1, ..mxf4 }),
        ("a scale id is 2", Shape { scale_type: Ue4m3, scale_a_id: 2, ..nvf4 }),
        ("a scale id is 4", Shape { scale_a_id: 4, ..mxf8 }),
        ("selector is 4", Shape { sparsity: Some(4), ..bf16 }),
        ("selector is 1", Shape { sparsity: Some(1), ..mxf4 }),
        ("selector is 1", Shape { sparsity: Some(1), ..i8 }),
        ("cannot saturate", Shape { saturate: true, ..bf16 }),
        ("cannot negate", Shape { negate_b: true, ..i8 }),
        ("cannot transpose", Shape { transpose_a: true, ..mxf4 }),
    ];
    for (words, shape) in cases {
        assert_refused(FindingKind::Range, words, |k| shape.encode(k, Target::Sm100a));
    }
}
