//! Wide products, saturation, and counts of bits.

use ptx_table::scalar::values_of;

use crate::build::Source;
use crate::ir::ScalarOp;
use crate::{CastFrom, Integer, Kernel, Reg, Value};

/// An integer of 16 or 32 bits, whose products fit in another.
#[diagnostic::on_unimplemented(
    message = "`mul_wide` takes integers of 16 or 32 bits, not `{Self}`",
    note = "`mul_hi` gives the upper half of a 64-bit product"
)]
pub trait Widening: Integer {
    /// The integer of twice the width, with the same sign.
    type Wide: Integer + CastFrom<Self>;
}

macro_rules! widening {
    ($($narrow:ty => $wide:ty),*) => {$(
        impl Widening for $narrow {
            type Wide = $wide;
        }
    )*};
}

widening!(u16 => u32, i16 => i32, u32 => u64, i32 => i64);

impl<T: Widening> Reg<T> {
    /// The whole product, which cannot wrap.
    #[track_caller]
    pub fn mul_wide(self, factor: impl Value<T>) -> Reg<T::Wide> {
        self.cast::<T::Wide>() * Kernel::current().var(factor).cast::<T::Wide>()
    }
}

impl<T: Integer> Reg<T> {
    /// The upper half of the whole product.
    #[track_caller]
    pub fn mul_hi(self, factor: impl Value<T>) -> Self {
        let opcode = format!("mul.hi{}", T::MODIFIER);
        Kernel::current().apply(&opcode, &[self.source(), factor.source()])
    }

    /// The difference, or the value of the type that is nearest to it.
    #[track_caller]
    pub fn saturating_sub(self, other: impl Value<T>) -> Self {
        if !T::TYPE.is_signed() {
            return self.max(other) - other;
        }
        let zero: Self = Kernel::current().compute(ScalarOp::Copy, [Source::Constant(T::TYPE, 0)]);
        let greatest = Source::Constant(T::TYPE, *values_of(T::TYPE).end() as u64);
        let greatest: Self = Kernel::current().compute(ScalarOp::Copy, [greatest]);
        let nearest = (self >> (Self::width() - 1)) ^ greatest;
        let difference = self - other;
        let wraps = ((self ^ other) & (self ^ difference)).lt(zero);
        wraps.select(nearest, difference)
    }

    /// How many bits are set.
    #[track_caller]
    pub fn count_ones(self) -> Reg<u32> {
        self.on_bits("popc")
    }

    /// How many zeros are above the highest bit that is set. For 0, that is the width.
    #[track_caller]
    pub fn leading_zeros(self) -> Reg<u32> {
        match Self::width() {
            16 => self.on_bits::<u32>("clz") - 16,
            _ => self.on_bits("clz"),
        }
    }

    /// How many zeros are below the lowest bit that is set. For 0, that is the width.
    #[track_caller]
    pub fn trailing_zeros(self) -> Reg<u32> {
        self.reverse_bits().leading_zeros()
    }

    /// The bits in the opposite order.
    #[track_caller]
    pub fn reverse_bits(self) -> Self {
        match Self::width() {
            16 => (self.on_bits::<u32>("brev") >> 16).cast::<u16>().bitcast(),
            _ => self.on_bits("brev"),
        }
    }

    fn width() -> u32 {
        T::TYPE.bits().into()
    }

    /// An instruction that has no 16-bit form, and so takes such a value with zeros above it.
    #[track_caller]
    fn on_bits<R: Integer>(self, name: &str) -> Reg<R> {
        let bits = match Self::width() {
            16 => self.bitcast::<u16>().cast::<u32>().source(),
            _ => self.source(),
        };
        Kernel::current().apply(&format!("{name}.b{}", Self::width().max(32)), &[bits])
    }
}
