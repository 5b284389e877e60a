//! The `const` encoders, against the table's.

use std::panic::catch_unwind;

use ptx_asm::descriptor::{Format, InstructionDescriptor, Kind};
use ptx_asm::descriptor::{Swizzle, Tcgen05Descriptor, WgmmaDescriptor};
use ptx_table::descriptor::{InstructionFields, MatrixFormat, MultiplicandFields};
use ptx_table::{Modifier, Target};

fn modifier(prefix: &str, name: impl std::fmt::Debug) -> Modifier {
    Modifier::from_text(&format!("{prefix}{name:?}").to_lowercase()).unwrap()
}

fn by_the_table(it: InstructionDescriptor) -> Option<u32> {
    let factor = |ty: Format, transposed, negated, scale_id| MultiplicandFields {
        ty: modifier("", ty),
        transposed,
        negated,
        scale_id,
    };
    let fields = InstructionFields {
        kind: modifier("kind::", it.kind),
        cta_group: modifier("cta_group::", it.cta_group),
        m: it.m,
        n: it.n,
        k: None,
        a: factor(it.atype, it.transpose_a, it.negate_a, it.scale_a_id),
        b: factor(it.btype, it.transpose_b, it.negate_b, it.scale_b_id),
        dtype: modifier("", it.dtype),
        saturate: it.saturate,
        sparsity: it.sparsity,
        scale_type: modifier("", it.scale_type),
    };
    fields.encode(Target::Sm100a).ok()
}

#[test]
fn instruction_descriptors_agree_on_bits_and_on_refusals() {
    use Format::*;
    let narrow = &[E4m3, E5m2, E2m3, E3m2, E2m1][..];
    let kinds = [
        (Kind::F16, &[F16, Bf16][..]),
        (Kind::Tf32, &[Tf32]),
        (Kind::F8f6f4, narrow),
        (Kind::I8, &[U8, S8]),
        (Kind::Mxf8f6f4, narrow),
        (Kind::Mxf4, &[E2m1]),
        (Kind::Mxf4nvf4, &[E2m1]),
    ];
    // Thousands of refusals would each print a backtrace.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let mut random = fastrand::Rng::with_seed(1);
    let mut outcomes = Vec::new();
    for _ in 0..20_000 {
        let (kind, elements) = random.choice(kinds).unwrap();
        let element = *random.choice(elements).unwrap();
        let mut it =
            InstructionDescriptor::new(kind, element, 64 << random.u32(..3), 8 * random.u32(..34));
        it.cta_group = random.u32(1..=2);
        for _ in 0..random.u32(..4) {
            match random.u32(..11) {
                0 => it.btype = *random.choice(elements).unwrap(),
                1 => it.dtype = random.choice([F16, F32, S32]).unwrap(),
                2 => it.transpose_a = true,
                3 => it.transpose_b = true,
                4 => it.negate_a = true,
                5 => it.negate_b = true,
                6 => it.saturate = true,
                7 => it.sparsity = Some(random.u32(..5)),
                8 => it.scale_type = Ue4m3,
                9 => it.scale_a_id = random.u32(..5),
                _ => it.scale_b_id = random.u32(..5),
            }
        }
        outcomes.push((it, catch_unwind(|| it.encode()).ok()));
    }
    std::panic::set_hook(hook);
    for &(descriptor, bits) in &outcomes {
        assert_eq!(bits, by_the_table(descriptor), "{descriptor:?}");
    }
    assert!(outcomes.iter().filter(|(_, bits)| bits.is_some()).count() > 2000);
}

#[test]
fn matrix_descriptors_have_the_table_s_bits() {
    let fields = MatrixFormat::offsets(2, 64, 3) | 0x41;
    let control = |format: MatrixFormat| format.control(ptx_table::Swizzle::Bytes64).unwrap();
    let wgmma = WgmmaDescriptor::new(32, 1024, Swizzle::Bytes64).with_base_offset(3);
    assert_eq!(wgmma.at_address(1024).offset(1).bits(), fields | control(MatrixFormat::Wgmma));
    let tcgen05 = Tcgen05Descriptor::new(32, 1024, Swizzle::Bytes64).with_base_offset(3);
    assert_eq!(tcgen05.at_address(1040).bits(), fields | control(MatrixFormat::Tcgen05));

    assert_eq!(wgmma.offset(u32::MAX).bits() >> 32, wgmma.bits() >> 32);
    assert!(catch_unwind(|| wgmma.at_address(8)).is_err());
    assert!(catch_unwind(|| wgmma.at_address(1 << 18)).is_err());
    assert!(catch_unwind(|| wgmma.with_base_offset(8)).is_err());
    assert!(catch_unwind(|| WgmmaDescriptor::new(16, 16, Swizzle::Bytes128Atom32)).is_err());
}
