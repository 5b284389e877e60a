//! Text to IR: one statement.

use ptx_stubs::Element;
use ptx_table::{Form, Punctuation, Selector, SpecialRegister, Type, Value};
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Fault, Parsed};
use super::parse::attributes;
use crate::FindingKind;
use crate::ir::*;

/// Appends the statement on `line` to `function`. Instructions, as in PTX, end with `;`.
pub(super) fn statement(
    mut line: Cursor,
    function: &mut Function,
    names: &FxHashMap<String, FunctionId>,
) -> Parsed<()> {
    let site = line.site();
    let marker = line.eat("[").then(|| marker(&mut line)).transpose()?;
    let mut guard = line.eat("@").then(|| self::guard(&mut line, function)).transpose()?;
    let mut operands = Vec::new();
    if line.next_is(|c| c == '%') {
        plain_operands(&mut line, function, &mut operands)?;
        line.expect("=")?;
    }
    let start = line;
    let outputs = operands.len();
    let callee = |line: &mut Cursor| {
        let start = *line;
        let name = line.string()?;
        names
            .get(&name)
            .copied()
            .map_or_else(|| start.fault(format!("there is no function `{name}`")), Ok)
    };
    let op = match line.word_with(".:") {
        "" if line.eat("}") => {
            if line.keyword("else") {
                Op::Else
            } else {
                Op::End
            }
        }
        "" => return line.expected("a statement"),
        "if" => {
            guard = Some(self::guard(&mut line, function)?);
            Op::If
        }
        "loop" => Op::Loop,
        "for" => Op::For(unroll(&mut line)?),
        "device_entry" => Op::DeviceEntry(function.add_attributes(attributes(&mut line)?)),
        "thread_extent" => Op::ThreadExtent(line.argument("an axis")?),
        "thread_loop" => Op::ThreadLoop(line.argument("an axis")?),
        "virtual_thread" => Op::VirtualThread,
        "break" => Op::Break,
        "continue" => Op::Continue,
        "return" => Op::Return,
        "assume_defined" => Op::AssumeDefined,
        "address_of" => Op::AddressOf(ArrayId(line.argument("an array's number")?)),
        "confine" => Op::Confine(function.add_text(line.string()?)),
        "target_from" => Op::TargetFrom(line.argument("a target's number")?),
        "call" => Op::Call { callee: callee(&mut line)?, results: outputs as u16 },
        "launch" => Op::Launch(callee(&mut line)?),
        word if outputs > 0 => {
            Op::Compute(word.parse().or_else(|_| start.expected("an operation"))?)
        }
        word => match word.parse() {
            Ok(kind) => Op::Debug(kind, function.add_text(line.string()?)),
            Err(_) if marker.is_some() != guard.is_some() => {
                return start.fault(
                    "a guarded instruction, and no other, starts with `[pred]` or `[pred,keep]`",
                );
            }
            Err(_) => {
                let elements = &instruction_operands(line, function)?;
                let form = Form::parse(word).map_err(|error| {
                    Fault(FindingKind::Spelling, start.site(), error.to_string())
                })?;
                let request =
                    &Request { form, elements, owner: 0, guard, keep: marker == Some(true), site };
                return function
                    .push_instruction(request)
                    .map_err(|(kind, message)| Fault(kind, site, message));
            }
        },
    };
    if marker.is_some() || outputs != op.outputs() {
        return start.fault(
            "this statement has a marker or a destination that it cannot have, or lacks one",
        );
    }
    if !line.at_end() && !line.next_is(|c| c == '{') {
        plain_operands(&mut line, function, &mut operands)?;
    }
    if op.opens_block() || op == Op::Else {
        line.expect("{")?;
    }
    function.push(op, guard, &operands, site);
    line.end()
}

/// The rest of `[pred]` or `[pred,keep]`: whether it says `keep`.
fn marker(line: &mut Cursor) -> Parsed<bool> {
    line.expect("pred")?;
    let keep = line.eat(",");
    if keep {
        line.expect("keep")?;
    }
    line.expect("]").map(|()| keep)
}

fn unroll(line: &mut Cursor) -> Parsed<Unroll> {
    if !line.eat("(") {
        return Ok(Unroll::Auto);
    }
    let unroll = match () {
        () if line.keyword("never") => Unroll::Never,
        () if line.keyword("full") => Unroll::Full,
        () => Unroll::By(line.value("`never`, `full` or a count")?),
    };
    line.expect(")").map(|()| unroll)
}

fn declared_register(line: &mut Cursor, function: &Function) -> Parsed<Register> {
    let start = *line;
    let register = super::parse::register(line)?;
    match register.index() < function.registers.len() {
        true => Ok(register),
        false => start.fault(format!("`%{}` is not declared", register.0)),
    }
}

fn guard(line: &mut Cursor, function: &Function) -> Parsed<Guard> {
    Ok(Guard { negated: line.eat("!"), register: declared_register(line, function)? })
}

fn integer(line: &mut Cursor, negative: bool) -> Parsed<i64> {
    let start = *line;
    let word = line.word();
    let magnitude = word
        .strip_prefix("0x")
        .map_or_else(|| word.parse(), |digits| u64::from_str_radix(digits, 16));
    match magnitude.map(u64::cast_signed) {
        Ok(value) if !negative => Ok(value),
        Ok(value) if value >= 0 || value == i64::MIN => Ok(value.wrapping_neg()),
        _ => start.expected("an operand"),
    }
}

/// A register, a constant, `_` or a special register, with no decoration.
fn operand(line: &mut Cursor, function: &Function) -> Parsed<Operand> {
    let start = *line;
    let mut ahead = *line;
    if ahead.eat("%") {
        if ahead.next_is(|c| c.is_ascii_digit()) {
            return declared_register(line, function).map(Operand::from);
        }
        let special = SpecialRegister::from_text(line.word_with("%."));
        return special
            .map_or_else(|| start.expected("a register"), |special| Ok(Operand::Special(special)));
    }
    let word = ahead.word();
    let hex = |prefix, digits| {
        let bits = word.strip_prefix(prefix).filter(|bits: &&str| bits.len() == digits)?;
        u64::from_str_radix(bits, 16).ok()
    };
    let operand = match (hex("0f", 8), hex("0d", 16)) {
        (Some(bits), _) => Operand::Single(bits as u32),
        (_, Some(bits)) => Operand::Double(bits),
        _ if word == "_" => Operand::Sink,
        _ => {
            let negative = line.eat("-");
            return integer(line, negative).map(Operand::Integer);
        }
    };
    *line = ahead;
    Ok(operand)
}

fn plain_operands(
    line: &mut Cursor,
    function: &Function,
    operands: &mut Vec<Operand>,
) -> Parsed<()> {
    loop {
        operands.push(operand(line, function)?);
        if !line.eat(",") {
            return Ok(());
        }
    }
}

fn instruction_operands(mut line: Cursor, function: &Function) -> Parsed<Vec<Element>> {
    let mut list = Vec::new();
    while !line.eat(";") {
        let after_bar = line.eat("|");
        if !after_bar && !list.is_empty() && !line.eat(",") {
            return line.expected("`,` or `;`");
        }
        list.push(element(&mut line, function, after_bar)?);
    }
    line.end().map(|()| list)
}

fn element(line: &mut Cursor, function: &Function, after_bar: bool) -> Parsed<Element> {
    let mut punctuation = Punctuation::empty();
    punctuation.set(Punctuation::AFTER_BAR, after_bar);
    punctuation.set(Punctuation::OPENS_BRACKET, line.eat("["));
    punctuation.set(Punctuation::OPENS_BRACE, line.eat("{"));
    let not = line.eat("!");
    let mut ahead = *line;
    let minus = ahead.eat("-") && ahead.next_is(|c| c == '%') && line.eat("-");
    let mut element = match operand(line, function)? {
        Operand::Register { register, .. } => {
            Element::new(function.type_of(register).value(), register.0.into())
        }
        Operand::Integer(value) => Element::new(Value::Integer(value), 0),
        Operand::Single(bits) => Element::new(Value::Float(Type::F32), bits.into()),
        Operand::Double(bits) => Element::new(Value::Float(Type::F64), bits),
        Operand::Sink => Element::new(Value::Sink, 0),
        Operand::Special(special) => Element::new(Value::Special(special), 0),
    };
    let negative = line.eat("-");
    if negative || line.eat("+") {
        element.offset = integer(line, negative)?;
    }
    let start = *line;
    let selector = line
        .eat(".")
        .then(|| Selector::from_text(line.word()).map_or_else(|| start.expected("a selector"), Ok));
    punctuation.set(Punctuation::CLOSES_BRACE, line.eat("}"));
    punctuation.set(Punctuation::CLOSES_BRACKET, line.eat("]"));
    let unified = line.eat(".unified");
    let offset = element.offset != 0;
    element.outline = element.outline.punctuated(punctuation);
    let selector = selector.transpose()?;
    Ok(element.decorated(ptx_table::Decoration { not, minus, unified, offset, selector }))
}
