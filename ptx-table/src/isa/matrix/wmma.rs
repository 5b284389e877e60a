//! `wmma`: a warp's matrix multiply on fragments whose layout is hidden.

use super::fragment::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "wmma",
    summary: "Matrix multiplies by a warp, on fragments whose layout is hidden.",
    names: &["wmma.load.a", "wmma.load.b", "wmma.load.c", "wmma.store.d", "wmma.mma"],
    build: || {
        vec![
            load("wmma.load.a", Matrix::A, "Loads a warp's fragments of A."),
            load("wmma.load.b", Matrix::B, "Loads a warp's fragments of B."),
            load("wmma.load.c", Matrix::Accumulator, "Loads a warp's fragments of C."),
            store(),
            mma(),
        ]
    },
};

const K16: [Modifier; 3] = [M16n16k16, M8n32k16, M32n8k16];
const SHAPES: [Modifier; 7] = [M16n16k16, M8n32k16, M32n8k16, M16n16k8, M8n8k4, M8n8k32, M8n8k128];
const ACCUMULATORS: [Modifier; 4] = [F16, F32, F64, S32];
/// The types of A and B but `.f16`, which `wmma.mma` leaves unwritten.
const NAMED_ELEMENTS: [Modifier; 8] = [Bf16, Tf32, F64, S8, U8, S4, U4, B1];
const SUB_BYTE: [Modifier; 3] = [S4, U4, B1];

#[derive(Clone, Copy)]
enum Matrix {
    A,
    B,
    Accumulator,
}

impl Matrix {
    /// The registers of a fragment whose type is in `ty`; an empty slot means `.f16`.
    fn fragment(
        self,
        role: fn(&'static str, By<Type>) -> Operand,
        name: &'static str,
        shape: Slot,
        ty: Slot,
    ) -> Operand {
        let length = |element| match self {
            // These fragments hold the matrix more than once.
            Self::A | Self::B if element == F16 => By::Fixed(8),
            _ => shape.map(|shape| registers_per_lane(self.elements(shape), width(element))),
        };
        let length = if ty.required { ty.then(length) } else { ty.choose(ty.then(length), 8) };
        let fragment = role(name, ty.map_or(register_type(F16), register_type)).vector(length);
        match self {
            Self::A | Self::B => multiplicand(fragment, ty),
            Self::Accumulator => fragment,
        }
    }

    fn elements(self, shape: Modifier) -> u16 {
        let MatrixShape { m, n, k } = dimensions(shape);
        match self {
            Self::A => m * k,
            Self::B => k * n,
            Self::Accumulator => m * n,
        }
    }
}

/// Ties the shape to the type of A and B; `half` says when that is `.f16`.
fn element_rules(e: &mut Entry, shape: Slot, ty: Slot, half: Condition) {
    restrict(e, half | ty.is([Bf16, S8, U8]), "8- and 16-bit elements", shape, &K16);
    restrict(e, ty.is([Tf32]), "`.tf32` elements", shape, &[M16n16k8]);
    restrict(e, ty.is([F64]), "`.f64` elements", shape, &[M8n8k4]);
    e.stricter_than_ptxas(Leniency::Undocumented);
    restrict(e, ty.is(INT4), "4-bit elements", shape, &[M8n8k32]);
    restrict(e, ty.is([B1]), "`.b1` elements", shape, &[M8n8k128]);
    e.needs(ty.is([Bf16, Tf32, F64]), SM_80);
}

/// An entry that moves `matrix` to or from memory, with its address, shape and type.
fn transfer(
    name: &'static str,
    matrix: Matrix,
    summary: &'static str,
) -> (Entry, Operand, Slot, Slot) {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.fixed([Sync, Aligned]);
    let layout = e.required("layout", LAYOUTS);
    let shape = e.required("shape", SHAPES);
    let space = e.optional("space", [Global, Shared, SharedCta]);
    e.has(Traits::COLLECTIVE);
    e.needs(space.is([SharedCta]), ALL.since(7, 8));
    let mut element_slot = |packed_layout| {
        let ty = e.required("type", [F16].into_iter().chain(NAMED_ELEMENTS));
        element_rules(&mut e, shape, ty, ty.is([F16]));
        restrict(&mut e, ty.is(SUB_BYTE), "elements below a byte", layout, &[packed_layout]);
        ty
    };
    let ty = match matrix {
        Matrix::A => element_slot(Row),
        Matrix::B => element_slot(Col),
        Matrix::Accumulator => {
            let ty = e.required("type", ACCUMULATORS);
            restrict(&mut e, shape.is(K16), "a K of 16", ty, &[F16, F32, S32]);
            restrict(&mut e, shape.is([M16n16k8]), "`.m16n16k8`", ty, &[F32]);
            e.stricter_than_ptxas(Leniency::Undocumented);
            restrict(&mut e, shape.is([M8n8k4]), "`.m8n8k4`", ty, &[F64]);
            restrict(&mut e, shape.is([M8n8k32, M8n8k128]), "a K above 16", ty, &[S32]);
            e.stricter_than_ptxas(Leniency::Undocumented);
            e.needs(shape.is([M16n16k8, M8n8k4]), SM_80);
            ty
        }
    };
    (e, address("p", space), shape, ty)
}

fn stride() -> Operand {
    source("stride", U32).optional()
}

fn load(name: &'static str, matrix: Matrix, summary: &'static str) -> Entry {
    let (mut e, place, shape, ty) = transfer(name, matrix, summary);
    e.has(Traits::LOADS);
    e.operands([matrix.fragment(destination, "r", shape, ty), place, stride()]);
    e
}

fn store() -> Entry {
    let matrix = Matrix::Accumulator;
    let summary = "Stores a warp's fragments of D.";
    let (mut e, place, shape, ty) = transfer("wmma.store.d", matrix, summary);
    e.operands([place, matrix.fragment(register, "r", shape, ty), stride()]);
    e
}

fn mma() -> Entry {
    let summary = "Computes `D = A * B + C` across a warp.";
    let mut e = Entry::new("wmma.mma", Effect::Collective, summary);
    let bit_op = bit_operation(&mut e, &[Xor, And]);
    e.fixed([Sync, Aligned]);
    let alayout = e.required("alayout", LAYOUTS);
    let blayout = e.required("blayout", LAYOUTS);
    let shape = e.required("shape", SHAPES);
    let rnd = e.optional("rnd", ROUNDINGS);
    let dtype = e.required("dtype", ACCUMULATORS);
    let atype = e.optional("atype", NAMED_ELEMENTS);
    let btype = e.optional("btype", NAMED_ELEMENTS);
    let ctype = e.required("ctype", ACCUMULATORS);
    let satfinite = e.flag(Satfinite);

    e.require(atype | btype, atype.equals(btype), "A and B have the same type");
    e.require(
        !atype,
        dtype.is([F16, F32]) & ctype.is([F16, F32]),
        "with no type for A and B they are `.f16`, and D and C are `.f16` or `.f32`",
    );
    restrict(&mut e, atype.is([Bf16, Tf32]), "`.bf16` or `.tf32` elements", dtype, &[F32]);
    restrict(&mut e, atype.is([F64]), "`.f64` elements", dtype, &[F64]);
    restrict(&mut e, atype.is([S8, U8, S4, U4, B1]), "integer elements", dtype, &[S32]);
    e.require(atype, dtype.equals(ctype), "C has the type of D, unless A and B are `.f16`");
    element_rules(&mut e, shape, atype, !atype);
    e.require(
        atype.is(SUB_BYTE),
        alayout.is([Row]) & blayout.is([Col]),
        "elements below a byte need the layouts `.row.col`",
    );
    e.require(satfinite, atype.is([S8, U8, S4, U4]), "`.satfinite` is for 4- and 8-bit integers");
    e.require(rnd, atype.is([F64]), "a rounding mode is for `.f64` elements");
    bit_operation_rules(&mut e, atype, bit_op);
    e.needs(bit_op.0.is([And]), SM_80.since(7, 1));

    e.operands([
        Matrix::Accumulator.fragment(destination, "d", shape, dtype),
        Matrix::A.fragment(register, "a", shape, atype),
        Matrix::B.fragment(register, "b", shape, atype),
        Matrix::Accumulator.fragment(source, "c", shape, ctype),
    ]);
    e
}
