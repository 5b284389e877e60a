//! Operators on `f16`, `bf16` and their pairs. The IR has none, so these are instructions.

use std::ops::Neg;

use ptx_stubs::{Bf16x2, Data, F16x2, bf16, f16};
use ptx_table::Type;

use super::PairOf;
use crate::build::Source;
use crate::build::register::Handle;
use crate::ir::ScalarOp;
use crate::library::Word;
use crate::{Arithmetic, Float, Kernel, Reg, Variable};

/// `f16` or `bf16`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not `f16` or `bf16`")]
pub trait Half: Float + Word {
    /// Two of them in one register: [`F16x2`] or [`Bf16x2`].
    type Pair: Arithmetic + Neg<Output = Self::Pair> + Word + PairOf<Self> + PairOf<f32>;
}

impl Half for f16 {
    type Pair = F16x2;
}

impl Half for bf16 {
    type Pair = Bf16x2;
}

impl<T: Half> Reg<T> {
    /// A pair with this value in both halves.
    #[track_caller]
    pub fn splat(self) -> Reg<T::Pair> {
        Reg::pack(self, self)
    }
}

/// Whether `ty` is a half-precision float, or a pair of them.
#[inline]
pub(in crate::build) fn is_half(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::Bf16 | Type::F16x2 | Type::Bf16x2)
}

/// The register that holds the result of an operator or a comparison, on a type that [`is_half`].
#[track_caller]
pub(in crate::build) fn operate(op: ScalarOp, ty: Type, sources: [Source; 2]) -> Handle {
    let k = Kernel::current();
    k.attributed(|| match ty {
        Type::F16 => on_singles::<f16>(&k, op, sources),
        Type::Bf16 => on_singles::<bf16>(&k, op, sources),
        Type::F16x2 => on_pairs::<F16x2>(&k, op, sources),
        Type::Bf16x2 => on_pairs::<Bf16x2>(&k, op, sources),
        other => unreachable!("`{other}` is not of half precision"),
    })
}

/// An `f32` has over twice the precision, so a quotient that is rounded twice is still the nearest.
fn on_singles<T: Half>(k: &Kernel, op: ScalarOp, sources: [Source; 2]) -> Handle {
    if op != ScalarOp::Div && !op.is_comparison() {
        return instruction::<T>(k, op, sources).handle();
    }
    let [a, b] = sources.map(|it| in_register::<T>(k, it).cast::<f32>());
    match op {
        ScalarOp::Div => (a / b).cast::<T>().handle(),
        comparison => {
            k.compute::<Reg<bool>, 2>(comparison, [a.as_source(), b.as_source()]).handle()
        }
    }
}

fn on_pairs<P: PairOf<f32>>(k: &Kernel, op: ScalarOp, sources: [Source; 2]) -> Handle {
    if op != ScalarOp::Div {
        return instruction::<P>(k, op, sources).handle();
    }
    let [a, b] = sources.map(|it| in_register::<P>(k, it).unpack::<f32>());
    Reg::<P>::pack(a[0] / b[0], a[1] / b[1]).handle()
}

fn in_register<T: Data>(k: &Kernel, source: Source) -> Reg<T> {
    k.compute(ScalarOp::Copy, [source])
}

/// A sum, a difference, a product, a minimum or a maximum.
fn instruction<T: Data>(k: &Kernel, op: ScalarOp, [a, b]: [Source; 2]) -> Reg<T> {
    let ty = T::MODIFIER;
    if matches!(op, ScalarOp::Min | ScalarOp::Max) {
        return k.apply(&format!("{op}{ty}"), &[a, b]);
    }
    if matches!(T::TYPE, Type::F16 | Type::F16x2) {
        // A rounding mode stops ptxas from fusing a product into a sum.
        return k.apply(&format!("{op}.rn{ty}"), &[a, b]);
    }
    // Before sm_90, `bf16` has only `fma`, which gives the same results.
    let constant = |value: f32| {
        let bits = u64::from(bf16::from_f32(value).to_bits());
        Source::Constant(T::TYPE, if T::TYPE == Type::Bf16 { bits } else { bits << 16 | bits })
    };
    let sources = match op {
        ScalarOp::Add => [b, constant(1.0), a],
        ScalarOp::Sub => [b, constant(-1.0), a],
        ScalarOp::Mul => [a, b, constant(-0.0)],
        other => unreachable!("half-precision types have no `{other}`"),
    };
    k.apply(&format!("fma.rn{ty}"), &sources)
}
