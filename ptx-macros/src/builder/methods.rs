//! A builder's methods: one for each modifier, and one for each slot.

use proc_macro2::{Ident, TokenStream};
use ptx_render::rust::{method_name, slot_method_name};
use ptx_table::{Entry, Modifier, Slot, prose_list};
use quote::{ToTokens, format_ident, quote, quote_spanned};

use crate::term::{all, any, path, state};

pub fn expand(entry: &Entry, builder: &Ident) -> TokenStream {
    let mut modifiers: Vec<Modifier> =
        entry.slots.iter().flat_map(|slot| slot.values).copied().collect();
    modifiers.sort();
    modifiers.dedup();
    let by_modifier =
        modifiers.into_iter().map(|modifier| modifier_method(entry, builder, modifier));
    by_modifier.chain(entry.slots.iter().map(|slot| slot_method(entry, builder, slot))).collect()
}

fn states(entry: &Entry) -> Vec<TokenStream> {
    (0..entry.slots.len()).map(|index| state(index).into_token_stream()).collect()
}

fn vacant(slots: &[usize]) -> TokenStream {
    all(slots.iter().map(|&slot| state(slot)).map(|state| quote!(#state::IsNo)))
}

/// Puts the modifier where `Spelling::place` would, in the value and in the type alike.
fn modifier_method(entry: &Entry, builder: &Ident, modifier: Modifier) -> TokenStream {
    let variant = format_ident!("{}", format!("{modifier:?}"));
    let places: Vec<(Slot, Vec<usize>)> =
        entry.places(modifier).map(|(slot, empty)| (slot, empty.collect())).collect();
    let mut after = states(entry);
    for (at, (slot, empty)) in places.iter().enumerate() {
        let index = slot.values.iter().position(|&value| value == modifier).unwrap_or_default();
        let old = state(slot.index);
        let path = path(index, slot.values.len());
        let filled = quote!(Is<marker::#variant, R<#path>>);
        after[slot.index] = if places.len() == 1 {
            filled
        } else {
            let earlier = any(places[..at].iter().map(|(_, empty)| vacant(empty)));
            let free = vacant(empty);
            quote!(If<And<Not<#earlier>, #free>, #filled, #old>)
        };
    }
    let room = any(places.iter().map(|(_, empty)| vacant(empty)));
    let masks =
        places.iter().map(|(_, empty)| empty.iter().fold(0_u32, |mask, slot| mask | 1 << slot));
    let placed = match &places[..] {
        [(Slot { index, .. }, _)] => quote!(fill(#index, Modifier::#variant)),
        _ => quote!(place(&[#(#masks),*], Modifier::#variant)),
    };
    let method = Ident::new(&method_name(modifier), builder.span());
    let doc = format!("`{modifier}`");
    quote_spanned! {builder.span()=>
        #[doc = #doc]
        #[inline]
        pub fn #method(self) -> #builder<#(#after),*> where #room: Room {
            #builder(self.0.#placed, PhantomData)
        }
    }
}

fn slot_method(entry: &Entry, builder: &Ident, slot: &Slot) -> TokenStream {
    if slot.required && slot.values.len() == 1 {
        return TokenStream::new();
    }
    let mut after = states(entry);
    after[slot.index] = quote!(Unknown);
    let method = Ident::new(&slot_method_name(slot), builder.span());
    let index = slot.index;
    let room = vacant(&[slot.index]);
    let values = prose_list(slot.values.iter().map(|value| format!("`{value}`")), "or");
    let doc =
        format!("Chooses at run time: {values}. Its rules are checked when the kernel is built.");
    quote_spanned! {builder.span()=>
        #[doc = #doc]
        #[inline]
        pub fn #method(self, modifier: impl Into<Option<Modifier>>) -> #builder<#(#after),*> where #room: Room {
            #builder(self.0.choose(#index, modifier.into()), PhantomData)
        }
    }
}
