//! The library through its C interface, as a program would load it.

#![cfg(target_os = "linux")]
#![expect(unsafe_code, reason = "the driver is a C library")]
#![expect(unused_unsafe, reason = "one call of the driver is often the argument of another")]

#[macro_use]
mod harness;

mod code;
mod faults;
mod graphs;
mod images;
mod memory;
mod programs;
mod streams;
mod symbols;
