//! Tensors of the host on the simulator, which can only check memory that is its own.
//!
//! The copies behave as the originals would. Tensors that overlap share one allocation, and an
//! address keeps its misalignment. Only the bytes that a call changed are written back. So an input
//! may be in read-only memory, and other threads may use what lies between a strided tensor's rows.

#![expect(unsafe_code, reason = "the memory is the caller's")]

use std::ptr;

use super::Result;
use super::tensor::Tensor;
use crate::runtime::buffer::host_zeros;
use crate::runtime::{Buffer, Stream};

/// How much of an address the copy keeps. NumPy aligns an array to no more than this, so keeping
/// more would make a guard pass or fail by chance.
const KEPT_ALIGNMENT: u64 = 16;

/// Some of the host's memory, and its copy.
struct Region {
    address: u64,
    before: Vec<u8>,
    copy: Buffer<u8>,
}

pub(super) struct Staged(Vec<Region>);

impl Staged {
    /// Copies `tensors` to the simulator, and points them at their copies.
    ///
    /// # Safety
    ///
    /// Each tensor's bytes are in the host's memory, and stay there while the result is in use.
    /// Those that a kernel changes can be written.
    pub unsafe fn new(mut tensors: Vec<&mut Tensor>, stream: &Stream) -> Result<Self> {
        tensors.sort_by_key(|tensor| tensor.address);
        let mut regions = Vec::new();
        let mut rest = &mut tensors[..];
        while let Some(first) = rest.first() {
            let address = first.address;
            let mut end = address + first.bytes();
            let mut count = 1;
            while let Some(next) = rest.get(count).filter(|next| next.address < end) {
                end = end.max(next.address + next.bytes());
                count += 1;
            }
            let (overlapping, later) = rest.split_at_mut(count);
            rest = later;

            let mut before = host_zeros::<u8>((end - address) as usize)?;
            let source = ptr::with_exposed_provenance(address as usize);
            // SAFETY: each of these bytes is within one of the tensors, and `before` is as long.
            unsafe { ptr::copy_nonoverlapping(source, before.as_mut_ptr(), before.len()) };
            let padding = (address % KEPT_ALIGNMENT) as usize;
            let copy = Buffer::zeros(&stream.0, padding + before.len())?.slice(padding..)?;
            copy.write(&before)?;
            for tensor in overlapping {
                tensor.address = copy.address() + (tensor.address - address);
                tensor.allocation = Some(copy.allocation.clone());
            }
            regions.push(Region { address, before, copy });
        }
        Ok(Self(regions))
    }

    /// Writes back what kernels have changed. If they left an undefined value, it writes nothing.
    pub fn finish(self) -> Result<()> {
        let results: Result<Vec<_>, _> = self.0.iter().map(|region| region.copy.read()).collect();
        let changed = self.0.iter().zip(results?).filter(|(region, after)| region.before != *after);
        for (region, after) in changed {
            let start = ptr::with_exposed_provenance_mut::<u8>(region.address as usize);
            for (at, (&old, new)) in region.before.iter().zip(after).enumerate() {
                if old != new {
                    // SAFETY: the byte is within a tensor, and a kernel changed it.
                    unsafe { start.add(at).write(new) };
                }
            }
        }
        Ok(())
    }
}
