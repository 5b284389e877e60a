//! tir's `ptx!`: each statement becomes a builder chain, which is emitted into a kernel.

use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use ptx_render::rust::{builder_name, method_name, slot_method_name, special_name};
use quote::{format_ident, quote, quote_spanned};
use syn::Error;

use crate::root::Root;
use crate::statement::{
    self, Choice, Extent, Host, Kind, Opcode, Operand, Refusal, Statement, at_comma,
};

const HOST: Host =
    Host { control_flow: "its `if_`, `while_`, `for_` and `return_`", takes_tie: false };

/// The longest vector whose elements may differ in type.
const MAX_MIXED: usize = 8;

/// The input is `$crate, kernel, statements`.
pub fn expand(input: TokenStream) -> TokenStream {
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let parts = at_comma(&tokens).and_then(|(root, rest)| Some((root, at_comma(rest)?)));
    let Some((root, (kernel @ [_, ..], body))) = parts else {
        let usage = "write `ptx!(kernel, add.s32 d, a, b)` or `ptx!(kernel, { statement; ... })`";
        return Error::new(Span::call_site(), usage).into_compile_error();
    };
    let root = Root::new(root);
    let variable = Ident::new("kernel", Span::mixed_site());
    let statements = statement::parse_all(body, &HOST);
    let statements = statements.into_iter().map(|statement| match statement {
        Ok(statement) => emit(&root, &variable, &statement),
        Err(Refusal { error, opcode }) => {
            // The partial chain keeps completion working in an editor.
            let chain = opcode.map(|opcode| chain(&root, &opcode)).into_iter();
            let error = error.into_compile_error();
            quote!(#(let _ = #chain;)* #error)
        }
    });
    quote!({ let #variable = &(#(#kernel)*); #(#statements)* })
}

fn emit(root: &Root, kernel: &Ident, statement: &Statement) -> TokenStream {
    let Statement { preserve_dst, guard, opcode, operands, .. } = statement;
    let mut emitter = match guard {
        Some(statement::Guard { span, condition }) => {
            quote_spanned!(*span=> #kernel.when(#condition))
        }
        None => quote!(#kernel.unguarded()),
    };
    emitter.extend(preserve_dst.map(|span| quote_spanned!(span=> .preserve_dst())));

    let list = operands.iter().enumerate().rfold(quote!(()), |rest, (at, operand)| {
        let number = Literal::usize_unsuffixed(at + 1);
        // A copy is borrowed, so that a later operand may change what this one came from.
        let value = expression(root, operand);
        let value = operand.extent.borrow(quote_spanned!(operand.extent.last=> (#value,).0));
        let written =
            root.call(quote!(typing::statement::AsOperand<#number, _>), "written", &value, None);
        quote!((#written, #rest))
    });
    let extents = operands.iter().map(|operand| operand.extent);
    let (verdicts, reports) =
        root.reports([Extent::at(opcode.span)].into_iter().chain(extents).map(Some));
    let chain = chain(root, opcode);
    let path = root.at(opcode.span);
    // A call that starts with `$crate` is the macro's to `#[track_caller]`, which would then give
    // every statement the line of `ptx!`. With the parentheses it starts at the opcode.
    let call =
        quote_spanned!(opcode.span=> (#path::typing::statement::emit)(#chain, #emitter, #list));
    quote!({ let #verdicts = #call; #reports })
}

fn chain(root: &Root, opcode: &Opcode) -> TokenStream {
    let path = root.at(opcode.span);
    let function = Ident::new(&builder_name(opcode.entry), opcode.span);
    let mut chain = quote_spanned!(opcode.span=> #path::instructions::#function());
    for (choice, span) in &opcode.choices {
        let (method, argument) = match choice {
            Choice::Fixed(modifier) => (method_name(*modifier), None),
            Choice::AtRunTime(slot, value) => (slot_method_name(slot), Some(value)),
        };
        let method = Ident::new(&method, *span);
        chain.extend(quote_spanned!(*span=> .#method(#argument)));
    }
    chain
}

/// The operand as a builder takes it.
fn expression(root: &Root, operand: &Operand) -> TokenStream {
    let span = operand.extent.first;
    let path = root.at(span);
    let each = |parts: &[Operand]| -> Vec<TokenStream> {
        parts.iter().map(|part| expression(root, part)).collect()
    };
    let mut value = match &operand.kind {
        Kind::Rust(expression) => expression.tokens.clone(),
        Kind::Sink => quote_spanned!(span=> #path::Sink),
        Kind::Special(special) => {
            let name = format_ident!("{}", special_name(*special), span = span);
            quote_spanned!(span=> #path::special::#name)
        }
        Kind::Address { base, offset } => {
            let terms = offset.iter().map(|(sign, term)| {
                let bytes =
                    root.call(quote!(typing::statement::AsOffset), "bytes", &term.tokens, None);
                quote!(#sign #bytes)
            });
            let offset = quote!(0_i128 #(#terms)*);
            root.call(quote!(typing::statement::AsBase<_>), "address", &base.tokens, Some(offset))
        }
        Kind::Vector(elements) => match each(elements) {
            long if long.len() > MAX_MIXED => quote_spanned!(span=> [#(#long),*]),
            short => quote_spanned!(span=> #path::vector((#(#short,)*))),
        },
        Kind::Bracket(parts) => {
            let parts = each(parts);
            quote_spanned!(span=> (#(#parts,)*))
        }
        Kind::Pair(parts) => {
            let parts = each(&parts[..]);
            quote_spanned!(span=> #path::pair(#(#parts),*))
        }
    };
    if let Some(selector) = operand.decoration.selector {
        let text = selector.to_string().replace('.', "");
        value = quote_spanned!(span=> #path::selected(#value, #text));
    }
    if operand.decoration.unified {
        value = quote_spanned!(span=> #path::unified(#value));
    }
    if operand.decoration.minus {
        value = quote_spanned!(span=> #path::minus(#value));
    }
    value
}
