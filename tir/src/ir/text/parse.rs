//! Text to IR: the module, its functions and their declarations.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Fault, Parsed};
use super::parse_statement::statement;
use crate::ir::*;
use crate::{Error, Finding, FindingKind, Result};

impl Module {
    /// Reads IR text, as `Display` writes it. `origin` names the text in errors and line information.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let lines =
            lines.map(|(number, line)| Cursor::new(number, line)).filter(|line| !line.at_end());
        let mut parser = Parser {
            module: Module { functions: Vec::new(), origin: origin.to_owned() },
            names: FxHashMap::default(),
            tables: FxHashMap::default(),
            depth: 0,
            spare_registers: MAX_REGISTERS,
        };
        for (id, mut line) in (0..).zip(lines.clone().filter_map(after_linkage)) {
            parser.names.extend(line.string().ok().map(|name| (name, FunctionId(id))));
        }
        let mut findings = Vec::new();
        for (index, line) in lines.enumerate() {
            let in_body = parser.depth > 0;
            if let Err(Fault(kind, site, message)) = parser.line(line, index == 0) {
                findings.push(Finding::new(kind, site.locate(origin), message));
                // After bad syntax the nesting is unknown, and further errors would be noise.
                if kind == FindingKind::Syntax || !in_body {
                    return Error::unless(findings, parser.module);
                }
            }
        }
        if let Some(open) = parser.module.functions.last().filter(|_| parser.depth > 0) {
            findings.push(Finding::new(
                FindingKind::Syntax,
                open.site.locate(origin),
                "this function has no closing `}`",
            ));
        }
        if findings.is_empty() {
            findings = crate::check::structure(&parser.module);
        }
        Error::unless(findings, parser.module)
    }
}

fn after_linkage(mut line: Cursor) -> Option<Cursor> {
    (line.keyword("exposed") || line.keyword("private")).then_some(line)
}

struct Parser {
    module: Module,
    names: FxHashMap<String, FunctionId>,
    tables: FxHashMap<String, Array>,
    /// The blocks that are open, the function's own included.
    depth: usize,
    spare_registers: usize,
}

impl Parser {
    fn line(&mut self, mut line: Cursor, first: bool) -> Parsed<()> {
        let function = self.module.functions.last_mut().filter(|_| self.depth > 0);
        let Some(function) = function else {
            if first && line.keyword("tir") {
                return version(line);
            }
            if line.keyword("table") {
                return table(line, &mut self.tables);
            }
            self.module.functions.push(header(line)?);
            self.depth = 1;
            return Ok(());
        };
        if line.keyword("reg") {
            return registers(line, function, &mut self.spare_registers);
        }
        if line.keyword("array") {
            return array(line, function, &self.tables);
        }
        if self.depth == 1 && line.eat("}") {
            self.depth = 0;
            let undeclared =
                function.parameters.iter().find(|p| p.register.index() >= function.registers.len());
            return undeclared.map_or(line.end(), |parameter| {
                let message =
                    format!("the parameter `%{}` has no `reg` line", parameter.register.0);
                Err(Fault(FindingKind::Syntax, function.site, message))
            });
        }
        statement(line, function, &self.names)?;
        match function.statements.last().map(|statement| statement.op.nesting()) {
            Some(Nesting::Opens) => self.depth += 1,
            Some(Nesting::Closes) => self.depth -= 1,
            Some(Nesting::Divides | Nesting::Keeps) | None => {}
        }
        Ok(())
    }
}

fn version(mut line: Cursor) -> Parsed<()> {
    let start = line;
    match line.value::<u32>("a format version")? {
        1..=super::VERSION => line.end(),
        other => start.fault(format!(
            "this is IR format {other}, and this tir reads up to {}",
            super::VERSION
        )),
    }
}

fn header(mut line: Cursor) -> Parsed<Function> {
    let site = line.site();
    let exposed = line.keyword("exposed");
    if !exposed && !line.keyword("private") {
        return line.expected("`exposed` or `private`, to start a function");
    }
    let mut function = Function { exposed, ..Function::new(line.string()?, site) };
    function.parameters = line.list(parameter)?;
    if line.eat("->") {
        function.results = line.list(value_type)?;
    }
    if line.keyword("host") {
        function.binding = Binding::Host;
    } else if line.keyword("device") {
        function.binding = Binding::Device(line.argument("a target")?);
    } else if line.keyword("device_with_host") {
        function.binding = Binding::DeviceWithHost(line.argument("a target")?);
    }
    function.narrow_indexing = line.keyword("narrow_indexing");
    function.kernel = line.keyword("kernel").then(|| attributes(&mut line)).transpose()?;
    line.expect("{")?;
    line.end().map(|()| function)
}

/// `%0 "name"`, or `%0 "name" e4m3`.
fn parameter(line: &mut Cursor) -> Parsed<Parameter> {
    let register = register(line)?;
    let name = line.string()?;
    let format = FORMATS.into_iter().find(|format| line.keyword(format.text()));
    Ok(Parameter { name, register, format })
}

pub(super) fn register(line: &mut Cursor) -> Parsed<Register> {
    line.expect("%")?;
    line.value("a register's number").map(Register)
}

fn value_type(line: &mut Cursor) -> Parsed<ValueType> {
    if line.keyword("tensor_map") {
        return Ok(ValueType::TensorMap);
    }
    if !line.keyword("ptr") {
        return line.value("a type").map(ValueType::Scalar);
    }
    line.expect("<")?;
    let space = line.value("a state space")?;
    line.expect(",")?;
    let element = line.value("a type")?;
    line.expect(">").map(|()| ValueType::Pointer(space, element))
}

pub(super) fn attributes(line: &mut Cursor) -> Parsed<Attributes> {
    let extents = |line: &mut Cursor| {
        let start = *line;
        let extents = line.list(|line| line.value("an extent"))?;
        extents.try_into().or_else(|_| start.fault("expected three extents"))
    };
    let mut attributes = Attributes::default();
    while line.next_is(char::is_alphabetic) {
        let start = *line;
        match line.word() {
            "block" => attributes.block = Some(extents(line)?),
            "cluster" => attributes.cluster = Some(extents(line)?),
            "shared_bytes" => attributes.shared_bytes = Some(line.argument("a size")?),
            "max_threads" => attributes.max_threads = Some(line.argument("a count")?),
            "min_blocks" => attributes.min_blocks = Some(line.argument("a count")?),
            "max_registers" => attributes.max_registers = Some(line.argument("a count")?),
            "programmatic" => attributes.programmatic = true,
            _ => return start.expected("a launch attribute"),
        }
    }
    Ok(attributes)
}

/// `%3: f32` or `%3 to %9: f32`.
fn registers(mut line: Cursor, function: &mut Function, spare: &mut usize) -> Parsed<()> {
    let start = line;
    let first = register(&mut line)?;
    let last = if line.keyword("to") { register(&mut line)? } else { first };
    if first.index() != function.registers.len() || last < first {
        return start.fault(format!(
            "registers are declared in order, and `%{}` is next",
            function.registers.len()
        ));
    }
    let Some(left) = spare.checked_sub(last.index() - first.index() + 1) else {
        return start.fault(format!("a module has at most {MAX_REGISTERS} registers"));
    };
    *spare = left;
    line.expect(":")?;
    function.registers.resize(last.index() + 1, value_type(&mut line)?);
    line.end()
}

/// `0 "name": shared f32[64] align(16)`, or `0 "name": table`.
fn array(
    mut line: Cursor,
    function: &mut Function,
    tables: &FxHashMap<String, Array>,
) -> Parsed<()> {
    let start = line;
    if line.value::<usize>("an array's number")? != function.arrays.len() {
        return start
            .fault(format!("arrays are declared in order, and {} is next", function.arrays.len()));
    }
    let name = line.string()?;
    line.expect(":")?;
    let array = match (line.keyword("table"), tables.get(&name)) {
        (false, _) => declaration(&mut line, name)?,
        (true, Some(table)) => table.clone(),
        (true, None) => return start.fault(format!("no earlier `table` is named `{name}`")),
    };
    function.arrays.push(array);
    line.end()
}

/// `"name": const u8[2] align(16) = (0x1, 0xff)`.
fn table(mut line: Cursor, tables: &mut FxHashMap<String, Array>) -> Parsed<()> {
    let start = line;
    let name = line.string()?;
    line.expect(":")?;
    let array = declaration(&mut line, name.clone())?;
    line.expect("=")?;
    let values = Some(line.list(bits)?.into());
    match tables.insert(name, Array { values, ..array }) {
        Some(earlier) => start.fault(format!("there are two tables named `{}`", earlier.name)),
        None => line.end(),
    }
}

fn bits(line: &mut Cursor) -> Parsed<u64> {
    let start = *line;
    let word = line.word();
    let bits = word.strip_prefix("0x").map_or(word.parse(), |hex| u64::from_str_radix(hex, 16));
    bits.or_else(|_| start.expected("an element's bits"))
}

/// `shared f32[64] align(16)`.
fn declaration(line: &mut Cursor, name: String) -> Parsed<Array> {
    let space = line.value("a state space")?;
    let element = line.value("a type")?;
    line.expect("[")?;
    let length = line.next_is(|c| c != ']').then(|| line.value("a length")).transpose()?;
    line.expect("]")?;
    line.expect("align")?;
    let align = line.argument("an alignment")?;
    let part = line.keyword("bytes").then(|| byte_range(line)).transpose()?;
    Ok(Array { name, space, element, length, align, part, values: None })
}

/// `(start, end)`.
fn byte_range(line: &mut Cursor) -> Parsed<std::ops::Range<u32>> {
    let before = *line;
    match line.list(|line| line.value("a byte's number"))?[..] {
        [start, end] => Ok(start..end),
        _ => before.fault("expected a start and an end"),
    }
}
