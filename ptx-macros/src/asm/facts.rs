//! Facts of the table as constants, for `ptx-asm`, which cannot link the table itself.

use proc_macro2::TokenStream;
use ptx_render::rust::special_name;
use ptx_table::descriptor::{
    InstructionFields, MatrixFormat, MultiplicandFields, OFFSET_BITS, UNIT,
};
use ptx_table::{Modifier, SpecialRegister, Swizzle, Target, TargetSet};
use quote::{format_ident, quote};

use crate::vocabulary::rust_type;

pub fn special_registers() -> TokenStream {
    let everywhere = SpecialRegister::all()
        .filter(|it| !it.is_vector() && it.availability().targets() == TargetSet::ALL);
    let functions = everywhere.map(|register| {
        let name = format_ident!("{}", special_name(register).to_lowercase());
        let ty = rust_type(register.ty());
        let statement: TokenStream = format!("mov.{} value, {register}", register.ty())
            .parse()
            .expect("a statement is made of Rust's tokens");
        let doc = format!("Reads `{register}`.");
        quote! {
            #[doc = #doc]
            #[inline(always)]
            pub fn #name() -> #ty {
                let value: #ty;
                // SAFETY: Reading a special register has no effect.
                unsafe { ::ptx_macros::asm_statements!(crate, #statement) };
                value
            }
        }
    });
    functions.collect()
}

fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(quote!(None), |value| quote!(Some(#value)))
}

fn variant(value: impl std::fmt::Debug) -> syn::Ident {
    format_ident!("{}", format!("{value:?}"))
}

pub fn matrix_descriptor() -> TokenStream {
    use Swizzle::{Bytes32, Bytes64, Bytes128, Bytes128Atom32};
    let swizzles = [Swizzle::None, Bytes32, Bytes64, Bytes128, Bytes128Atom32];
    let names = swizzles.map(variant);
    let [wgmma, tcgen05] = [MatrixFormat::Wgmma, MatrixFormat::Tcgen05]
        .map(|format| swizzles.map(|swizzle| optional(format.control(swizzle))));
    let [leading, stride, base] = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
        .map(|(leading, stride, base)| MatrixFormat::offsets(leading, stride, base).ilog2());
    let max_base = MatrixFormat::MAX_BASE_OFFSET;
    quote! {
        const UNIT: u32 = #UNIT;
        const OFFSET_BITS: u32 = #OFFSET_BITS;
        const LEADING_OFFSET: u32 = #leading;
        const STRIDE_OFFSET: u32 = #stride;
        const BASE_OFFSET: u32 = #base;
        const MAX_BASE_OFFSET: u32 = #max_base;

        const fn wgmma_control(swizzle: Swizzle) -> Option<u64> {
            match swizzle { #(Swizzle::#names => #wgmma,)* }
        }

        const fn tcgen05_control(swizzle: Swizzle) -> Option<u64> {
            match swizzle { #(Swizzle::#names => #tcgen05,)* }
        }
    }
}

/// What the table's encoder makes of `fields` once `change` is made.
fn encoded(
    mut fields: InstructionFields,
    change: impl FnOnce(&mut InstructionFields),
) -> Option<u32> {
    change(&mut fields);
    fields.encode(Target::Sm100a).ok()
}

/// The table's encoder is not `const`, so this asks it what each field may hold and what that adds.
pub fn instruction_descriptor() -> TokenStream {
    use Modifier::*;
    let kinds = [KindF16, KindTf32, KindF8f6f4, KindI8, KindMxf8f6f4, KindMxf4, KindMxf4nvf4];
    let elements = [F16, Bf16, Tf32, E4m3, E5m2, E2m3, E3m2, E2m1, U8, S8];
    let mut types = Vec::new();
    let mut options = Vec::new();
    let mut units = (0, 0);
    for kind in kinds {
        let mut legal = Vec::new();
        for (a, b) in elements.iter().flat_map(|&a| elements.map(|b| (a, b))) {
            for (dtype, scale_type) in [(F16, Ue8m0), (F32, Ue8m0), (S32, Ue8m0), (F32, Ue4m3)] {
                let factor =
                    |ty| MultiplicandFields { ty, transposed: false, negated: false, scale_id: 0 };
                let fields = InstructionFields {
                    kind,
                    cta_group: CtaGroup1,
                    m: 128,
                    n: 32,
                    k: None,
                    a: factor(a),
                    b: factor(b),
                    dtype,
                    saturate: false,
                    sparsity: None,
                    scale_type,
                };
                legal.extend(encoded(fields, |_| {}).map(|bits| (fields, bits)));
            }
        }
        let (sample, bits) = legal[0];
        let step =
            |change: fn(&mut InstructionFields)| encoded(sample, change).map_or(0, |it| it - bits);
        units =
            (step(|it| (it.cta_group, it.m) = (CtaGroup2, 256)) / 128, step(|it| it.n = 64) / 32);
        let shape = 128 * units.0 + 32 * units.1;
        types.extend(legal.iter().map(|&(fields, bits)| types_row(fields, bits, bits - shape)));
        options.push(options_row(sample, bits));
    }
    let (row, column) = units;
    let kinds =
        kinds.map(|kind| format_ident!("{}", format!("{kind:?}").trim_start_matches("Kind")));
    quote! {
        const BITS_PER_ROW: u32 = #row;
        const BITS_PER_COLUMN: u32 = #column;
        const TYPES: &[Types] = &[#(#types),*];

        const fn options(kind: Kind) -> Options {
            match kind { #(Kind::#kinds => #options,)* }
        }
    }
}

fn types_row(fields: InstructionFields, plain: u32, bits: u32) -> TokenStream {
    let kind = format_ident!("{}", format!("{:?}", fields.kind).trim_start_matches("Kind"));
    let [a, b, d, scale] = [fields.a.ty, fields.b.ty, fields.dtype, fields.scale_type].map(variant);
    let added = |bits: Option<u32>| optional(bits.map(|it| it - plain));
    let a_ids = (0..4).map(|id| added(encoded(fields, |it| it.a.scale_id = id)));
    let b_ids = (0..4).map(|id| added(encoded(fields, |it| it.b.scale_id = id)));
    quote! {
        Types {
            kind: Kind::#kind,
            formats: [Format::#a, Format::#b, Format::#d, Format::#scale],
            bits: #bits,
            scale_ids: [[#(#a_ids),*], [#(#b_ids),*]],
        }
    }
}

fn options_row(fields: InstructionFields, plain: u32) -> TokenStream {
    let added = |bits: Option<u32>| optional(bits.map(|it| it - plain));
    let flags: [fn(&mut InstructionFields); 5] = [
        |it| it.saturate = true,
        |it| it.a.negated = true,
        |it| it.b.negated = true,
        |it| it.a.transposed = true,
        |it| it.b.transposed = true,
    ];
    let flags = flags.map(|flag| added(encoded(fields, flag)));
    let sparsity = (0..4).map(|selector| added(encoded(fields, |it| it.sparsity = Some(selector))));
    let shapes = (0..8).map(|case| {
        let mut fields = fields;
        fields.cta_group = if case & 1 == 0 { Modifier::CtaGroup1 } else { Modifier::CtaGroup2 };
        fields.m = if case & 1 == 0 { 128 } else { 256 };
        fields.sparsity = (case & 2 != 0).then_some(0);
        fields.b.transposed = case & 4 != 0;
        let legal = |set: fn(&mut InstructionFields, u32)| -> u64 {
            let taken =
                (1..=32).filter(|eights| encoded(fields, |it| set(it, 8 * eights)).is_some());
            taken.map(|eights| 1_u64 << eights).sum()
        };
        let heights = legal(|it, m| it.m = m);
        let widths = legal(|it, n| it.n = n);
        quote!([#heights, #widths])
    });
    quote!(Options { flags: [#(#flags),*], sparsity: [#(#sparsity),*], shapes: [#(#shapes),*] })
}
