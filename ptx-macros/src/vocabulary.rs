//! The items that all instructions share.

use proc_macro2::TokenStream;
use ptx_render::rust::special_name;
use ptx_table::{Modifier, SpecialRegister};
use quote::{format_ident, quote};

use crate::term::{boolean, diagnostic, escape, path, tree};
use crate::wants::{self, CLASSES, Class, MAX_LENGTH, WANTS};

/// What builders share.
pub fn expand() -> TokenStream {
    let markers = Modifier::ALL.iter().map(|modifier| format_ident!("{}", format!("{modifier:?}")));
    let specials = specials();
    quote! {
        pub mod marker { #(pub enum #markers {})* }
        /// The special registers: `%tid.x` is [`TID_X`].
        pub mod special { use super::class; #specials }
    }
}

/// The classes of operands, and the sets of them that places want.
pub fn classes_and_wants() -> TokenStream {
    let classes = CLASSES.iter().enumerate().map(|(index, class)| {
        let name = format_ident!("{}", class.name());
        let path = path(index, CLASSES.len());
        quote!(pub type #name = Is<(), #path>;)
    });
    let lengths = (0..=MAX_LENGTH).map(|length| {
        let path = path(length, MAX_LENGTH + 1);
        quote!(impl Length for Count<#length> { type Class = Is<(), #path>; })
    });
    let wants = WANTS.iter().enumerate().map(|(index, want)| {
        let name = format_ident!("{}", wants::name(index));
        let module = format_ident!("w{index}");
        let members = tree(&want.members, &boolean);
        let message = format!("operand {{N}} must be {}, not `{{T}}`", escape(&want.description));
        let diagnostic = diagnostic(&message, want.label());
        quote! {
            pub enum #name {}
            impl Want for Leaf<#name> { type Members = #members; }
            mod #module {
                #diagnostic
                pub trait Takes<T, const N: usize> {}
            }
            impl<T, const N: usize> Accepted for Refused<Leaf<#name>, T, N>
            where #name: #module::Takes<T, N> {}
        }
    });
    quote! {
        pub mod class { use crate::*; #(#classes)* }
        pub mod want { use crate::*; #(#lengths)* #(#wants)* }
    }
}

fn specials() -> TokenStream {
    let constants = SpecialRegister::all().map(|register| {
        let name = format_ident!("{}", special_name(register));
        let class = format_ident!("{}", Class::of_special(register).name());
        let ty = match register.is_vector() {
            true => quote!(()),
            false => rust_type(register.ty()),
        };
        let special = format_ident!("{}", format!("{:?}", register.special));
        let part = register.part.map_or(quote!(None), |part| quote!(Some(#part)));
        let doc = format!("`{register}`, on {}.", register.availability());
        quote! {
            #[doc = #doc]
            pub const #name: crate::Special<#ty, class::#class> =
                crate::Special::new(ptx_table::SpecialRegister { special: ptx_table::Special::#special, part: #part });
        }
    });
    constants.collect()
}

/// The Rust type that a special register is read as.
pub fn rust_type(ty: ptx_table::Type) -> TokenStream {
    match ty.bits() {
        1 => quote!(bool),
        64 => quote!(u64),
        _ => quote!(u32),
    }
}
