//! Turns the table into typed builders, and PTX's own spelling into calls of them.
//!
//! Nothing here is a fact of the ISA. The generated code only *names* types; `ptx-typing`
//! says what they mean. These macros are for `ptx-stubs` and `ptx-asm`, which re-export what
//! users need.

#[cfg(feature = "asm")]
mod asm;
mod builder;
mod kernel;
mod parameters;
mod root;
mod statement;
mod term;
mod vocabulary;
mod wants;

use proc_macro::TokenStream;

/// Lets a struct be passed to a function by value. The trait `tir::Parameters` has an example.
#[proc_macro_derive(Parameters)]
pub fn parameters(input: TokenStream) -> TokenStream {
    parameters::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Expands `/// docs` `name = "entry.name";` items into one typed builder each.
#[proc_macro]
pub fn builders(input: TokenStream) -> TokenStream {
    builder::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Expands to what all builders share: modifier markers and special registers.
#[proc_macro]
pub fn vocabulary(_: TokenStream) -> TokenStream {
    vocabulary::expand().into()
}

/// Expands to the modules `class` and `want` of `ptx-typing`.
#[proc_macro]
pub fn wants(_: TokenStream) -> TokenStream {
    vocabulary::classes_and_wants().into()
}

/// The body of `ptx_asm::ptx!`. Its input starts with the path of `ptx-asm`.
#[cfg(feature = "asm")]
#[proc_macro]
pub fn asm_statements(input: TokenStream) -> TokenStream {
    asm::expand(input.into()).into()
}

/// Expands to a function of `ptx-asm` for each special register that every target has.
#[cfg(feature = "asm")]
#[proc_macro]
pub fn special_registers(_: TokenStream) -> TokenStream {
    asm::facts::special_registers().into()
}

/// Expands to the constants with which `ptx-asm` encodes matrix descriptors.
#[cfg(feature = "asm")]
#[proc_macro]
pub fn matrix_descriptor_facts(_: TokenStream) -> TokenStream {
    asm::facts::matrix_descriptor().into()
}

/// Expands to the tables with which `ptx-asm` encodes instruction descriptors.
#[cfg(feature = "asm")]
#[proc_macro]
pub fn instruction_descriptor_facts(_: TokenStream) -> TokenStream {
    asm::facts::instruction_descriptor().into()
}

/// The body of tir's `ptx!`. Its input starts with the path of `ptx-stubs`.
#[proc_macro]
pub fn statements(input: TokenStream) -> TokenStream {
    kernel::expand(input.into()).into()
}
