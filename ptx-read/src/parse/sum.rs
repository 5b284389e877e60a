//! `name + constant` as a value, which the manual has only for addresses.
//!
//! ptxas takes it wherever a source register may stand alone, as in `st.u64 [a], %rd + 3`. The name
//! is that of an integer register, a special register or a variable. The sum has no type, so it fits
//! a place of any width. The name of a function is such a value too.

use ptx_table::{Allows, Argument, Form, Leaf, Punctuation, Role, Selectors, Type, Value};

use super::instruction::Workspace;

fn is_integer(value: Value) -> bool {
    let is_number = |ty: Type| (ty.is_integer() || ty.is_bits()) && ty.bits() <= 64;
    match value {
        Value::Register(ty) => is_number(ty),
        Value::Special(special) => !special.is_vector() && is_number(special.ty()),
        Value::Symbol(_) => true,
        Value::Pointer(_) | Value::Integer(_) | Value::Float(_) | Value::Sink | Value::Label => {
            false
        }
    }
}

/// The register that a sum may stand for at `leaf`.
fn register_for(leaf: &Leaf) -> Option<Type> {
    let is_plain_source = leaf.role == Role::Source
        && leaf.punctuation.is_empty()
        && leaf.selectors == Selectors::None;
    leaf.registers.iter().find(|ty| is_plain_source && ty.is_bits() && ty.bits() <= 64)
}

impl Workspace<'_> {
    /// Shows the table each sum as a register that fits its place in `form`.
    #[inline]
    pub fn type_sums(&mut self, form: &Form) {
        for &at in &self.sums {
            let marks = self.arguments.iter().map(|argument| argument.punctuation);
            let stands_alone = Punctuation::operands(marks).contains(&(at..at + 1));
            let Argument { value, punctuation, .. } = self.arguments[at];
            if !stands_alone || !punctuation.is_empty() || !is_integer(value) {
                continue;
            }
            let signatures = form.signatures().iter();
            let mut leaves = signatures
                .filter(|signature| signature.leaves.len() == self.arguments.len())
                .map(|signature| &signature.leaves[at]);
            // A place that is meant for a variable knows which state spaces it takes.
            if matches!(value, Value::Symbol(_))
                && leaves.clone().any(|leaf| leaf.allows.contains(Allows::SYMBOL))
            {
                continue;
            }
            if let Some(ty) = leaves.find_map(register_for) {
                self.arguments[at].value = Value::Register(ty);
                self.arguments[at].decoration.offset = false;
            }
        }
    }
}
