//! `#[derive(Parameters)]`: a struct's twin in registers, and the two walks over its fields.
//!
//! The kernel declares the fields in the order in which the host gives them, and both walks are
//! generated from one list. So the two sides cannot disagree.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DataStruct, DeriveInput, Error, Field, Fields, Result, WherePredicate,
    parse_quote_spanned,
};

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let DeriveInput { vis, ident, mut generics, data, attrs: _ } = syn::parse2(input)?;
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = data else {
        return Err(Error::new(ident.span(), "`Parameters` needs a struct with named fields"));
    };
    generics.make_where_clause().predicates.extend(fields.named.iter().filter_map(bound));
    let registers = format_ident!("{ident}Registers");
    let summary = format!("The fields of a [`{ident}`], as a function has them.");
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let members = fields.named.iter().map(member);
    let declarations = fields.named.iter().map(declaration);
    let visits = fields.named.iter().map(visit);
    Ok(quote! {
        #[doc = #summary]
        #[allow(dead_code, private_bounds)]
        #vis struct #registers #generics #bounds { #(#members,)* }

        impl #parameters ::core::marker::Copy for #registers #arguments #bounds {}

        impl #parameters ::core::clone::Clone for #registers #arguments #bounds {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl #parameters ::tir::derived::Struct for #ident #arguments #bounds {}

        #[allow(unused_variables)]
        impl #parameters ::tir::Parameters for #ident #arguments #bounds {
            type Registers = #registers #arguments;

            fn declare(kernel: &::tir::Kernel, name: &str) -> Self::Registers {
                #registers { #(#declarations,)* }
            }

            fn each_field(&mut self, receiver: &mut ::tir::derived::Receiver<'_>) {
                #(#visits)*
            }
        }
    })
}

/// With this bound, a field of a wrong type is reported once, where the struct is used, and not in
/// every generated item. rustc cannot tell apart bounds that differ only in a lifetime.
fn bound(Field { ty, .. }: &Field) -> Option<WherePredicate> {
    let has_lifetime = quote!(#ty).to_string().contains('\'');
    // Without the `for`, a bound that is false would itself be an error in every item.
    (!has_lifetime).then(|| parse_quote_spanned!(ty.span()=> for<'any> #ty: ::tir::Parameters))
}

fn member(Field { attrs, vis, ident, ty, .. }: &Field) -> TokenStream {
    let docs = attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    quote_spanned!(ty.span()=> #(#docs)* #vis #ident: <#ty as ::tir::Parameters>::Registers)
}

fn declaration(Field { ident, ty, .. }: &Field) -> TokenStream {
    let field = ident.as_ref().map(|ident| ident.unraw().to_string());
    let arguments = quote!(kernel, &::std::format!("{}.{}", name, #field));
    quote_spanned!(ty.span()=> #ident: <#ty as ::tir::Parameters>::declare(#arguments))
}

fn visit(Field { ident, ty, .. }: &Field) -> TokenStream {
    let arguments = quote!(&mut self.#ident, receiver);
    quote_spanned!(ty.span()=> <#ty as ::tir::Parameters>::each_field(#arguments);)
}
