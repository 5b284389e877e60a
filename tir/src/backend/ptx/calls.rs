//! Parameters, calls and results, and the system calls behind `printf` and `assert`.

use std::fmt::Write;

use ptx_table::Type;

use super::{Unit, Writer, names, put};
use crate::ir::*;

/// A device function's results lie this far apart, in one parameter.
const RESULT_BYTES: usize = 16;

const VPRINTF: &str =
    ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);\n";
const ASSERTFAIL: &str = ".extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function, .param .b64 size);\n";

/// What precedes the functions: prototypes, strings, and dynamic shared memory.
pub(super) fn declarations(out: &mut String, unit: Unit) {
    let mut declared = Vec::new();
    for (function, symbol) in unit.device_functions() {
        if function.kernel.is_none() {
            header(out, function, symbol);
            out.push_str(";\n");
        }
        for (id, array) in function.used_arrays().filter(|(_, array)| array.length.is_none()) {
            _ = writeln!(
                out,
                ".extern .shared .align {} .b8 {}[];",
                array.align,
                names::array(function, symbol, id)
            );
        }
        for statement in if function.texts.is_empty() { &[] } else { &function.statements[..] } {
            let Op::Debug(kind, id) = statement.op else { continue };
            let prototype = if kind == Debug::Printf { VPRINTF } else { ASSERTFAIL };
            if !declared.contains(&prototype) {
                declared.push(prototype);
                out.push_str(prototype);
            }
            let texts = [
                &function.texts[id.index()],
                statement.site.parts(&unit.module.origin).0,
                &function.name,
            ];
            for (part, text) in
                texts.into_iter().enumerate().take(if kind == Debug::Printf { 1 } else { 3 })
            {
                put!(
                    *out,
                    ".global .align 1 .b8 ",
                    &string(symbol, id, part),
                    "[",
                    text.len() + 1,
                    "] = {"
                );
                text.bytes().for_each(|byte| put!(*out, u32::from(byte), ", "));
                out.push_str("0};\n");
            }
        }
    }
}

fn string(symbol: &str, id: TextId, part: usize) -> String {
    format!("${symbol}${}${part}", id.index())
}

/// The declaration of a parameter that holds a `ty`.
fn slot(ty: ValueType, in_kernel: bool, name: &str) -> String {
    // A device function's parameters are at least a word.
    match if in_kernel { ty.parameter_size() } else { size_of_type(ty.storage()).max(4) } {
        size @ 16.. => format!(".param .align {size} .b8 {name}[{size}]"),
        size => format!(".param .b{} {name}", 8 * size),
    }
}

fn results(count: usize, name: &str) -> String {
    format!(".param .align {RESULT_BYTES} .b8 {name}[{}]", count * RESULT_BYTES)
}

pub(super) fn header(out: &mut String, function: &Function, symbol: &str) {
    match (function.kernel, function.results.len()) {
        (Some(_), _) => out.push_str(".visible .entry "),
        (None, 0) => out.push_str(".func "),
        (None, count) => put!(*out, ".func (", &results(count, "results"), ") "),
    }
    put!(*out, symbol, "(");
    for (index, parameter) in function.parameters.iter().enumerate() {
        let slot = slot(
            function.type_of(parameter.register),
            function.kernel.is_some(),
            &names::parameter(function, index),
        );
        put!(*out, if index == 0 { "\n\t" } else { ",\n\t" }, &slot);
    }
    out.push(')');
    let Some(attributes) = function.kernel else { return };
    // As in CUDA C++, a limit on registers takes the place of the launch bounds.
    if let Some(registers) = attributes.max_registers {
        put!(*out, "\n.maxnreg ", registers);
    } else if let Some(threads) = attributes.launch_bound() {
        put!(*out, "\n.maxntid ", threads, ", 1, 1");
        attributes.min_blocks.inspect(|&blocks| put!(*out, "\n.minnctapersm ", blocks));
    }
    if let Some([x, y, z]) = attributes.cluster {
        put!(*out, "\n.explicitcluster\n.reqnctapercluster ", x, ", ", y, ", ", z);
    }
}

impl Writer<'_, '_> {
    fn storage(&self, operand: Operand) -> Type {
        self.function.common_type(&[operand]).unwrap_or(Type::B64)
    }

    /// `place` is a parameter's name, with any offset. A predicate is a byte there.
    fn load(&mut self, register: Operand, place: &str) {
        let (ty, name) = (self.storage(register), self.registers.text(register));
        _ = match ty {
            Type::Pred => writeln!(
                self.out,
                "\tld.param.u8 %word, [{place}];\n\tsetp.ne.u32 {name}, %word, 0;"
            ),
            _ => writeln!(self.out, "\tld.param.b{} {name}, [{place}];", ty.bits()),
        };
    }

    fn store(&mut self, place: &str, value: Operand, ty: Type) {
        let value = self.registers.text(value);
        _ = match ty {
            Type::Pred => writeln!(
                self.out,
                "\tselp.u32 %word, 1, 0, {value};\n\tst.param.b32 [{place}], %word;"
            ),
            _ => writeln!(self.out, "\tst.param.b{} [{place}], {value};", ty.bits()),
        };
    }

    pub(super) fn receive_parameters(&mut self) {
        for (index, &Parameter { register, .. }) in self.function.parameters.iter().enumerate() {
            let name = names::parameter(self.function, index);
            if self.function.kernel.is_some()
                && self.function.type_of(register) == ValueType::TensorMap
            {
                put!(
                    self.out,
                    "\tcvta.param.u64 ",
                    self.registers.name(register),
                    ", ",
                    &name,
                    ";\n"
                );
            } else {
                self.load(register.into(), &name);
            }
        }
    }

    pub(super) fn return_(&mut self, values: &[Operand]) {
        for (index, (&value, ty)) in values.iter().zip(&self.function.results).enumerate() {
            self.store(&format!("results+{}", index * RESULT_BYTES), value, ty.storage());
        }
        self.out.push_str("\tret;\n");
    }

    pub(super) fn call(
        &mut self,
        callee: FunctionId,
        (outputs, arguments): (&[Operand], &[Operand]),
    ) {
        self.out.push_str("\t{\n");
        let names: Vec<String> =
            (0..arguments.len()).map(|index| format!("argument{index}")).collect();
        for (&argument, name) in arguments.iter().zip(&names) {
            let ty = self.storage(argument);
            put!(self.out, "\t", &slot(ValueType::Scalar(ty), false, name), ";\n");
            self.store(name, argument, ty);
        }
        match outputs.len() {
            0 => self.out.push_str("\tcall "),
            count => put!(self.out, "\t", &results(count, "returned"), ";\n\tcall (returned), "),
        }
        put!(self.out, &self.unit.symbols[callee.index()], ", (", &names.join(", "), ");\n");
        for (index, &output) in outputs.iter().enumerate() {
            self.load(output, &format!("returned+{}", index * RESULT_BYTES));
        }
        self.out.push_str("\t}\n");
    }

    fn pass_address(&mut self, parameter: &str, space: &str, variable: &str) {
        _ = writeln!(
            self.out,
            "\t.param .b64 {parameter};\n\tcvta.{space}.u64 %wide, {variable};\n\tst.param.b64 [{parameter}], %wide;"
        );
    }

    pub(super) fn printf(&mut self, format: TextId, arguments: &[Operand]) {
        put!(self.out, "\t{\n\t.local .align 8 .b8 buffer[", 8 * arguments.len().max(1), "];\n");
        let mut end = 0_u32;
        for &argument in arguments {
            // C promotes each argument to an int or a double.
            let (ty, name) = (self.storage(argument), self.registers.text(argument));
            let (promotion, value, size) = match (ty, ty.bits()) {
                (Type::Pred, _) => (format!("\tselp.u32 %word, 1, 0, {name};\n"), "%word", 4),
                (Type::F32, _) => (format!("\tcvt.f64.f32 %wide, {name};\n"), "%wide", 8),
                (_, bits @ ..32) => (
                    format!(
                        "\tcvt.s32.{}{bits} %word, {name};\n",
                        if ty.is_signed() { 's' } else { 'u' }
                    ),
                    "%word",
                    4,
                ),
                (_, bits) => (String::new(), name.as_str(), u32::from(bits) / 8),
            };
            let offset = end.next_multiple_of(size);
            put!(
                self.out,
                &promotion,
                "\tst.local.b",
                8 * size,
                " [buffer+",
                offset,
                "], ",
                value,
                ";\n"
            );
            end = offset + size;
        }
        self.pass_address("format", "global", &string(self.symbol, format, 0));
        self.pass_address("values", "local", "buffer");
        self.out
            .push_str("\t.param .b32 status;\n\tcall (status), vprintf, (format, values);\n\t}\n");
    }

    pub(super) fn assert(&mut self, message: TextId, statement: &Statement) {
        let passed = self.label();
        self.branch(statement.guard, passed);
        self.out.push_str("\t{\n");
        for (part, parameter) in ["message", "file", "function"].into_iter().enumerate() {
            self.pass_address(parameter, "global", &string(self.symbol, message, part));
        }
        put!(
            self.out,
            "\t.param .b32 line;\n\tst.param.b32 [line], ",
            statement.site.parts("").1,
            ";\n"
        );
        self.out.push_str("\t.param .b64 size;\n\tst.param.b64 [size], 1;\n");
        self.out.push_str("\tcall __assertfail, (message, file, line, function, size);\n\t}\n");
        self.define(passed);
    }
}
