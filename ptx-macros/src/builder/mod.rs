//! One entry's builder: a struct with a type parameter for each slot.

mod methods;
mod operands;

use proc_macro2::{Ident, Span, TokenStream};
use ptx_table::{Entry, table};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, LitStr, Token};

use crate::term::{condition, diagnostic, escape, state};

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let items = |input: ParseStream| {
        let mut output = quote!(
            use crate::typing::*;
            use crate::vocabulary::{marker, want};
        );
        while !input.is_empty() {
            let docs = input.call(Attribute::parse_outer)?;
            let (function, _, name, _): (Ident, Token![=], LitStr, Token![;]) =
                (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
            let stale = || syn::Error::new(name.span(), "no such entry; run `cargo xtask stubs`");
            let index = table().index_of(&name.value()).ok_or_else(stale)?;
            output.extend(builder(index, &function, &docs));
        }
        Ok(output)
    };
    items.parse2(input)
}

fn type_name(entry: &Entry, span: Span) -> Ident {
    let words = entry.name.split(['.', '_', ':']).filter(|word| !word.is_empty());
    let name: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    format_ident!("{name}Builder", span = span)
}

fn builder(index: u16, function: &Ident, docs: &[Attribute]) -> TokenStream {
    let entry = table().entry(index);
    // Where rustc quotes a bound, it then shows this builder's line and not its whole family.
    let span = Span::call_site().located_at(function.span());
    let name = type_name(entry, span);
    let states: Vec<Ident> = (0..entry.slots.len()).map(state).collect();
    let this = quote_spanned!(span=> #name<#(#states),*>);
    let generics = quote!(<#(#states: Term),*>);
    let methods = methods::expand(entry, &name);
    let shapes = operands::shapes(entry);
    let writes = operands::writes(entry);

    let rules: Vec<Ident> = (0..entry.rules.len()).map(|at| format_ident!("Rule{at}")).collect();
    let broken = entry.rules.iter().map(|rule| condition(entry, &rule.forbidden));
    let label = format!("not a form of `{}`", entry.name);
    let messages = entry.rules.iter().map(|rule| diagnostic(&escape(&rule.message), &label));
    let usage = diagnostic(&escape(&operands::usage(entry)), "wrong number of operands");
    let private = format_ident!("{}_rules", function.to_string().trim_end_matches('_'));
    let summary = format!("The builder of `{}`, which [`{function}()`] starts.", entry.name);

    quote_spanned! {span=>
        #(#docs)*
        #[inline]
        pub const fn #function() -> #name { #name(Chain::new(#index), PhantomData) }

        #[doc = #summary]
        #[must_use = "nothing is emitted until `.emit(kernel, operands)` is called"]
        #[derive(Clone, Copy)]
        pub struct #name<#(#states = Empty),*>(Chain, PhantomData<(#(#states,)*)>);

        impl #generics #this {
            #methods

            /// Adds the instruction to a kernel, or to a kernel under a guard.
            #[inline]
            #[track_caller]
            pub fn emit<K: crate::Emitter, A: crate::Operands>(self, kernel: K, operands: A)
            where
                Self: Legal,
                A: OperandsOf<Self>,
                K::Mode: ModeOf<Self>,
            {
                kernel.emit(self.0.spelling(), &operands);
            }
        }

        // There are hundreds of these modules, and rustc is slow over a glob import in each.
        mod #private {
            #(
                #messages
                pub trait #rules {}
                #[diagnostic::do_not_recommend]
                impl<T: crate::typing::Unbroken> #rules for T {}
            )*
            #usage
            pub trait Usage<T> {}
        }

        #[doc(hidden)]
        impl #generics Legal for #this where #(#broken: #private::#rules),* {}

        #[doc(hidden)]
        impl<T> Counts<T> for #name where Self: #private::Usage<T> {}

        #[doc(hidden)]
        impl #generics Instruction for #this {
            type Name = #name;
            type Shapes = #shapes;
            type Writes = #writes;

            #[inline(always)]
            fn chain(&self) -> &Chain { &self.0 }
        }
    }
}
