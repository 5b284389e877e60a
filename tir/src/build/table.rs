//! Arrays of the module that have initial values.

use ptx_stubs::{Const, Data, Global, StateSpace};

use super::memory::DEFAULT_ALIGN;
use super::{Kernel, Ptr, Variable};
use crate::ir::{Array, ArrayId, Op, Site};

impl Kernel {
    /// A table in constant memory, aligned to 16 bytes. It is fastest where all the threads of a
    /// warp read one element. A module's tables can have 64 KiB of it together.
    ///
    /// A table belongs to the module: every function that declares this name gets the same one, and
    /// must give the same values. Its address exists only on the device.
    #[track_caller]
    pub fn const_table<T: Data>(&self, name: &str, values: &[T]) -> Ptr<T, Const> {
        self.table(name, values)
    }

    /// As [`const_table`](Self::const_table), in global memory. Kernels may write it, and what they
    /// write stays for as long as the module is loaded.
    #[track_caller]
    pub fn global_table<T: Data>(&self, name: &str, values: &[T]) -> Ptr<T, Global> {
        self.table(name, values)
    }

    #[track_caller]
    fn table<T: Data, S: StateSpace>(&self, name: &str, values: &[T]) -> Ptr<T, S> {
        let table = Array {
            name: name.to_owned(),
            space: S::SPACE,
            element: T::TYPE,
            length: Some(values.len().try_into().unwrap_or(u32::MAX)),
            align: DEFAULT_ALIGN,
            part: None,
            values: Some(values.iter().map(|value| value.to_raw()).collect()),
        };
        let pointer: Ptr<T, S> = self.declare();
        let mut draft = self.draft();
        let arrays = &mut draft.function.arrays;
        let index = arrays.iter().position(|earlier| *earlier == table).unwrap_or_else(|| {
            arrays.push(table);
            arrays.len() - 1
        });
        draft.push(Op::AddressOf(ArrayId(index as u32)), [pointer.as_source()], Site::caller());
        pointer
    }
}
