//! A function's registers and statements.

use std::fmt::Write;
use std::ops::Range;

use ptx_render::write_statement;
use ptx_table::Type;

use super::{Printer, variable};
use crate::{Call, Callee, Constant, Function, Guard, Location, Operand, Operation, RegisterId};
use crate::{Statement, Term};

fn push_number(out: &mut String, number: impl itoa::Integer) {
    out.push_str(itoa::Buffer::new().format(number));
}

/// The name of a register is a prefix and a number.
pub(super) struct RegisterNames {
    /// One for each type, and last one for parameters, which are declared apart.
    prefixes: Vec<String>,
    /// How many registers have each prefix.
    counts: Vec<u32>,
    /// All the names, one after the other.
    text: String,
    /// Where each is in that text.
    names: Vec<Range<usize>>,
}

pub(super) fn register_names(function: &Function) -> RegisterNames {
    let prefix = |&ty: &Type| match ty {
        Type::Pred => "%p".to_owned(),
        Type::B8 => "%b".to_owned(),
        Type::B16 => "%h".to_owned(),
        Type::B32 => "%r".to_owned(),
        Type::B64 => "%rd".to_owned(),
        Type::B128 => "%q".to_owned(),
        typed => format!("%{typed}_"),
    };
    let prefixes: Vec<_> = Type::ALL.iter().map(prefix).chain(["%passed".to_owned()]).collect();
    let mut classes: Vec<_> = function.registers.iter().map(|it| it.ty as usize).collect();
    for id in function.parameters.iter().chain(&function.results).filter_map(|it| it.register()) {
        classes[id.index()] = Type::ALL.len();
    }
    let mut counts = vec![0; prefixes.len()];
    let mut text = String::new();
    let names = classes.into_iter().map(|class| {
        let start = text.len();
        text.push_str(&prefixes[class]);
        push_number(&mut text, counts[class]);
        counts[class] += 1;
        start..text.len()
    });
    let names = names.collect();
    RegisterNames { prefixes, counts, text, names }
}

impl RegisterNames {
    #[inline]
    pub fn write(&self, out: &mut String, id: RegisterId) {
        out.push_str(&self.text[self.names[id.index()].clone()]);
    }
}

impl Printer<'_> {
    pub(super) fn function(&self, out: &mut String, function: &Function) {
        out.reserve(48 * function.statements.len());
        let registers = register_names(function);
        out.push('\n');
        self.header(out, function, &registers);
        out.push_str("\n{\n");
        for ((ty, prefix), count) in
            Type::ALL.iter().zip(&registers.prefixes).zip(&registers.counts)
        {
            if *count > 0 {
                _ = writeln!(out, "\t.reg .{ty} {prefix}<{count}>;");
            }
        }
        for &id in &function.variables {
            out.push('\t');
            self.definition(out, id);
        }
        Statements { printer: self, function, registers }.write(out);
        out.push_str("}\n");
    }
}

struct Statements<'a> {
    printer: &'a Printer<'a>,
    function: &'a Function,
    registers: RegisterNames,
}

impl Statements<'_> {
    fn write(&self, out: &mut String) {
        let Function { statements, branch_targets, never_unrolled, operands, .. } = self.function;
        let mut is_target = vec![false; statements.len() + 1];
        for operand in operands {
            if let Term::Label(target) = operand.term {
                is_target[target as usize] = true;
            }
        }
        for (index, list) in branch_targets.iter().enumerate() {
            list.iter().for_each(|&target| is_target[target as usize] = true);
            let labels: Vec<_> = list.iter().map(|target| format!("$L{target}")).collect();
            _ = writeln!(out, "$T{index}: .branchtargets {};", labels.join(", "));
        }
        let mut last_location = None;
        for (at, is_target) in is_target.into_iter().enumerate() {
            if is_target {
                _ = writeln!(out, "$L{at}:");
            }
            if never_unrolled.binary_search(&(at as u32)).is_ok() {
                out.push_str("\t.pragma \"nounroll\";\n");
            }
            let Some(statement) = statements.get(at) else { break };
            if self.printer.line_info
                && let Some(location @ Location { file, line, column, .. }) = statement.location
                && last_location.replace(location) != Some(location)
            {
                _ = writeln!(out, "\t.loc {file} {line} {column}");
            }
            self.statement(out, at, statement);
        }
    }

    fn statement(&self, out: &mut String, at: usize, statement: &Statement) {
        let operands = self.function.operands(statement);
        if let Operation::Call(Call { callee: Callee::Indirect(_), results, .. }) =
            statement.operation
        {
            self.prototype(out, at, operands.split_at(results as usize));
        }
        out.push('\t');
        if let Some(Guard { register, negated }) = statement.guard {
            out.push_str(if negated { "@!" } else { "@" });
            self.registers.write(out, register);
            out.push(' ');
        }
        match statement.operation {
            Operation::Instruction { form, signature } => {
                let leaves = &form.signatures()[signature].leaves;
                let decoration = |at: usize| operands[at].decoration;
                write_statement(out, form, leaves, decoration, |out, at| {
                    self.operand(out, &operands[at])
                });
            }
            Operation::Call(call) => self.call(out, at, call, operands),
        }
        out.push('\n');
    }

    fn call(&self, out: &mut String, at: usize, call: Call, operands: &[Operand]) {
        let (results, arguments) = operands.split_at(call.results as usize);
        out.push_str(if call.uniform { "call.uni " } else { "call " });
        if !results.is_empty() {
            list(out, results, |out, operand| self.operand(out, operand));
            out.push_str(", ");
        }
        match call.callee {
            Callee::Direct(id) => out.push_str(&self.printer.module[id].name),
            Callee::Indirect(register) => self.registers.write(out, register),
        }
        out.push_str(", ");
        list(out, arguments, |out, operand| self.operand(out, operand));
        if let Callee::Indirect(_) = call.callee {
            _ = write!(out, ", $P{at}");
        }
        out.push(';');
    }

    /// The prototype of an indirect call, as its operands imply it.
    fn prototype(
        &self,
        out: &mut String,
        at: usize,
        (results, arguments): (&[Operand], &[Operand]),
    ) {
        let declare = |out: &mut String, operand: &Operand| {
            if let Some(id) = operand.term.variable() {
                out.push_str(".param ");
                return variable::type_and_name(out, &self.printer.module[id], "_");
            }
            let is_double = matches!(operand.term.constant(), Some(Constant::F64(_)));
            let of_constant = if is_double { Type::B64 } else { Type::B32 };
            let ty = operand.term.register().map_or(of_constant, |id| self.function[id].ty);
            _ = write!(out, ".reg .{ty} _");
        };
        _ = write!(out, "$P{at}: .callprototype ");
        if !results.is_empty() {
            list(out, results, declare);
        }
        out.push_str(" _ ");
        list(out, arguments, declare);
        out.push_str(";\n");
    }

    #[inline]
    fn operand(&self, out: &mut String, operand: &Operand) {
        let Printer { module, names, .. } = self.printer;
        match operand.term {
            Term::Register(id) => self.registers.write(out, id),
            Term::Constant(Constant::Integer(value)) => push_number(out, value),
            Term::Constant(Constant::F32(bits)) => _ = write!(out, "0f{bits:08X}"),
            Term::Constant(Constant::F64(bits)) => _ = write!(out, "0d{bits:016X}"),
            Term::Sink => out.push('_'),
            Term::Special(special) => _ = write!(out, "{special}"),
            Term::Variable(id) => out.push_str(&names[id.index()]),
            Term::Element { array, index } => {
                _ = write!(out, "{}[", names[array.index()]);
                self.registers.write(out, index);
                let element = i64::from(module[array].ty.bits().div_ceil(8));
                _ = write!(out, "+{}]", operand.offset / element);
                return;
            }
            Term::Function(id) => out.push_str(&module[id].name),
            Term::Label(target) => _ = write!(out, "$L{target}"),
            Term::BranchTargets(list) => _ = write!(out, "$T{list}"),
        }
        if operand.offset != 0 {
            out.push('+');
            push_number(out, operand.offset);
        }
    }
}

/// `(a, b)`.
fn list(out: &mut String, operands: &[Operand], element: impl Fn(&mut String, &Operand)) {
    out.push('(');
    for (at, operand) in operands.iter().enumerate() {
        out.push_str(if at == 0 { "" } else { ", " });
        element(out, operand);
    }
    out.push(')');
}
