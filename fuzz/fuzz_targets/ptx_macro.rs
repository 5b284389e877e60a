//! The statements of `ptx!`, as tir and as `ptx-asm` expand them.

#![no_main]
#![expect(dead_code, reason = "it needs only a part of the macros' modules")]

// A crate of procedural macros exports no function, so its modules are included.
#[path = "../../ptx-macros/src/asm/mod.rs"]
mod asm;
#[path = "../../ptx-macros/src/kernel.rs"]
mod kernel;
#[path = "../../ptx-macros/src/root.rs"]
mod root;
#[path = "../../ptx-macros/src/statement/mod.rs"]
mod statement;
#[path = "../../ptx-macros/src/term.rs"]
mod term;
#[path = "../../ptx-macros/src/vocabulary.rs"]
mod vocabulary;
#[path = "../../ptx-macros/src/wants.rs"]
mod wants;

#[path = "shared/mutator.rs"]
mod mutator;

use proc_macro2::TokenStream;
use quote::quote;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(statements) = text.parse::<TokenStream>() else { return };
    kernel::expand(quote!(tir, k, { #statements }));
    asm::expand(quote!(ptx_asm, { #statements }));
});
