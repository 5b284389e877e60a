//! Arrays in shared memory.

use crate::{Ptr, Shared};

/// An array that [`shared!`](crate::shared!) declared. Each block has its own, and it starts
/// uninitialised.
#[derive(Debug)]
pub struct SharedArray<T>(#[doc(hidden)] pub fn() -> Ptr<T, Shared>);

impl<T> SharedArray<T> {
    /// The address of its first element.
    #[inline(always)]
    pub fn ptr(&self) -> Ptr<T, Shared> {
        self.0()
    }
}

/// Declares [`SharedArray`]s, among a module's items.
///
/// ```
/// ptx_asm::shared! {
///     static PARTIAL_SUMS: [f32; 32];
///     static TILE: [ptx_asm::Bf16; 64 * 64], align 1024;
///     // With no length, it is the launch's dynamic shared memory.
///     static POOL: [u8];
/// }
///
/// fn slot(warp: u32) -> ptx_asm::Ptr<f32, ptx_asm::Shared> {
///     PARTIAL_SUMS.ptr() + warp
/// }
/// ```
///
/// An array is aligned to 16 bytes, or to its element or its `align` if that is more. All arrays
/// with no length start at the same address.
#[macro_export]
macro_rules! shared {
    ($($(#[$meta:meta])* $visibility:vis static $name:ident: [$ty:ty $(; $length:expr)?] $(, align $align:expr)?;)*) => {$(
        $crate::shared!(@declare $name, $ty, [$($length)?], $crate::typing::alignment::<$ty>(&[$($align)?]));

        $(#[$meta])*
        $visibility const $name: $crate::SharedArray<$ty> = $crate::SharedArray({
            #[inline(always)]
            fn address() -> $crate::Ptr<$ty, $crate::Shared> {
                #[allow(unused_mut, unused_assignments)]
                let mut address = 0_u32;
                // SAFETY: It only takes an address.
                unsafe {
                    #[cfg(target_arch = "nvptx64")]
                    ::core::arch::asm!(
                        ::core::concat!("mov.u32 {}, ", ::core::stringify!($name), "_{};"),
                        out(reg32) address,
                        const $crate::shared!(@suffix),
                        options(pure, nomem),
                    );
                    #[cfg(not(target_arch = "nvptx64"))]
                    $crate::typing::not_on_a_gpu();
                }
                $crate::Ptr::from_addr(address)
            }
            address
        });
    )*};
    // PTX has no modules, so a number keeps two arrays of one name apart.
    (@suffix) => {
        $crate::typing::digest(::core::concat!(::core::module_path!(), " ", ::core::line!()))
    };
    (@declare $name:ident, $ty:ty, [$length:expr], $align:expr) => {
        const _: usize = $align;
        const _: () = ::core::assert!(::core::mem::size_of::<[$ty; $length]>() > 0, "a shared array cannot be empty");
        #[cfg(target_arch = "nvptx64")]
        ::core::arch::global_asm!(
            ::core::concat!(".shared .align {} .b8 ", ::core::stringify!($name), "_{}[{}];"),
            const $align,
            const $crate::shared!(@suffix),
            const ::core::mem::size_of::<[$ty; $length]>(),
        );
    };
    (@declare $name:ident, $ty:ty, [], $align:expr) => {
        const _: usize = $align;
        #[cfg(target_arch = "nvptx64")]
        ::core::arch::global_asm!(
            ::core::concat!(".extern .shared .align {} .b8 ", ::core::stringify!($name), "_{}[];"),
            const $align,
            const $crate::shared!(@suffix),
        );
    };
}
