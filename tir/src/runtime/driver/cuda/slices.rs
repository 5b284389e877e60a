//! cudarc's slices as arguments and as buffers.
//!
//! cudarc orders the uses of a slice by events, but only among the streams of one `CudaContext`
//! value. Two such values can stand for the same context, as those of `Device::gpu(0)` and of the
//! user's `CudaContext::new(0)` do, and then neither knows of the other's streams. So work on a
//! slice of another value is ordered here: it comes after all that the slice's own stream has been
//! given, and before all that this stream is given later. cudarc frees a slice on that stream too.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut};
use cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice};

use super::{Gpu, identity};
use crate::Ptr;
use crate::build::parameters::fields;
use crate::runtime::argument::{Given, Memory};
use crate::runtime::buffer::Allocation;
use crate::runtime::driver::Driver;
use crate::runtime::{Argument, Array, ArrayMut, Buffer, BufferElement, Device, Result};

impl Gpu {
    /// Whether cudarc itself sees to the order between this stream and `other`.
    fn is_known_to(&self, other: &CudaStream) -> bool {
        Arc::ptr_eq(self.stream.context(), other.context())
    }

    /// Notes a use, here, of a slice that was made on `home`. `note` tells cudarc of a use on the
    /// stream that it is given, and returns the address. A call does this before and after it
    /// launches, which orders the launch in both directions.
    fn use_slice(&self, home: &CudaStream, note: impl FnOnce(&CudaStream) -> u64) -> u64 {
        if self.is_known_to(home) {
            return note(&self.stream);
        }
        let first = home.join(&self.stream);
        let address = note(home);
        // The next call of the driver reports an error here, as it does for cudarc's own waits.
        self.stream.context().record_err(first.and_then(|()| self.stream.join(home)));
        address
    }
}

impl Device {
    /// A buffer that is `slice`'s memory, and keeps it alive, as prepared calls and graphs need.
    ///
    /// cudarc does not learn of the launches that use the buffer. Use the slice on their stream, or
    /// [synchronize](Self::synchronize) first. If the slice is of another `CudaContext` than the
    /// device's, the launches are also ordered with the stream that it was made on.
    pub fn adopt<T: BufferElement>(&self, slice: Arc<CudaSlice<T>>) -> Result<Buffer<T>> {
        let driver = self.stream().0.clone();
        driver.facts().require_own(identity(slice.context()), "the slice")?;
        driver.synchronize_all_streams()?;
        let stranger = Gpu::of(&*driver).filter(|gpu| !gpu.is_known_to(slice.stream()));
        let home = stranger
            .map(|gpu| Arc::new(Gpu { stream: slice.stream().clone(), ..gpu.clone() }) as _);
        let address = slice.device_ptr(slice.stream()).0;
        let len = slice.len();
        Ok(Buffer::new(Allocation { driver, address, owner: Some(Box::new(slice)), home }, len))
    }
}

macro_rules! slices {
    ($($ty:ty => $address:ident;)*) => {$(
        impl<T: BufferElement> Array<T> for $ty {}

        fields!([T: BufferElement] $ty => Ptr<T>;);

        impl<T: BufferElement> Argument for $ty {
            fn give(&mut self, stream: &dyn Driver, given: &mut Vec<Given>) {
                let home = DeviceSlice::stream(&**self).clone();
                let device = identity(home.context());
                // A slice of another device is refused later, and needs no address.
                let gpu = Gpu::of(stream).filter(|gpu| gpu.facts.identity == device);
                let address = gpu.map_or(0, |gpu| gpu.use_slice(&home, |on| self.$address(on).0));
                let len = self.len();
                given.push(Given::Memory(Memory {
                    element: T::TYPE,
                    format: T::MODIFIER,
                    address,
                    len,
                    device,
                    allocation: None,
                }));
            }
        }
    )*};
}

slices! {
    &CudaSlice<T> => device_ptr;
    &CudaView<'_, T> => device_ptr;
    &mut CudaSlice<T> => device_ptr_mut;
    &mut CudaViewMut<'_, T> => device_ptr_mut;
}

impl<T: BufferElement> ArrayMut<T> for &mut CudaSlice<T> {}
impl<T: BufferElement> ArrayMut<T> for &mut CudaViewMut<'_, T> {}
