//! The Rust types that name what a register holds and where a pointer points.

use ptx_table::{Modifier, Space, Type};

use super::{bf16, f16};
use crate::typing::Term;
use crate::vocabulary::class;

/// What a register can hold.
#[diagnostic::on_unimplemented(message = "a register cannot hold `{Self}`")]
pub trait Data: Copy + 'static {
    /// The type as an opcode names it, such as `.f32`, for code that is generic over types.
    const MODIFIER: Modifier;

    #[doc(hidden)]
    const TYPE: Type;

    #[doc(hidden)]
    type Class: Term;

    /// The value's bits, or the low 64 of them.
    #[doc(hidden)]
    fn to_raw(self) -> u64;
}

macro_rules! data {
    ($($ty:ty => $name:ident, |$value:ident| $raw:expr;)*) => {$(
        impl Data for $ty {
            const MODIFIER: Modifier = Modifier::$name;
            const TYPE: Type = Type::$name;
            type Class = class::$name;

            #[inline]
            fn to_raw(self) -> u64 {
                let $value = self;
                $raw.into()
            }
        }
    )*};
}

macro_rules! bits {
    ($($(#[$doc:meta])* $name:ident($inner:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name(pub $inner);

        data!($name => $name, |value| value.0;);
    )*};
}

data! {
    bool => Pred, |value| value;
    u8 => U8, |value| value;
    i8 => S8, |value| value.cast_unsigned();
    u16 => U16, |value| value;
    i16 => S16, |value| value.cast_unsigned();
    u32 => U32, |value| value;
    i32 => S32, |value| value.cast_unsigned();
    u64 => U64, |value| value;
    i64 => S64, |value| value.cast_unsigned();
    f16 => F16, |value| value.to_bits();
    bf16 => Bf16, |value| value.to_bits();
    f32 => F32, |value| value.to_bits();
    f64 => F64, |value| value.to_bits();
}

#[cfg(feature = "half")]
data! {
    half::f16 => F16, |value| value.to_bits();
    half::bf16 => Bf16, |value| value.to_bits();
}

bits! {
    /// 8 untyped bits, which go wherever a value of that width does.
    B8(u8);
    /// 16 untyped bits, which go wherever a value of that width does.
    B16(u16);
    /// 32 untyped bits, which go wherever a value of that width does.
    B32(u32);
    /// 64 untyped bits, which go wherever a value of that width does.
    B64(u64);
    /// Two `f16`, the first in the low half.
    F16x2(u32);
    /// Two `bf16`, the first in the low half.
    Bf16x2(u32);
}

/// 128 untyped bits. PTX has no such constant, so one is made from a `u64`, as its low half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct B128(u64);

impl From<u64> for B128 {
    fn from(low: u64) -> Self {
        Self(low)
    }
}

data!(B128 => B128, |value| value.0;);

/// A state space, as a type.
pub trait StateSpace: Copy + 'static {
    /// The space.
    #[doc(hidden)]
    const SPACE: Space;

    /// The integer that holds an address in it.
    type Bits: Data;

    #[doc(hidden)]
    type PointerClass: Term;

    #[doc(hidden)]
    type AddressClass: Term;
}

macro_rules! spaces {
    ($($(#[$doc:meta])* $name:ident: $bits:ty, $pointer:ident, $address:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub enum $name {}

        impl StateSpace for $name {
            const SPACE: Space = Space::$name;
            type Bits = $bits;
            type PointerClass = class::$pointer;
            type AddressClass = class::$address;
        }

        const _: () = assert!(Space::$name.address_type().bits() == <$bits>::TYPE.bits());
    )*};
}

spaces! {
    /// The one address range onto which the other spaces are mapped.
    Generic: u64, GenericPointer, GenericAddress;
    /// Device memory.
    Global: u64, GlobalPointer, GlobalAddress;
    /// The executing block's shared memory.
    Shared: u32, SharedPointer, SharedAddress;
    /// The shared memory of any block in the cluster.
    SharedCluster: u32, SharedClusterPointer, SharedClusterAddress;
    /// A thread's private memory.
    Local: u64, LocalPointer, LocalAddress;
    /// Read-only constant memory.
    Const: u64, ConstPointer, ConstAddress;
    /// Kernel parameters.
    Param: u64, ParamPointer, ParamAddress;
    /// The tensor memory of `tcgen05`.
    Tensor: u32, TensorPointer, TensorAddress;
}
