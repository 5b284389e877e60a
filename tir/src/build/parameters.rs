//! Structs as parameters.
//!
//! A struct is its fields: each becomes a parameter of its own. So the IR, the back ends and the
//! runtime's checks know nothing of structs, and the one layout of parameters serves them too.

use ptx_stubs::{B8, B16, B32, B64, B128, Bf16x2, F16x2, bf16, f16};

use super::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, Kernel, Reg, Ue8m0};

/// What is shown each field of a struct in a call.
#[cfg(any(feature = "sim", feature = "driver"))]
pub type Receiver<'a> = dyn FnMut(&mut dyn crate::runtime::Argument) + 'a;
/// With no runtime there are no calls, but a derived struct still compiles.
#[cfg(not(any(feature = "sim", feature = "driver")))]
pub type Receiver<'a> = dyn FnMut(&mut dyn std::any::Any) + 'a;

/// A struct that a function takes by value, or a field of one: a number, a reference to a buffer or
/// a tensor map, an array of these, or another such struct.
///
/// Deriving it for `Shape` also declares `ShapeRegisters`, which [`Kernel::params`] gives. It has the
/// same fields, as registers. A `Shape` is then an argument of a call.
///
/// ```
/// use tir::prelude::*;
///
/// #[derive(tir::Parameters)]
/// struct Shape {
///     rows: u32,
///     columns: u32,
/// }
///
/// Module::build("area", |k| {
///     let shape: ShapeRegisters = k.params::<Shape>("shape");
///     shape.rows.mul_wide(shape.columns)
/// })?;
/// # Ok::<(), tir::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be among a function's parameters",
    note = "a field is a number of a fixed width, a reference to a buffer or a tensor map, an array of these, or a struct with `#[derive(Parameters)]`"
)]
pub trait Parameters {
    /// What the function has in its place.
    type Registers: Copy;

    #[doc(hidden)]
    fn declare(kernel: &Kernel, name: &str) -> Self::Registers;

    #[doc(hidden)]
    fn each_field(&mut self, receiver: &mut Receiver<'_>);
}

/// A type for which [`Parameters`] was derived.
pub trait Struct: Parameters {}

impl Kernel {
    /// Adds a parameter for each field of `P`, with a name such as `name.field`.
    #[track_caller]
    pub fn params<P: Parameters>(&self, name: &str) -> P::Registers {
        self.attributed(|| P::declare(self, name))
    }
}

impl<P: Parameters, const N: usize> Parameters for [P; N] {
    type Registers = [P::Registers; N];

    fn declare(kernel: &Kernel, name: &str) -> Self::Registers {
        std::array::from_fn(|at| P::declare(kernel, &format!("{name}[{at}]")))
    }

    fn each_field(&mut self, receiver: &mut Receiver<'_>) {
        self.iter_mut().for_each(|element| element.each_field(receiver));
    }
}

/// Lets each type be a field that is one parameter, of the given variable's type.
macro_rules! fields {
    ($([$($generics:tt)*] $ty:ty => $variable:ty;)*) => {$(
        impl<$($generics)*> $crate::Parameters for $ty {
            type Registers = $variable;

            #[inline]
            fn declare(kernel: &$crate::Kernel, name: &str) -> $variable {
                kernel.param(name)
            }

            #[inline]
            fn each_field(&mut self, receiver: &mut $crate::derived::Receiver<'_>) {
                receiver(self);
            }
        }
    )*};
}

#[cfg(any(feature = "sim", feature = "driver"))]
pub(crate) use fields;

macro_rules! numbers {
    ($($ty:ty),*) => {
        fields!($([] $ty => Reg<$ty>;)*);
    };
}

numbers!(bool, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64);
numbers!(B8, B16, B32, B64, B128, F16x2, Bf16x2, E4m3, E5m2, Ue8m0, E4m3x2, E5m2x2, E2m1x2);
#[cfg(feature = "half")]
fields! {
    [] half::f16 => Reg<f16>;
    [] half::bf16 => Reg<bf16>;
}
