//! One `asm!`, with the code that reads its operands before it and writes them after.

use proc_macro2::{Ident, Span, TokenStream};
use ptx_render::{Crossing, CudaType, Direction, Freedom, Part};
use ptx_table::{Allows, Leaf};
use quote::{format_ident, quote, quote_spanned};

use super::constant::{self, Spelt};
use super::instruction::{Candidate, Instruction};
use super::judge::{self, call};
use super::reads::{Reads, Variables};
use crate::root::Root;
use crate::statement::fit::Piece;

/// `members` is one instruction, or a carry chain.
pub fn expand(root: &Root, members: &[Instruction]) -> syn::Result<TokenStream> {
    let mut reads = Reads::new(root);
    let variables = members.iter().map(|member| reads.add(member));
    let variables = variables.collect::<syn::Result<Vec<Variables>>>()?;
    let Reads { mut code, written, .. } = reads;

    if let ([only], [own]) = (members, &variables[..]) {
        let judgement = judge::expand(root, &only.candidates, &own.pieces);
        code.extend(judgement.code);
        let last = judgement.conditions.len().saturating_sub(1);
        for (at, candidate) in only.candidates[..=last].iter().enumerate() {
            let mut block = Block::new(root);
            block.add(only, candidate, own)?;
            let condition = judgement.conditions.get(at).filter(|_| at < last);
            let block = block.finish(only.statement.opcode.span);
            code.extend(condition.map_or(block.clone(), |it| quote!(if #it #block else)));
        }
    } else {
        // Types cannot choose among the templates of a whole chain, so each has its first.
        let mut block = Block::new(root);
        for (member, own) in members.iter().zip(&variables) {
            code.extend(judge::expand(root, &member.candidates[..1], &own.pieces).code);
            block.add(member, &member.candidates[0], own)?;
        }
        code.extend(block.finish(members[0].statement.opcode.span));
    }
    let writes = written.iter().map(|(place, variable)| quote!(#place = #variable;));
    Ok(quote!({ #code #(#writes)* }))
}

/// A register that the `asm!` writes.
struct Output {
    variable: Ident,
    element: usize,
    part: Part,
    /// Its number among the operands.
    number: usize,
}

/// An `asm!` under construction.
struct Block<'a> {
    root: &'a Root,
    templates: Vec<String>,
    operands: Vec<TokenStream>,
    /// The values of its `const` operands.
    constants: Vec<TokenStream>,
    outputs: Vec<Output>,
    freedom: Freedom,
    before: TokenStream,
    after: TokenStream,
}

fn carrier(number: usize) -> Ident {
    Ident::new(&format!("carrier_{number}"), Span::mixed_site())
}

fn words(text: &str) -> TokenStream {
    text.parse().expect("the printer writes Rust")
}

/// A carrier is an integer: a register class has a width and no type.
fn carrier_type(part: Part) -> TokenStream {
    words(match part.carrier() {
        Some(CudaType::F32) => "u32",
        Some(CudaType::F64) | None => "u64",
        Some(integer) => integer.rust_name(),
    })
}

impl<'a> Block<'a> {
    fn new(root: &'a Root) -> Self {
        Self {
            root,
            templates: Vec::new(),
            operands: Vec::new(),
            constants: Vec::new(),
            outputs: Vec::new(),
            freedom: Freedom::Pure,
            before: TokenStream::new(),
            after: TokenStream::new(),
        }
    }

    fn add(
        &mut self,
        instruction: &Instruction,
        candidate: &Candidate,
        variables: &Variables,
    ) -> syn::Result<()> {
        let mut texts = Vec::new();
        for crossing in &candidate.plan.crossings {
            let Some(at) = crossing.leaf else {
                let guard = &variables.guard;
                texts.push(format!("{{{}}}", self.register(crossing, quote!(#guard))));
                continue;
            };
            let leaf = &candidate.leaves[at];
            let index = candidate.piece_of(at);
            let piece = &candidate.pieces[index];
            let spelt = match (crossing.part, &variables.pieces[index]) {
                (Part::Offset, _) => constant::offset(self.root, piece.operand),
                (_, None) => constant::operand(self.root, instruction.form, leaf, piece.operand),
                (_, Some(variable)) => {
                    let element = Element { piece, leaf, variable, index: at - piece.leaves.start };
                    let number = self.element(crossing, &element, variables.guard.as_ref())?;
                    Spelt::Text(format!("{{{number}}}"))
                }
            };
            texts.push(match spelt {
                Spelt::Text(text) => text,
                Spelt::Evaluated(value) => {
                    self.operands.push(quote!(const #value));
                    self.constants.push(value);
                    format!("{{{}}}", self.operands.len() - 1)
                }
            });
        }
        self.templates.push(candidate.plan.rust_template(|at| texts[at].clone()));
        self.freedom = self.freedom.max(candidate.plan.freedom);
        Ok(())
    }

    /// Adds an operand in a register, whose carrier starts as the low bits of `value`.
    fn register(&mut self, crossing: &Crossing, value: TokenStream) -> usize {
        let number = self.operands.len();
        let name = carrier(number);
        let ty = carrier_type(crossing.part);
        self.before.extend(quote! {
            #[allow(unused_mut, unused_variables, unused_assignments)]
            let mut #name = (#value) as #ty;
        });
        let constraint = words(&crossing.rust_constraint());
        self.operands.push(quote!(#constraint #name));
        number
    }

    /// Passes a part of an element, and gives its number among the operands.
    fn element(
        &mut self,
        crossing: &Crossing,
        element: &Element,
        guard: Option<&Ident>,
    ) -> syn::Result<usize> {
        let &Element { piece, leaf, variable, index } = element;
        let Crossing { part, direction, .. } = *crossing;
        let shift = if part == Part::Half(1) { 64_u32 } else { 0 };
        let old = call(self.root, piece, "get", quote!(&#variable), Some(quote!(#index)));
        let mut earlier = self
            .outputs
            .iter()
            .filter(|it| it.variable == *variable && it.element == index)
            .peekable();
        let is_alike = |other: Part| match (part, other) {
            (Part::Whole(_), Part::Whole(_)) => {
                carrier_type(part).to_string() == carrier_type(other).to_string()
            }
            _ => part == other,
        };
        let is_other_half = |it: &&Output| it.part == Part::Half(0) && part == Part::Half(1);
        let is_known = earlier.peek().is_some_and(|first| !is_other_half(first));
        let number = match earlier.find(|it| is_alike(it.part)).map(|it| it.number) {
            Some(number) => number,
            None if is_known => {
                let message = "a carry chain must read a place in the width in which it wrote it";
                return Err(piece.operand.extent.error(message));
            }
            None => {
                let value = if shift == 0 { old.clone() } else { quote!(#old >> #shift) };
                let number = self.register(crossing, value);
                let output = Output { variable: variable.clone(), element: index, part, number };
                self.outputs.extend((direction != Direction::In).then_some(output));
                number
            }
        };
        if direction == Direction::In {
            return Ok(number);
        }

        let name = carrier(number);
        let bits = match part {
            Part::Half(1) => quote!(#old | u128::from(#name) << #shift),
            // A place that is wider than the instruction's type gets the sign, as a register would.
            _ if leaf.ty.is_signed() => {
                let signed = format_ident!("i{}", leaf.ty.bits());
                quote!(#name as #signed as u128)
            }
            _ => quote!(u128::from(#name)),
        };
        let new = Ident::new("bits", Span::mixed_site());
        let set = call(self.root, piece, "set", quote!(&mut #variable), Some(quote!(#index, #new)));
        let write = quote!(let #new = #bits; #set;);
        // The carrier holds only the low bits of such a place, so it cannot preserve them all.
        let may_lose_bits = direction == Direction::InOut && leaf.allows.contains(Allows::WIDER);
        self.after.extend(match guard.filter(|_| may_lose_bits) {
            Some(guard) => {
                let width = call(self.root, piece, "width", quote!(&#variable), None);
                let own = u32::from(leaf.ty.bits());
                quote!(if #guard || #width == #own { #write })
            }
            None => write,
        });
        Ok(number)
    }

    fn finish(self, span: Span) -> TokenStream {
        let Self { root, templates, operands, constants, outputs, freedom, before, after } = self;
        let options = words(freedom.rust_options(!outputs.is_empty()));
        let path = root.at(span);
        let elsewhere = quote_spanned!(span=> #path::typing::not_on_a_gpu());
        let asm = quote_spanned!(span=> ::core::arch::asm!(#(#templates,)* #(#operands,)* options(#options)));
        // Off the GPU, constants are still evaluated, so that `cargo check` refuses the same there.
        quote!({
            #before
            #[cfg(target_arch = "nvptx64")]
            #asm;
            #[cfg(not(target_arch = "nvptx64"))]
            { #(let _ = const { #constants };)* #elsewhere; }
            #after
        })
    }
}

/// One register of an operand.
struct Element<'a> {
    piece: &'a Piece<'a>,
    leaf: &'a Leaf,
    variable: &'a Ident,
    /// Its index in the variable, if that is an array.
    index: usize,
}
