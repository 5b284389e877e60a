//! The helpers that a module uses, and calls of them.

use ptx_render::{Binding, CudaType, Helper, Place};
use ptx_table::{Argument, Decoration, Form, Value};
use rustc_hash::FxHashMap;

use super::{expression, put};
use crate::ir::{Function, Op, Operand, Statement};

/// A form's address, a signature, and whether there is a guard and `preserve_dst`.
type Key = (*const Form, u16, bool, bool);

#[derive(Default)]
pub(super) struct Helpers {
    /// In order of first use, each with its name.
    all: Vec<(Helper<'static>, String)>,
    /// The kinds of operands met with each key, and the index of the helper that takes them.
    by_key: FxHashMap<Key, Vec<(Vec<Kind>, usize)>>,
}

/// All that a helper's identity can depend on in one operand.
type Kind = (Value, Decoration);

#[inline]
fn kind(function: &Function, operand: Operand) -> Kind {
    let value = match operand {
        Operand::Register { register, .. } => function.type_of(register).value(),
        Operand::Integer(_) | Operand::Single(_) | Operand::Double(_) => Value::Integer(0),
        Operand::Sink => Value::Sink,
        Operand::Special(special) => Value::Special(special),
    };
    (value, Decoration { offset: false, ..operand.decoration() })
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

    /// The index of an instruction's helper, which is made if it is new.
    fn find(&mut self, function: &Function, statement: &Statement) -> Option<usize> {
        let Op::Instruction { form, signature, keep, .. } = statement.op else { return None };
        let kinds = function.operands(statement).iter().map(|&operand| kind(function, operand));
        let guarded = statement.guard.is_some();
        let met = self.by_key.entry((form, signature, guarded, keep)).or_default();
        if let Some(&(_, index)) =
            met.iter().find(|(known, _)| known.iter().copied().eq(kinds.clone()))
        {
            return Some(index);
        }
        let places =
            statement.op.leaves().iter().zip(kinds.clone()).map(|(leaf, (value, decoration))| {
                Place::of(leaf, &Argument { value, punctuation: leaf.punctuation, decoration })
            });
        let helper =
            Helper::with_places(form, signature.into(), places.collect(), guarded, keep).ok()?;
        let mut same_key = met.iter().map(|&(_, index)| index);
        let index = same_key.find(|&index| self.all[index].0 == helper).unwrap_or_else(|| {
            self.all.push((helper.clone(), helper.name()));
            self.all.len() - 1
        });
        met.push((kinds.collect(), index));
        Some(index)
    }

    /// Appends the call that stands for an instruction.
    pub fn call(&mut self, out: &mut String, function: &Function, statement: &Statement) {
        let index = self.find(function, statement).expect("an instruction in the IR has a helper");
        let (helper, name) = &self.all[index];
        let operands = function.operands(statement);
        let leaves = helper.leaves();
        out.push_str(name);

        let bound =
            || helper.places().iter().map(|place| place.binding).zip(operands.iter().copied());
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
