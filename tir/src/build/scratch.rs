//! Shared memory that the library's routines use for a moment.

use ptx_stubs::{Data, Shared};

use super::{Kernel, Ptr, Variable};
use crate::ir::{ArrayId, Op, Site};

impl Kernel {
    /// The function's one array for `purpose`, so that many uses cost no more than one.
    #[track_caller]
    pub(crate) fn scratch<T: Data>(&self, purpose: &str, length: usize) -> Ptr<T, Shared> {
        let name = format!("tir_{purpose}");
        let existing = self.draft().function.arrays.iter().position(|array| array.name == name);
        let Some(index) = existing else { return self.shared(&name, length) };
        let pointer: Ptr<T, Shared> = self.declare();
        let op = Op::AddressOf(ArrayId(index as u32));
        self.draft().push(op, [pointer.as_source()], Site::caller());
        pointer
    }
}
