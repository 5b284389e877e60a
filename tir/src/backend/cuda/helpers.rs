//! The helpers that a module uses, and calls of them.

use ptx_render::{Binding, CudaType, Helper, Place};
use ptx_table::{Argument, Form, Leaf, Type, Value};
use rustc_hash::FxHashMap;

use super::{expression, put};
use crate::ir::{Function, Op, Operand, Statement};

/// A form's address, a signature, and whether there is a guard and `preserve_dst`.
type Key = (*const Form, u16, bool, bool);

#[derive(Default)]
pub(super) struct Helpers {
    /// In order of first use, each with its name.
    all: Vec<(Helper<'static>, String)>,
    by_key: FxHashMap<Key, Vec<usize>>,
    places: Vec<Place>,
}

fn place(function: &Function, leaf: &Leaf, operand: Operand) -> Place {
    let value = match operand {
        Operand::Register { register, .. } => function.type_of(register).value(),
        Operand::Integer(value) => Value::Integer(value),
        Operand::Single(_) => Value::Float(Type::F32),
        Operand::Double(_) => Value::Float(Type::F64),
        Operand::Sink => Value::Sink,
        Operand::Special(special) => Value::Special(special),
    };
    Place::of(
        leaf,
        &Argument { value, punctuation: leaf.punctuation, decoration: operand.decoration() },
    )
}

impl Helpers {
    pub fn need_prelude(&self) -> bool {
        self.all.iter().any(|(helper, _)| helper.needs_prelude())
    }

    pub fn definitions(&self) -> String {
        let mut out = String::new();
        for (helper, _) in &self.all {
            out.push('\n');
            helper.write_definition(&mut out);
        }
        out
    }

    /// Appends the call that stands for an instruction.
    pub fn call(&mut self, out: &mut String, function: &Function, statement: &Statement) {
        let Op::Instruction { form, signature, keep } = statement.op else { return };
        let (leaves, operands, guarded) =
            (statement.op.leaves(), function.operands(statement), statement.guard.is_some());
        self.places.clear();
        self.places.extend(
            leaves.iter().zip(operands).map(|(leaf, &operand)| place(function, leaf, operand)),
        );
        let known = self.by_key.entry((form, signature, guarded, keep)).or_default();
        let index = known
            .iter()
            .copied()
            .find(|&index| self.all[index].0.places() == self.places)
            .unwrap_or_else(|| {
                let helper =
                    Helper::with_places(form, signature.into(), self.places.clone(), guarded, keep);
                let helper =
                    helper.expect("the predication was checked when the instruction was added");
                known.push(self.all.len());
                self.all.push((helper.clone(), helper.name()));
                self.all.len() - 1
            });
        out.push_str(&self.all[index].1);

        let bound = || self.places.iter().map(|place| place.binding).zip(operands.iter().copied());
        let constants = bound().filter(|(binding, _)| *binding == Binding::Template);
        let constants = constants.map(|(_, operand)| operand.bits().unwrap_or(0).cast_signed());
        let offsets = leaves.iter().zip(operands).filter(|(leaf, _)| leaf.takes_offset());
        let mut separator = "<";
        for constant in constants.chain(offsets.map(|(_, operand)| operand.offset().into())) {
            put!(*out, std::mem::replace(&mut separator, ", "), constant);
        }
        out.push_str(if separator == "<" { "(" } else { ">(" });

        separator = "";
        for (binding, operand) in bound() {
            let Binding::Parameter(wanted) = binding else { continue };
            out.push_str(std::mem::replace(&mut separator, ", "));
            match operand.register() {
                Some(register) if CudaType::of(function.type_of(register).storage()) == wanted => {
                    put!(*out, "r", register.0)
                }
                // The same bits under another C++ type, to read or to write.
                Some(register) => put!(*out, "(", wanted.name(), "&)r", register.0),
                None => expression::constant(out, wanted, operand.bits().unwrap_or(0)),
            }
        }
        if let Some(guard) = statement.guard {
            put!(*out, separator, if guard.negated { "!r" } else { "r" }, guard.register.0);
        }
        out.push_str(");");
    }
}
