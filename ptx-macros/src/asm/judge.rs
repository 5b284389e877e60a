//! Has rustc judge the types of an instruction's operands, with the wants that builders have.

use proc_macro2::{Ident, Literal, TokenStream};
use ptx_table::Leaf;
use quote::{format_ident, quote};

use super::instruction::Candidate;
use crate::root::Root;
use crate::statement::fit::Piece;
use crate::wants;

/// The code that judges, and for each candidate a constant expression that says whether it fits.
pub struct Judgement {
    pub code: TokenStream,
    pub conditions: Vec<TokenStream>,
}

/// Calls a method of `Operand` on a piece's variable. All such calls have one span, so that rustc
/// reports a type that is no operand once.
pub fn call(
    root: &Root,
    piece: &Piece,
    method: &str,
    receiver: TokenStream,
    argument: Option<TokenStream>,
) -> TokenStream {
    let number = Literal::usize_unsuffixed(piece.number);
    let receiver = piece.operand.extent.enclose(receiver);
    root.call(quote!(typing::Operand<#number>), method, &receiver, argument)
}

/// `variables` has the variable of each piece that has one.
pub fn expand(root: &Root, candidates: &[Candidate], variables: &[Option<Ident>]) -> Judgement {
    let path = root.at(proc_macro2::Span::call_site());
    let typing = quote!(#path::typing);
    let mut code = TokenStream::new();
    // The pieces on which the candidates differ are judged together, and the others one by one.
    let mut given = quote!(#typing::none());
    let mut shapes = vec![quote!(#typing::End); candidates.len()];
    let mut extents = Vec::new();
    for (at, variable) in variables.iter().enumerate().rev() {
        let Some(variable) = variable else { continue };
        let piece = &candidates[0].pieces[at];
        let own = call(root, piece, "given", quote!(&#variable), None);
        let wants = candidates.iter().map(|it| want(&typing, &it.pieces[at], it.leaves));
        let wants: Vec<TokenStream> = wants.collect();
        let first = &wants[0];
        if wants.iter().all(|want| want.to_string() == first.to_string()) {
            let verdict =
                piece.operand.extent.enclose(quote!(&#typing::verdict::<#first, _>(#own)));
            let report = root.call(quote!(typing::Report), "report", &verdict, None);
            code = quote!(#report; #code);
            continue;
        }
        given = quote!(#typing::both(#own, #given));
        for (shape, want) in shapes.iter_mut().zip(wants) {
            *shape = quote!(#typing::Cons<#typing::When<#typing::Yes, #want>, #shape>);
        }
        extents.resize(extents.len().max(piece.number + 1), None);
        extents[piece.number] = Some(piece.operand.extent);
    }
    if extents.is_empty() {
        return Judgement { code, conditions: Vec::new() };
    }
    let list = Ident::new("given", proc_macro2::Span::mixed_site());
    let all = shapes.iter().rfold(
        quote!(#typing::End),
        |rest, shape| quote!(#typing::Cons<#typing::When<#typing::Yes, #shape>, #rest>),
    );
    let (verdicts, reports) = root.reports(extents.into_iter());
    code.extend(quote! {
        let #list = #given;
        let #verdicts = #typing::verdicts::<#all, _>(#list);
        #reports
    });
    let conditions = shapes.iter().map(|shape| quote!(#typing::fits::<#shape, _>(#list)));
    Judgement { code, conditions: conditions.collect() }
}

fn want(typing: &TokenStream, piece: &Piece, leaves: &[Leaf]) -> TokenStream {
    let named = |index| {
        let name = format_ident!("{}", wants::name(index));
        quote!(#typing::Leaf<#typing::want::#name>)
    };
    let leaves = &leaves[piece.leaves.clone()];
    let first = named(wants::of_leaf(&leaves[0]));
    if !piece.is_vector {
        return quote!(#typing::WantScalar<#first>);
    }
    let rest = named(wants::of_leaf(&leaves[leaves.len() - 1]));
    let length = named(wants::of_vector(leaves.len()));
    quote!(#typing::WantVector<#first, #rest, #length>)
}
