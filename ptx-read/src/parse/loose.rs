//! Operands that ptxas takes where the manual has only a register of the right type.
//!
//! - A special register may be an element of any vector that is read: `st.v2.u32 [a], {%laneid, 0}`.
//! - An address may be in a register of 8 or 16 bits, which is extended with zeros.

use ptx_table::{Argument, Form, Leaf, Punctuation, Role, Space, Type, Value};

use super::instruction::Workspace;

/// The register that `argument` may stand for at `leaf`.
fn register_for(argument: &Argument, is_in_braces: bool, leaf: &Leaf) -> Option<Type> {
    match argument.value {
        Value::Special(special) => {
            let is_read = leaf.role == Role::Source && !leaf.is_address;
            (is_in_braces && is_read && !special.is_vector()).then(|| special.ty())
        }
        Value::Register(ty) => {
            let is_narrow = (ty.is_integer() || ty.is_bits()) && ty.bits() < 32;
            let is_memory = leaf.takes_offset() && leaf.space != Some(Space::Tensor);
            (is_narrow && is_memory).then_some(Type::B64)
        }
        Value::Symbol(_)
        | Value::Pointer(_)
        | Value::Integer(_)
        | Value::Float(_)
        | Value::Sink
        | Value::Label => None,
    }
}

impl Workspace<'_> {
    /// The signature of `form` that fits when each such operand is taken for a register.
    #[cold]
    pub fn match_loosely(&self, form: &'static Form) -> Option<usize> {
        let signatures = form.signatures().iter();
        let mut alike = signatures.filter(|it| it.leaves.len() == self.arguments.len());
        alike.find_map(|signature| {
            let mut arguments = self.arguments.clone();
            let mut is_in_braces = false;
            for (argument, leaf) in arguments.iter_mut().zip(&signature.leaves) {
                is_in_braces |= argument.punctuation.contains(Punctuation::OPENS_BRACE);
                if let Some(ty) = register_for(argument, is_in_braces, leaf) {
                    argument.value = Value::Register(ty);
                }
                is_in_braces &= !argument.punctuation.contains(Punctuation::CLOSES_BRACE);
            }
            form.match_declared(&arguments).ok()
        })
    }
}
