//! Feeds the decoder every descriptor that the table's encoder accepts.

use Modifier::{Bf16, CtaGroup1, CtaGroup2, E2m1, E2m3, E3m2, E4m3, E5m2, F16, F32};
use Modifier::{KindF16, KindMxf4, KindMxf4nvf4, KindMxf8f6f4, KindTf32};
use Modifier::{S8, S32, Tf32, U8, Ue4m3, Ue8m0};
use ptx_table::descriptor::{InstructionFields, MultiplicandFields};

use super::*;

const TYPES: [Modifier; 10] = [F16, Bf16, Tf32, U8, S8, E4m3, E5m2, E2m3, E3m2, E2m1];

/// Each of `all`, with each of `values` in one field.
fn vary<T: Copy>(
    all: Vec<InstructionFields>,
    values: impl IntoIterator<Item = T> + Clone,
    set: fn(&mut InstructionFields, T),
) -> Vec<InstructionFields> {
    let mut varied = Vec::new();
    for mut fields in all {
        for value in values.clone() {
            set(&mut fields, value);
            varied.push(fields);
        }
    }
    varied
}

/// The plainest descriptor for each kind and each combination of types that it takes.
fn typings(target: Target) -> Vec<InstructionFields> {
    let plain = MultiplicandFields { ty: F16, transposed: false, negated: false, scale_id: 0 };
    let first = InstructionFields {
        kind: KindF16,
        cta_group: CtaGroup1,
        m: 128,
        n: 64,
        k: None,
        a: plain,
        b: plain,
        dtype: F32,
        saturate: false,
        sparsity: None,
        scale_type: Ue8m0,
    };
    let all = vary(vec![first], Variant::KINDS, |it, kind| it.kind = kind);
    let all = vary(all, TYPES, |it, ty| it.a.ty = ty);
    let all = vary(all, TYPES, |it, ty| it.b.ty = ty);
    let all = vary(all, [F16, F32, S32], |it, ty| it.dtype = ty);
    let mut all = vary(all, [Ue8m0, Ue4m3], |it, ty| it.scale_type = ty);
    all.retain(|fields| fields.encode(target).is_ok());
    all
}

/// Every value of the fields that decide which shapes are legal.
fn shapes(typing: InstructionFields) -> Vec<InstructionFields> {
    let all = vary(vec![typing], [CtaGroup1, CtaGroup2], |it, group| it.cta_group = group);
    let all = vary(all, [32, 64, 128, 256], |it, m| it.m = m);
    let all = vary(all, (8..=256).step_by(8), |it, n| it.n = n);
    let all = vary(all, [None, Some(0)], |it, selector| it.sparsity = selector);
    vary(all, [false, true], |it, flag| it.b.transposed = flag)
}

/// Every value of the other fields, which no rule ties to M and N.
fn options(typing: InstructionFields) -> Vec<InstructionFields> {
    let paired = InstructionFields { cta_group: CtaGroup2, m: 256, ..typing };
    let all = vary(vec![paired], [None, Some(64), Some(96), Some(128)], |it, k| it.k = k);
    let all = vary(all, [None, Some(0), Some(1), Some(2), Some(3)], |it, s| it.sparsity = s);
    let all = vary(all, [false, true], |it, flag| it.saturate = flag);
    let mut all = vary(all, [false, true], |it, flag| it.a.transposed = flag);
    all.retain(|fields| fields.encode(Target::Sm107a).is_ok());
    let all = vary(all, [false, true], |it, flag| it.a.negated = flag);
    let all = vary(all, [false, true], |it, flag| it.b.negated = flag);
    let all = vary(all, 0..4, |it, id| it.a.scale_id = id);
    vary(all, 0..4, |it, id| it.b.scale_id = id)
}

fn assert_reads_back(fields: InstructionFields, word: u32, target: Target) {
    let (scales, usual_k) = match fields.kind {
        KindTf32 => (0, 8),
        KindF16 => (0, 16),
        KindMxf8f6f4 => (1, 32),
        KindMxf4 | KindMxf4nvf4 => (if fields.scale_type == Ue4m3 { 4 } else { 2 }, 64),
        _ => (0, 32),
    };
    let variant = Variant {
        kind: fields.kind,
        paired: fields.cta_group == CtaGroup2,
        sparse: fields.sparsity.is_some(),
        weight_stationary: false,
        scales,
    };
    let read = InstructionDescriptor::read(word, variant, target);
    let is_unmodelled = fields.k.is_some_and(|k| k != usual_k)
        || fields.sparsity > Some(1)
        || (variant.sparse && usual_k == 64 && target == Target::Sm107a);
    if is_unmodelled {
        assert_eq!(read.unwrap_err().0.kind, FaultKind::Unsupported, "{fields:?}");
        return;
    }
    let read = read.unwrap_or_else(|violation| panic!("{fields:?}: {violation:?}"));
    let shape = [fields.m, fields.n, usual_k << u32::from(variant.sparse)];
    assert_eq!([read.m, read.n, read.k], shape.map(|size| size as usize), "{fields:?}");
    for (read, given) in [(read.a, fields.a), (read.b, fields.b)] {
        assert_eq!(Some(read.packed), Element::of(given.ty), "{fields:?}");
        assert_eq!(read.major, Major::transposed(given.transposed), "{fields:?}");
        assert_eq!(read.scale_id, given.scale_id as usize, "{fields:?}");
    }
    assert_eq!(Some(read.d), Element::of(fields.dtype), "{fields:?}");
    assert_eq!(Some(read.scale), Element::of(fields.scale_type), "{fields:?}");
    assert_eq!(read.negated, fields.a.negated != fields.b.negated, "{fields:?}");
    assert_eq!(read.saturate, fields.saturate, "{fields:?}");
    assert_eq!(read.selector, fields.sparsity.unwrap_or(0) as usize, "{fields:?}");
}

#[test]
fn it_reads_back_all_that_the_table_encodes() {
    for target in [Target::Sm100a, Target::Sm103a, Target::Sm107a] {
        let typings = typings(target);
        assert_eq!(typings.len(), 3 + 1 + 50 + 4 + 25 + 1 + 2);
        for typing in typings {
            let mut accepted = 0;
            for fields in shapes(typing).into_iter().chain(options(typing)) {
                if let Ok(word) = fields.encode(target) {
                    assert_reads_back(fields, word, target);
                    accepted += 1;
                }
            }
            assert!(accepted > 100, "{typing:?}");
        }
    }
}
