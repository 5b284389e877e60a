//! What functions take and return.

use std::marker::PhantomData;

use ptx_stubs::{Data, StateSpace};
use ptx_table::Modifier;

use super::register::{Handle, Source};
use super::{Kernel, Ptr, Reg, TensorMapPtr};
use crate::ir::{Op, ScalarOp, Site, ValueType};

/// One register: a [`Reg`], a [`Ptr`] or a [`TensorMapPtr`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a `Reg`, a `Ptr` or a `TensorMapPtr`")]
pub trait Variable: Copy {
    #[doc(hidden)]
    const TYPE: ValueType;

    /// What it holds or points to, as an opcode names that.
    #[doc(hidden)]
    const ELEMENT: Option<Modifier>;

    #[doc(hidden)]
    fn from_handle(handle: Handle) -> Self;

    #[doc(hidden)]
    fn handle(self) -> Handle;

    #[doc(hidden)]
    fn as_source(self) -> Source {
        Source::Register(self.handle(), Self::TYPE)
    }
}

macro_rules! variables {
    ($([$($generics:tt)*] $name:ty = $ty:expr, $element:expr;)*) => {$(
        impl<$($generics)*> Variable for $name {
            const TYPE: ValueType = $ty;
            const ELEMENT: Option<Modifier> = $element;

            fn from_handle(handle: Handle) -> Self {
                Self(handle, PhantomData)
            }

            fn handle(self) -> Handle {
                self.0
            }
        }
    )*};
}

variables! {
    [T: Data] Reg<T> = ValueType::Scalar(T::TYPE), Some(T::MODIFIER);
    [T: Data, S: StateSpace] Ptr<T, S> = ValueType::Pointer(S::SPACE, T::TYPE), Some(T::MODIFIER);
    [] TensorMapPtr = ValueType::TensorMap, None;
}

/// Arguments or results: `()`, one [`Variable`], or tuples and arrays of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a register, a pointer, or a tuple or array of them",
    note = "`kernel.var(1)` puts a constant in a register"
)]
pub trait Variables: Sized {
    /// Makes each variable from the handle that `fresh` gives for its type.
    #[doc(hidden)]
    fn make(fresh: &mut dyn FnMut(ValueType) -> Handle) -> Self;

    #[doc(hidden)]
    fn collect(self, sources: &mut Vec<Source>);
}

impl<V: Variable> Variables for V {
    fn make(fresh: &mut dyn FnMut(ValueType) -> Handle) -> Self {
        V::from_handle(fresh(V::TYPE))
    }

    fn collect(self, sources: &mut Vec<Source>) {
        sources.push(self.as_source());
    }
}

impl<V: Variables, const N: usize> Variables for [V; N] {
    fn make(fresh: &mut dyn FnMut(ValueType) -> Handle) -> Self {
        std::array::from_fn(|_| V::make(fresh))
    }

    fn collect(self, sources: &mut Vec<Source>) {
        self.into_iter().for_each(|variable| variable.collect(sources));
    }
}

impl Variables for () {
    fn make(_: &mut dyn FnMut(ValueType) -> Handle) {}

    fn collect(self, _: &mut Vec<Source>) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_value:ident $($name:ident $value:ident)*) => {
        impl<$first: Variables, $($name: Variables),*> Variables for ($first, $($name,)*) {
            fn make(fresh: &mut dyn FnMut(ValueType) -> Handle) -> Self {
                ($first::make(fresh), $($name::make(fresh),)*)
            }

            fn collect(self, sources: &mut Vec<Source>) {
                let ($first_value, $($value,)*) = self;
                $first_value.collect(sources);
                $($value.collect(sources);)*
            }
        }

        tuples!($($name $value)*);
    };
}

tuples!(A a B b C c D d E e F f G g H h);

impl Kernel {
    /// New registers that start as `variables`.
    #[track_caller]
    pub(crate) fn copy_all<V: Variables>(&self, variables: V) -> V {
        let site = Site::caller();
        let mut sources = sources(variables).into_iter();
        V::make(&mut |ty| {
            let source = sources.next().expect("the two have one type");
            self.draft().compute(ScalarOp::Copy, ty, &[source], site)
        })
    }

    /// Overwrites `variables` in order, so `values` must hold none of them.
    #[track_caller]
    pub(crate) fn set_all<V: Variables>(&self, variables: V, values: V) {
        for (variable, value) in sources(variables).into_iter().zip(sources(values)) {
            self.draft().push(Op::Compute(ScalarOp::Copy), [variable, value], Site::caller());
        }
    }
}

pub(super) fn sources(variables: impl Variables) -> Vec<Source> {
    let mut sources = Vec::new();
    variables.collect(&mut sources);
    sources
}

pub(super) fn types<V: Variables>() -> Vec<ValueType> {
    let mut types = Vec::new();
    V::make(&mut |ty| {
        types.push(ty);
        Handle::from_bits(0)
    });
    types
}
