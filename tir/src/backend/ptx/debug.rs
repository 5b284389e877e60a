//! `printf` and `assert`, as calls of the driver's functions.

use ptx_program::{self as program, FunctionKind, Linkage, Term, Variable, VariableId};
use ptx_table::{Modifier, Space, Type};

use super::Lowering;
use super::calls::parameter;
use super::emit::Element;
use crate::ir::*;

/// A function of the driver, with the name and size of what it returns and takes.
struct SystemCall {
    name: &'static str,
    results: &'static [(&'static str, u32)],
    parameters: &'static [(&'static str, u32)],
}

const VPRINTF: SystemCall = SystemCall {
    name: "vprintf",
    results: &[("status", 4)],
    parameters: &[("format", 8), ("values", 8)],
};

const ASSERTFAIL: SystemCall = SystemCall {
    name: "__assertfail",
    results: &[],
    parameters: &[("message", 8), ("file", 8), ("line", 4), ("function", 8), ("size", 8)],
};

impl Lowering<'_, '_> {
    fn system_call(&mut self, call: &SystemCall) -> program::FunctionId {
        if let Some(&id) = self.shared.system_calls.get(call.name) {
            return id;
        }
        let declaration =
            program::Function::new(call.name.to_owned(), FunctionKind::Func, Linkage::Extern);
        let id = self.shared.add_function(declaration);
        self.shared.system_calls.insert(call.name, id);
        let mut declare = |&(name, bytes): &(&str, u32)| {
            let variable = Variable { owner: Some(id), ..parameter(name, bytes) };
            program::Parameter::Variable(self.shared.program.add_variable(variable))
        };
        let results = call.results.iter().map(&mut declare).collect();
        let parameters = call.parameters.iter().map(declare).collect();
        let declaration = &mut self.shared.program.functions[id.index()];
        declaration.results = results;
        declaration.parameters = parameters;
        id
    }

    fn pass_address(&mut self, space: Modifier, variable: VariableId) -> VariableId {
        let address = self.scratch(Type::B64);
        self.emit("cvta", &[space, Modifier::U64], [address, Term::Variable(variable).into()]);
        self.pass(address, Type::B64)
    }

    /// Each text is in the program once, however many statements have it.
    fn pass_text(&mut self, text: &str) -> VariableId {
        let texts = &mut self.shared.texts;
        let name = format!("$text{}", texts.len());
        let variable = *texts.entry(text.to_owned()).or_insert_with(|| {
            let bytes: Vec<u8> = text.bytes().chain([0]).collect();
            let variable = Variable::new(name, Space::Global, Type::B8, bytes.len() as u64, 1);
            self.shared.program.add_variable(Variable { initializer: Some(bytes), ..variable })
        });
        self.pass_address(Modifier::Global, variable)
    }

    /// C promotes each argument of `printf` to an int or a double. A predicate is stored as an int.
    fn promote(&mut self, argument: Operand) -> (Element, Type) {
        let (from, to) = match self.storage(argument) {
            Type::F32 => (Type::F32, Type::F64),
            Type::S8 => (Type::S8, Type::S32),
            Type::S16 => (Type::S16, Type::S32),
            ty if ty.bits() == 8 => (Type::U8, Type::S32),
            ty if ty.bits() == 16 => (Type::U16, Type::S32),
            ty => return (argument.into(), ty),
        };
        let promoted = self.scratch(super::bits_of(to));
        self.emit("cvt", &[to, from].map(Modifier::of_type), [promoted, argument.into()]);
        (promoted, to)
    }

    pub(super) fn printf(&mut self, format: TextId, arguments: &[Operand]) {
        let size = 8 * arguments.len().max(1) as u64;
        let buffer = Variable::new("buffer".to_owned(), Space::Local, Type::B8, size, 8);
        let buffer = self.add_own_variable(buffer);
        let mut end = 0_usize;
        for &argument in arguments {
            let (value, ty) = self.promote(argument);
            let size = size_of_type(ty).max(4) as usize;
            let offset = end.next_multiple_of(size);
            self.store(Modifier::Local, Element::address(buffer, offset), value, ty);
            end = offset + size;
        }
        let format = self.pass_text(&self.function.texts[format.index()]);
        let values = self.pass_address(Modifier::Local, buffer);
        let status = self.add_own_variable(parameter("status", 4));
        let callee = self.system_call(&VPRINTF);
        self.push_call(callee, Some(status), &[format, values]);
    }

    pub(super) fn assert(&mut self, message: TextId, statement: &Statement) {
        let passed = self.label();
        self.branch(statement.guard, passed);
        let (file, line, _) = statement.site.parts(&self.shared.unit.module.origin);
        let arguments = [
            self.pass_text(&self.function.texts[message.index()]),
            self.pass_text(file),
            self.pass(Element::integer(line.into()), Type::B32),
            self.pass_text(&self.function.name),
            self.pass(Element::integer(1), Type::B64),
        ];
        let callee = self.system_call(&ASSERTFAIL);
        self.push_call(callee, None, &arguments);
        self.define(passed);
    }
}
