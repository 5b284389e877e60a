//! Refuses an instruction that the crate's target lacks.
//!
//! rustc sets a `target_feature` for the GPU that `-Ctarget-cpu` names, and for each older one that
//! it includes. So the target is the newest and most specific whose feature is set. A GPU that rustc
//! has no feature for sets none, and is left to ptxas.

use proc_macro2::TokenStream;
use ptx_table::{Availability, Target};
use quote::{quote, quote_spanned};

use super::instruction::Instruction;
use crate::statement::Kind;

pub fn check(instruction: &Instruction) -> TokenStream {
    let Instruction { statement, form, candidates } = instruction;
    let signatures = candidates.iter().map(|it| form.signatures()[it.signature].availability);
    let mut needs = vec![(format!("`{form}`"), *form.availability())];
    needs.extend(
        signatures.reduce(Availability::or).map(|it| (format!("`{form}` with these operands"), it)),
    );
    for piece in &candidates[0].pieces {
        if let Kind::Special(special) = piece.operand.kind {
            needs.push((format!("`{special}`"), special.availability()));
        }
    }

    let mut targets = Target::ALL.to_vec();
    targets.sort_by_key(|target| {
        (target.number(), target.is_specific(), target.name().ends_with('a'))
    });
    // From the oldest up, each wraps the test of the older ones in its own.
    let cascade = targets.into_iter().fold(TokenStream::new(), |older, target| {
        let name = target.name();
        let unmet = needs.iter().find(|(_, it)| it.version_on(target).is_none());
        let mut code = unmet.map_or_else(TokenStream::new, |(what, availability)| {
            let message = format!("{what} is not on {target}; it is on {}", availability.targets());
            let error = quote_spanned!(statement.opcode.span=> ::core::compile_error!(#message););
            quote!(#[cfg(target_feature = #name)] #error)
        });
        if !older.is_empty() {
            code.extend(quote!(#[cfg(not(target_feature = #name))] { #older }));
        }
        code
    });
    match cascade.is_empty() {
        true => cascade,
        false => quote!(#[allow(unexpected_cfgs)] const _: () = { #cascade };),
    }
}
