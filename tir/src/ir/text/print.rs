//! IR to text.

use std::fmt::{self, Display, Formatter, Write};

use ptx_render::write_statement;

use crate::ir::*;

impl Display for ValueType {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(ty) => write!(f, "{ty}"),
            Self::Pointer(space, element) => write!(f, "ptr<{space}, {element}>"),
            Self::TensorMap => f.write_str("tensor_map"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Register { register, offset: 0, .. } => write!(f, "%{}", register.0),
            Self::Register { register, offset, .. } => write!(f, "%{}{offset:+}", register.0),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Single(bits) => write!(f, "0f{bits:08X}"),
            Self::Double(bits) => write!(f, "0d{bits:016X}"),
            Self::Sink => f.write_str("_"),
            Self::Special(special) => write!(f, "{special}"),
        }
    }
}

/// Each attribute that is set, with a space before it.
impl Display for Attributes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            block,
            shared_bytes,
            cluster,
            max_threads,
            min_blocks,
            max_registers,
            programmatic,
        } = *self;
        for (name, extents) in [("block", block), ("cluster", cluster)] {
            extents.map_or(Ok(()), |extents| write!(f, " {name}({})", List(&extents)))?;
        }
        let numbers = [
            ("shared_bytes", shared_bytes),
            ("max_threads", max_threads),
            ("min_blocks", min_blocks),
            ("max_registers", max_registers),
        ];
        for (name, number) in numbers {
            number.map_or(Ok(()), |number| write!(f, " {name}({number})"))?;
        }
        f.write_str(if programmatic { " programmatic" } else { "" })
    }
}

struct List<'a, T>(&'a [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut items = self.0.iter().enumerate();
        items.try_for_each(|(at, item)| write!(f, "{}{item}", if at > 0 { ", " } else { "" }))
    }
}

struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            '\n' => f.write_str("\\n"),
            _ if c.is_control() => write!(f, "{}", c.escape_unicode()),
            _ => f.write_char(c),
        })?;
        f.write_char('"')
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "tir {}", super::version_of(self))?;
        self.tables().into_values().try_for_each(|array| table(f, array))?;
        for function in &self.functions {
            header(f, function)?;
            let mut depth = 1_usize;
            for statement in &function.statements {
                depth -= usize::from(matches!(statement.op, Op::End | Op::Else));
                write!(f, "{:1$}", "", 2 * depth)?;
                self.statement(f, function, statement)?;
                let opens = statement.op.opens_block() || statement.op == Op::Else;
                f.write_str(if opens { " {\n" } else { "\n" })?;
                depth += usize::from(opens);
            }
            f.write_str("}\n")?;
        }
        Ok(())
    }
}

fn header(f: &mut Formatter<'_>, function: &Function) -> fmt::Result {
    let linkage = if function.exposed { "exposed" } else { "private" };
    write!(f, "\n{linkage} {}({})", Quoted(&function.name), List(&function.parameters))?;
    if !function.results.is_empty() {
        write!(f, " -> ({})", List(&function.results))?;
    }
    match function.binding {
        Binding::Unbound => {}
        Binding::Host => f.write_str(" host")?,
        Binding::Device(target) => write!(f, " device({target})")?,
        Binding::DeviceWithHost(target) => write!(f, " device_with_host({target})")?,
    }
    f.write_str(if function.narrow_indexing { " narrow_indexing" } else { "" })?;
    function.kernel.map_or(Ok(()), |attributes| write!(f, " kernel{attributes}"))?;
    f.write_str(" {\n")?;
    let mut first = 0;
    for run in function.registers.chunk_by(PartialEq::eq) {
        match run.len() {
            1 => writeln!(f, "  reg %{first}: {}", run[0])?,
            length => writeln!(f, "  reg %{first} to %{}: {}", first + length - 1, run[0])?,
        }
        first += run.len();
    }
    for (index, array) in function.arrays.iter().enumerate() {
        match array.is_table() {
            true => writeln!(f, "  array {index} {}: table", Quoted(&array.name))?,
            false => writeln!(f, "  array {index} {array}")?,
        }
    }
    Ok(())
}

impl Display for Parameter {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, register, format } = self;
        write!(f, "%{} {}", register.0, Quoted(name))?;
        format.iter().try_for_each(|format| write!(f, " {}", format.text()))
    }
}

/// Its declaration, without a table's values.
impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, space, element, length, align, part, values: _ } = self;
        let length = length.map(|length| length.to_string()).unwrap_or_default();
        write!(f, "{}: {space} {element}[{length}] align({align})", Quoted(name))?;
        part.iter().try_for_each(|part| write!(f, " bytes({}, {})", part.start, part.end))
    }
}

fn table(f: &mut Formatter<'_>, array: &Array) -> fmt::Result {
    let values = array.values.iter().flat_map(|values| values.iter());
    let values: Vec<String> = values.map(|bits| format!("{bits:#x}")).collect();
    writeln!(f, "\ntable {array} = ({})", List(&values))
}

impl Module {
    fn statement(
        &self,
        f: &mut Formatter<'_>,
        function: &Function,
        statement: &Statement,
    ) -> fmt::Result {
        let (outputs, inputs) = function.operands(statement).split_at(statement.op.outputs());
        if let Some(Guard { register, negated }) = statement.guard {
            let guard = format_args!("{}%{}", if negated { "!" } else { "" }, register.0);
            if statement.op == Op::If {
                return write!(f, "if {guard}");
            }
            if let Op::Instruction { keep, .. } = statement.op {
                f.write_str(if keep { "[pred,keep] " } else { "[pred] " })?;
            }
            write!(f, "@{guard} ")?;
        }
        if !outputs.is_empty() {
            write!(f, "{} = ", List(outputs))?;
        }
        let name = |callee: FunctionId| Quoted(&self.functions[callee.index()].name);
        match statement.op {
            Op::Instruction { form, .. } => {
                let mut text = String::new();
                let element = |out: &mut String, at: usize| _ = write!(out, "{}", inputs[at]);
                write_statement(
                    &mut text,
                    form,
                    statement.op.leaves(),
                    |at| inputs[at].decoration(),
                    element,
                );
                return f.write_str(&text);
            }
            Op::Compute(op) => write!(f, "{op}")?,
            Op::AddressOf(array) => write!(f, "address_of({})", array.index())?,
            Op::Confine(text) => write!(f, "confine {}", Quoted(&function.texts[text.index()]))?,
            Op::TargetFrom(number) => write!(f, "target_from({number})")?,
            Op::If => f.write_str("if")?,
            Op::Else => f.write_str("} else")?,
            Op::Loop => f.write_str("loop")?,
            Op::For(Unroll::Auto) => f.write_str("for")?,
            Op::For(Unroll::Never) => f.write_str("for(never)")?,
            Op::For(Unroll::By(turns)) => write!(f, "for({turns})")?,
            Op::For(Unroll::Full) => f.write_str("for(full)")?,
            Op::DeviceEntry(id) => write!(f, "device_entry{}", function.attributes[id.index()])?,
            Op::ThreadExtent(axis) => write!(f, "thread_extent({axis})")?,
            Op::ThreadLoop(axis) => write!(f, "thread_loop({axis})")?,
            Op::VirtualThread => f.write_str("virtual_thread")?,
            Op::End => f.write_str("}")?,
            Op::Break => f.write_str("break")?,
            Op::Continue => f.write_str("continue")?,
            Op::Return => f.write_str("return")?,
            Op::Call { callee, .. } => write!(f, "call {}", name(callee))?,
            Op::Launch(kernel) => write!(f, "launch {}", name(kernel))?,
            Op::Debug(kind, text) => write!(f, "{kind} {}", Quoted(&function.texts[text.index()]))?,
            Op::AssumeDefined => f.write_str("assume_defined")?,
        }
        if inputs.is_empty() { Ok(()) } else { write!(f, " {}", List(inputs)) }
    }
}
