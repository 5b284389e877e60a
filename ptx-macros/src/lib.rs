//! Turns the table into typed builders, and PTX's own spelling into calls of them.
//!
//! Nothing here is a fact of the ISA. The generated code only *names* types; `ptx-typing`
//! says what they mean. These macros are for `ptx-stubs`, which re-exports what users need.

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

/// The body of `ptx!`. Its input starts with the path of `ptx-stubs`.
#[proc_macro]
pub fn statements(input: TokenStream) -> TokenStream {
    kernel::expand(input.into()).into()
}
