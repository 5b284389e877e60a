//! Changes to a tensor map, made on the device.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "tensor_map",
    summary: "Changes to a tensor map, made on the device.",
    names: &["tensormap.replace", "tensormap.query", "tensormap.cp_fenceproxy"],
    build: || vec![replace(), query(), cp_fenceproxy()],
};

const BYTES: u16 = 128;
const EDITABLE: Availability = SM_90A.or(BLACKWELL).since(8, 3);

fn replace() -> Entry {
    let mut e = Entry::new("tensormap.replace", Effect::Memory, "Sets a field of a tensor map.");
    let per_dimension = [BoxDim, GlobalDim, GlobalStride, ElementStride];
    let coded = [Elemtype, InterleaveLayout, SwizzleMode, SwizzleAtomicity, FillMode];
    e.required("mode", [Tile]);
    let field =
        e.optional("field", [GlobalAddress, Rank].into_iter().chain(per_dimension).chain(coded));
    let class = e.optional("alloc_class", [AllocSmall, AllocLarge, AllocSame]);
    let space = e.optional("space", [Global, SharedCta]);
    e.fixed([B1024]);
    let ty = e.optional("type", [B32, B64]);

    e.require(
        !field,
        class.is([AllocSmall, AllocLarge]),
        "`tensormap.replace` needs a field such as `.global_address`, or `.alloc_small` or \
         `.alloc_large` alone",
    );
    e.require(
        field & class,
        field.is([GlobalAddress]),
        "`.global_address` is the only field that takes an allocation class",
    );
    e.together(field, ty, "a field and its type, `.b32` or `.b64`, go together");
    e.together(
        field.is([GlobalAddress, GlobalStride]),
        ty.is([B64]),
        "`.global_address` and `.global_stride` are `.b64`, and the other fields `.b32`",
    );

    e.available(EDITABLE);
    e.needs(class, ALL.since(9, 5));
    e.needs(field.is([SwizzleAtomicity]), BLACKWELL);

    let addr = || address("addr", space).accessing(BYTES);
    let ord = immediate("ord", U32).within(Range::between(0, 4)).when(field.is(per_dimension));
    let value = source("new_val", field.is([BoxDim, GlobalDim, ElementStride]).choose(U32, ty));
    e.operands_when(!field.is(coded), [addr(), ord, value.when(field)]);

    let code = |codes: By<Range>| immediate("new_val", U32).within(codes);
    let codes = field.map(|field| match field {
        Elemtype => Range::between(0, 12),
        InterleaveLayout => Range::between(0, 2),
        FillMode => Range::between(0, 1),
        _ => Range::between(0, 3),
    });
    e.operands_when(field.is(coded), [addr(), code(codes)]);
    // Later targets add codes: the sub-byte element types and the 96-byte swizzle.
    let sub_byte = code(Range::between(0, 15).into()).needs(BLACKWELL.since(8, 7));
    e.operands_when(field.is([Elemtype]), [addr(), sub_byte]);
    let swizzle = code(Range::between(0, 4).into()).needs(only(&[Target::Sm103a, Target::Sm107a]));
    e.operands_when(field.is([SwizzleMode]), [addr(), swizzle]);
    e
}

fn query() -> Entry {
    let summary = "Tests whether a tensor map's allocation class is large.";
    let mut e = Entry::new("tensormap.query", Effect::Memory, summary);
    e.required("query", [AllocClassLarge]);
    e.pin();
    let space = e.optional("space", [Global, SharedCta]);
    e.fixed([B1024]);
    e.available(EDITABLE.since(9, 5));
    e.has(Traits::LOADS);
    // Even a shared address must be in a 64-bit register here.
    let addr = address("addr", space).accessing(BYTES).except([Type::B32, Type::U32, Type::S32]);
    e.operands([destination("p", Pred), addr]);
    e
}

fn cp_fenceproxy() -> Entry {
    let summary = "Copies a tensor map to global memory, and releases it to later tensor copies.";
    let mut e = Entry::new("tensormap.cp_fenceproxy", Effect::Memory, summary);
    let dst = e.required("dst", [Global]);
    let src = e.required("src", [SharedCta]);
    e.required("proxy", [TensormapGeneric]);
    e.required("sem", [Release]);
    e.required("scope", SCOPES);
    e.fixed([Sync, Aligned]);
    e.available(SM_90.since(8, 3));
    e.operands([
        address("dst", dst).accessing(BYTES),
        address("src", src).accessing(BYTES),
        immediate("size", U32).within(Range::OneOf(&[BYTES as i64])),
    ]);
    e
}
