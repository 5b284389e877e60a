//! Parameters, calls and results.

use ptx_program::{self as program, Callee, Operation, Term, Variable, VariableId};
use ptx_table::{Modifier, Space, Type};

use super::emit::Element;
use super::{Lowering, bits_of, names};
use crate::ir::*;

/// A device function's results lie this far apart, in one parameter.
const RESULT_BYTES: u32 = 16;

/// A variable in `.param` space, of a size that is a power of two.
pub(super) fn parameter(name: impl Into<String>, bytes: u32) -> Variable {
    let ty = [Type::B16, Type::B32, Type::B64].into_iter().find(|&ty| size_of_type(ty) == bytes);
    Variable::new(name.into(), Space::Param, ty.unwrap_or(Type::B8), bytes.into(), bytes)
}

/// A device function's parameters are at least a word.
fn passed_bytes(ty: Type) -> u32 {
    size_of_type(ty).max(4)
}

/// The one variable that holds `count` results, if there are any.
fn results(name: &str, count: usize) -> Option<Variable> {
    let size = count as u64 * u64::from(RESULT_BYTES);
    (count > 0).then(|| Variable { size, ..parameter(name, RESULT_BYTES) })
}

fn result(variable: VariableId, index: usize) -> Element {
    Element::address(variable, index * RESULT_BYTES as usize)
}

impl Lowering<'_, '_> {
    pub(super) fn storage(&self, operand: Operand) -> Type {
        self.function.common_type(&[operand]).unwrap_or(Type::B64)
    }

    /// Loads from `.param` space, where a predicate is a byte.
    fn load(&mut self, register: Operand, address: Element) {
        let ty = bits_of(self.storage(register));
        if ty != Type::Pred {
            let modifiers = [Modifier::Param, Modifier::of_type(ty)];
            return self.emit("ld", &modifiers, [register.into(), address]);
        }
        let word = self.scratch(Type::B32);
        self.emit("ld", &[Modifier::Param, Modifier::U8], [word, address]);
        self.compare(ScalarOp::Ne, Type::U32, [register.into(), word, Element::integer(0)]);
    }

    /// Stores to `space`, where a predicate becomes a word.
    pub(super) fn store(&mut self, space: Modifier, address: Element, value: Element, ty: Type) {
        if ty != Type::Pred {
            return self.emit("st", &[space, Modifier::of_type(bits_of(ty))], [address, value]);
        }
        let word = self.scratch(Type::B32);
        self.emit(
            "selp",
            &[Modifier::U32],
            [word, Element::integer(1), Element::integer(0), value],
        );
        self.store(space, address, word, Type::B32);
    }

    fn add_parameter(&mut self, variable: Variable) -> VariableId {
        self.shared.program.add_variable(Variable { owner: Some(self.id), ..variable })
    }

    pub(super) fn receive_parameters(&mut self) {
        let function = self.function;
        let is_kernel = function.kernel.is_some();
        if let Some(variable) = results("results", function.results.len()).filter(|_| !is_kernel) {
            let id = self.add_parameter(variable);
            self.lowered.results.push(program::Parameter::Variable(id));
        }
        for (index, &Parameter { register, .. }) in function.parameters.iter().enumerate() {
            let ty = function.type_of(register);
            let bytes = if is_kernel { ty.parameter_size() } else { passed_bytes(ty.storage()) };
            let id = self.add_parameter(parameter(names::parameter(function, index), bytes));
            self.lowered.parameters.push(program::Parameter::Variable(id));
            if is_kernel && ty == ValueType::TensorMap {
                let operands = [Term::Register(register), Term::Variable(id)].map(Element::from);
                self.emit("cvta", &[Modifier::Param, Modifier::U64], operands);
            } else {
                self.load(register.into(), Element::address(id, 0));
            }
        }
    }

    pub(super) fn return_(&mut self, values: &[Operand]) {
        if let Some(&program::Parameter::Variable(variable)) = self.lowered.results.first() {
            for (index, (&value, ty)) in values.iter().zip(&self.function.results).enumerate() {
                self.store(Modifier::Param, result(variable, index), value.into(), ty.storage());
            }
        }
        self.emit("ret", &[], []);
    }

    /// A new variable that holds `value`, to be the argument of a call.
    pub(super) fn pass(&mut self, value: Element, ty: Type) -> VariableId {
        let id = self.add_own_variable(parameter("argument", passed_bytes(ty)));
        self.store(Modifier::Param, Element::address(id, 0), value, ty);
        id
    }

    pub(super) fn push_call(
        &mut self,
        callee: program::FunctionId,
        result: Option<VariableId>,
        arguments: &[VariableId],
    ) {
        let results = result.is_some().into();
        let call = program::Call { callee: Callee::Direct(callee), results, uniform: false };
        let operands = result.iter().chain(arguments).map(|&id| Term::Variable(id).into());
        self.push(Operation::Call(call), None, operands);
    }

    pub(super) fn call(
        &mut self,
        callee: FunctionId,
        (outputs, arguments): (&[Operand], &[Operand]),
    ) {
        let Some(&Some(callee)) = self.shared.ids.get(callee.index()) else {
            return self.leave_out("call of a host function");
        };
        let arguments: Vec<_> =
            arguments.iter().map(|&it| self.pass(it.into(), self.storage(it))).collect();
        let returned = results("returned", outputs.len()).map(|it| self.add_own_variable(it));
        self.push_call(callee, returned, &arguments);
        if let Some(returned) = returned {
            for (index, &output) in outputs.iter().enumerate() {
                self.load(output, result(returned, index));
            }
        }
    }
}
