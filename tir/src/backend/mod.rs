//! The two back ends. One lowers the device functions of a module to a PTX program, and the other
//! prints them as CUDA C++.

mod cuda;
mod names;
mod ptx;

pub(crate) use cuda::cuda;
#[cfg(feature = "export")]
pub(crate) use names::identifier;
pub(crate) use names::symbols;
pub(crate) use ptx::{Purpose, lower};

use std::fmt::Write;

use crate::ir::{Function, Module};

/// What both back ends are given.
#[derive(Clone, Copy)]
pub(crate) struct Unit<'a> {
    pub module: &'a Module,
    /// Each function's name in the output.
    pub symbols: &'a [String],
    pub line_info: bool,
}

impl<'a> Unit<'a> {
    fn device_functions(self) -> impl Iterator<Item = (&'a Function, &'a str)> {
        let named = self.module.functions.iter().zip(self.symbols.iter().map(String::as_str));
        named.filter(|(function, _)| function.is_device())
    }

    /// A size that the text will seldom outgrow.
    fn capacity(self, bytes_per_statement: usize) -> usize {
        let statements: usize =
            self.device_functions().map(|(function, _)| function.statements.len()).sum();
        1024 + statements * bytes_per_statement
    }
}

/// Appends each piece, which is text or an integer. It is several times as fast as `write!`.
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{
        $($crate::backend::Piece::put($piece, &mut $out);)+
    }};
}

use put;

trait Piece {
    fn put(self, out: &mut impl Write);
}

impl<T: AsRef<str> + ?Sized> Piece for &T {
    #[inline]
    fn put(self, out: &mut impl Write) {
        _ = out.write_str(self.as_ref());
    }
}

macro_rules! integer_pieces {
    ($($ty:ty),*) => {$(
        impl Piece for $ty {
            #[inline]
            fn put(self, out: &mut impl Write) {
                _ = out.write_str(itoa::Buffer::new().format(self));
            }
        }
    )*};
}

integer_pieces!(u16, u32, i32, u64, i64, usize);
