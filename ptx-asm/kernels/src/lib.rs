//! Kernels in ordinary Rust, with `ptx!` for what Rust cannot say.

#![no_std]
#![feature(abi_ptx, asm_experimental_arch)]

mod gamma;
mod mma;
mod reduce;
#[cfg(target_feature = "sm_100a")]
mod tensor_memory;
#[cfg(target_feature = "sm_90")]
mod values;
#[cfg(target_feature = "sm_90a")]
mod wgmma;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {
        unsafe { ptx_asm::ptx!(trap) };
    }
}
