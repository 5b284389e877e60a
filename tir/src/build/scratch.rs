//! Shared memory that the library's routines use for a moment.

use ptx_stubs::{Data, Shared};

use super::{Kernel, Ptr, Variable};
use crate::ir::{ArrayId, Op, Site};

impl Kernel {
    /// The function's one array for `purpose`, so that many uses cost no more than one.
    #[track_caller]
    pub(crate) fn scratch<T: Data>(&self, purpose: &str, length: usize) -> Ptr<T, Shared> {
        let existing = self
            .draft()
            .scratch_arrays
            .iter()
            .find_map(|(own, id)| (own == purpose).then_some(*id));
        let Some(id) = existing else {
            let id = ArrayId(self.draft().function.arrays.len() as u32);
            self.draft().scratch_arrays.push((purpose.to_owned(), id));
            return self.shared(&format!("tir_{purpose}"), length);
        };
        let pointer: Ptr<T, Shared> = self.declare();
        self.draft().push(Op::AddressOf(id), [pointer.as_source()], Site::caller());
        pointer
    }
}
