//! A statement with the signatures that it may have in `asm!`, and a plan for each.

use proc_macro2::TokenStream;
use ptx_render::{Binding, Helper, Place, Plan};
use ptx_table::{Allows, Decoration, Form, Leaf, Punctuation, Range, Role, Type};
use syn::Error;

use crate::statement::constant::Constant;
use crate::statement::fit::{self, Fit, Piece, Rigor};
use crate::statement::{Choice, Kind, Operand, Statement};

pub struct Instruction<'a> {
    pub statement: &'a Statement,
    pub form: &'static Form,
    /// At least one. They have the same pieces, and agree on which of those are constants.
    pub candidates: Vec<Candidate<'a>>,
}

pub struct Candidate<'a> {
    pub signature: usize,
    pub leaves: &'static [Leaf],
    pub pieces: Vec<Piece<'a>>,
    pub plan: Plan,
}

impl Operand {
    /// The Rust expression that gives its value, or its address's base, if the text does not.
    pub fn expression(&self) -> Option<&TokenStream> {
        match &self.kind {
            Kind::Rust(expression) if expression.constant.is_none() => Some(&expression.tokens),
            Kind::Address { base, .. } => Some(&base.tokens),
            Kind::Rust(_) | Kind::Sink | Kind::Special(_) => None,
            Kind::Vector(_) | Kind::Bracket(_) | Kind::Pair(_) => None,
        }
    }

    /// Whether it is written `const { ... }`.
    pub fn is_const_block(&self) -> bool {
        let Kind::Rust(expression) = &self.kind else { return false };
        matches!(syn::parse2(expression.tokens.clone()), Ok(syn::Expr::Const(_)))
    }
}

impl<'a> Instruction<'a> {
    pub fn new(statement: &'a Statement) -> syn::Result<Self> {
        let opcode = &statement.opcode;
        let Some(form) = opcode.form else {
            let chosen = opcode.choices.iter().find(|(it, _)| matches!(it, Choice::AtRunTime(..)));
            let message = "`asm!` is text, so no modifier can be chosen at run time; \
                           use a `match`, or pass the modifier to a macro of your own";
            return Err(Error::new(chosen.map_or(opcode.span, |(_, span)| *span), message));
        };
        let mut fits = fit::fits(form, statement, Rigor::Values)?;
        // Where one signature takes a register and another only a constant, a name is a register.
        let constants = |fit: &Fit| -> Vec<bool> {
            let leaves = &form.signatures()[fit.signature].leaves;
            fit.pieces.iter().map(|piece| is_constant(piece, leaves)).collect()
        };
        let fewest =
            fits.iter().map(constants).min_by_key(|all| all.iter().filter(|it| **it).count());
        fits.retain(|fit| Some(constants(fit)) == fewest);

        let mut candidates = Vec::new();
        let mut refusal = None;
        for fit in fits {
            match Candidate::new(form, statement, fit) {
                Ok(candidate) => candidates.push(candidate),
                Err(error) => _ = refusal.get_or_insert(error),
            }
        }
        match refusal.filter(|_| candidates.is_empty()) {
            Some(error) => Err(error),
            None => Ok(Self { statement, form, candidates }),
        }
    }

    /// The expressions that it writes.
    pub fn places(&self) -> impl Iterator<Item = &'a TokenStream> {
        let Candidate { leaves, pieces, .. } = &self.candidates[0];
        let written = pieces.iter().filter(|piece| leaves[piece.leaves.start].role != Role::Source);
        written.filter_map(|piece| piece.operand.expression())
    }
}

/// Whether the piece must be known when the kernel is compiled.
pub fn is_constant(piece: &Piece, leaves: &[Leaf]) -> bool {
    let allows = leaves[piece.leaves.start].allows;
    allows.contains(Allows::IMMEDIATE)
        && !piece.is_vector
        && (!allows.contains(Allows::REGISTER)
            || piece.operand.value().is_some()
            || (piece.operand.is_const_block() && !leaves[piece.leaves.start].ty.is_float()))
}

impl<'a> Candidate<'a> {
    fn new(form: &'static Form, statement: &Statement, fit: Fit<'a>) -> syn::Result<Self> {
        let Fit { signature, pieces } = fit;
        let leaves = &form.signatures()[signature].leaves[..];
        if !Helper::exists(form, signature) {
            let message = format!("`{form}` names a variable of PTX, which `asm!` cannot");
            return Err(Error::new(statement.opcode.span, message));
        }
        let mut places = Vec::new();
        for piece in &pieces {
            check(form, piece, &leaves[piece.leaves.clone()])?;
            places.extend(piece.leaves.clone().map(|at| {
                let usual = Place::usual(&leaves[at]).binding;
                let binding = match piece.operand.kind {
                    Kind::Sink => Binding::Sink,
                    Kind::Special(special) => Binding::Special(special),
                    _ if is_constant(piece, leaves) => Binding::Template,
                    _ => usual,
                };
                Place {
                    binding,
                    decoration: Decoration { offset: false, ..piece.operand.decoration },
                }
            }));
        }
        let guarded = statement.guard.is_some();
        let keeps = statement.preserve_dst;
        let helper = Helper::with_places(form, signature, places, guarded, keeps.is_some())
            .map_err(|error| Error::new(keeps.unwrap_or(statement.opcode.span), error))?;
        Ok(Self { signature, leaves, pieces, plan: helper.plan() })
    }

    /// The index of the piece that fills a leaf.
    pub fn piece_of(&self, leaf: usize) -> usize {
        self.pieces.partition_point(|piece| piece.leaves.end <= leaf)
    }
}

/// Refuses what the table takes, but that makes no sense or that `asm!` cannot pass.
fn check(form: &Form, piece: &Piece, leaves: &[Leaf]) -> syn::Result<()> {
    let leaf = &leaves[0];
    let refuse = |problem: String| {
        Err(piece
            .operand
            .extent
            .error(format_args!("operand `{}` of `{form}` {problem}", leaf.name)))
    };
    let is_bracket = leaf.punctuation.contains(Punctuation::OPENS_BRACKET);
    let is_pair = leaves[leaves.len() - 1].punctuation.contains(Punctuation::AFTER_BAR);
    if leaves.len() > 1 && (is_bracket || is_pair) {
        return refuse(
            "has several parts, which must be written out as PTX writes them".to_owned(),
        );
    }
    let integer = match &piece.operand.kind {
        Kind::Rust(expression) => expression.constant,
        Kind::Address { offset, .. } => {
            return match literal_offset(offset) {
                Some(sum) if i32::try_from(sum).is_err() => {
                    refuse(format!("has the offset {sum}, which does not fit in 32 bits"))
                }
                Some(_) | None => Ok(()),
            };
        }
        Kind::Sink | Kind::Special(_) | Kind::Vector(_) | Kind::Bracket(_) | Kind::Pair(_) => None,
    };
    let usual = Place::usual(leaf).binding;
    match integer {
        Some(Constant::Integer(value)) if !leaf.sensible.contains(value as i64) => {
            refuse(format!("must be {}, not {value}", leaf.sensible))
        }
        Some(Constant::Integer(value))
            if leaf.range == Range::Any && !width(leaf.ty).contains(&value) =>
        {
            refuse(format!("is a `.{}`, in which {value} does not fit", leaf.ty))
        }
        None if piece.operand.expression().is_some()
            && matches!(usual, Binding::Sink | Binding::Special(_)) =>
        {
            refuse(format!("must be {}", leaf.describe()))
        }
        Some(_) | None => Ok(()),
    }
}

/// The integers that fit `ty`, with a sign or without.
pub fn width(ty: Type) -> std::ops::RangeInclusive<i128> {
    let bits = ty.bits().min(64);
    -(1 << (bits - 1))..=(1 << bits) - 1
}

/// An address's offset, if it has only literals.
pub fn literal_offset(
    terms: &[(syn::BinOp, crate::statement::constant::Expression)],
) -> Option<i128> {
    let signed = terms.iter().map(|(sign, term)| match term.constant? {
        Constant::Integer(value) if matches!(sign, syn::BinOp::Sub(_)) => Some(-value),
        Constant::Integer(value) => Some(value),
        Constant::Single(_) | Constant::Double(_) => None,
    });
    signed.sum()
}
