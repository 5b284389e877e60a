//! Draws spellings from the table, and writes Rust operands for them.

use fastrand::Rng;
use ptx_render::rust::has_builder;
use ptx_table::{Allows, Condition, Entry, Form, Leaf, Operand, Punctuation, Range, Selectors};
use ptx_table::{Signature, Space, Spelling, Structure, Type, table};

/// A spelling for which each of `wanted` holds, found by changing a slot that a failing one tests.
pub fn find(index: u16, wanted: &[Condition], random: &mut Rng) -> Option<Spelling> {
    let mut spelling = Spelling::new(index);
    for _ in 0..20_000 {
        let failing: Vec<&Condition> =
            wanted.iter().filter(|condition| !condition.holds(&spelling)).collect();
        let mut slots = Vec::new();
        match random.choice(failing) {
            // A slot can be filled in a way that no order of words gives.
            None if Spelling::parse(&spelling.to_string()) == Ok(spelling) => {
                return Some(spelling);
            }
            None => slots.extend(0..spelling.entry().slots.len()),
            Some(condition) => condition.for_each_test(&mut |slot, _| slots.push(slot)),
        }
        let slot = spelling.entry().slots[random.choice(slots)?];
        spelling
            .set(slot.index, random.choice(slot.values).copied().filter(|_| random.u8(..5) > 0));
    }
    None
}

pub fn entries() -> impl Iterator<Item = (u16, &'static Entry)> {
    (0..).zip(table().entries()).filter(|(_, entry)| has_builder(entry))
}

fn conditions(operand: &Operand) -> Vec<Condition> {
    let inner = match &operand.structure {
        Structure::Bracket(parts) => parts.iter().flat_map(conditions).collect(),
        Structure::Pair(parts) => parts.iter().flat_map(conditions).collect(),
        Structure::Scalar(_) | Structure::Vector { .. } => Vec::new(),
    };
    inner.into_iter().map(|inner| inner & operand.when).chain([operand.when]).collect()
}

/// Forms that between them have every shape and every conditional operand, with their signatures.
pub fn cover() -> Vec<(&'static Form, &'static Signature)> {
    let (mut random, mut forms) = (Rng::with_seed(7), Vec::<&Form>::new());
    for (index, entry) in entries() {
        let (legal, first): (Vec<Condition>, _) =
            (entry.rules.iter().map(|rule| !rule.forbidden).collect(), forms.len());
        for shape in &entry.shapes {
            for (at, goal) in [Condition::ALWAYS]
                .into_iter()
                .chain(shape.operands.iter().flat_map(conditions))
                .enumerate()
            {
                let goal = shape.when & goal;
                if forms[first..].iter().any(|form| goal.holds(&form.spelling())) {
                    continue;
                }
                let wanted = [&legal[..], &[goal]].concat();
                let found = (0..8)
                    .map_while(|_| find(index, &wanted, &mut random))
                    .find_map(|spelling| Form::get(spelling).ok());
                // An operand shared between shapes may be ruled out in one of them; a shape may not.
                assert!(found.is_some() || at > 0, "no form of `{}` has {shape:?}", entry.name);
                forms.extend(found);
            }
        }
    }
    forms
        .into_iter()
        .flat_map(|form| form.signatures().iter().map(move |signature| (form, signature)))
        .collect()
}

fn rust_type(ty: Type) -> String {
    match ty {
        Type::Pred => "bool".to_owned(),
        _ if ty.is_signed() => format!("i{}", ty.bits()),
        _ if ty.is_bits() || matches!(ty, Type::F16x2 | Type::Bf16x2) => format!("tir::{ty:?}"),
        _ => ty.to_string(),
    }
}

/// Declares one register of each type, and one pointer into each space.
pub fn declarations() -> String {
    let registers =
        Type::ALL.iter().map(|&ty| format!("let r_{ty} = k.reg::<{}>(); ", rust_type(ty)));
    let pointers = Space::ALL
        .iter()
        .map(|space| format!("let p_{space} = k.declare::<Ptr<u8, tir::{space:?}>>(); "));
    registers.chain(pointers).collect()
}

/// One element, as `ptx!` and as a builder take it.
fn element(leaf: &Leaf, wrong: bool) -> [String; 2] {
    let both = |text: String| [text.clone(), text];
    if wrong {
        return both(
            if leaf.registers.contains(Type::Pred) { "r_f64" } else { "r_pred" }.to_owned(),
        );
    }
    if let (true, Some(space)) = (leaf.is_address, leaf.space) {
        return match leaf.takes_offset() {
            true => [format!("p_{space} + 16"), format!("p_{space}.at(16)")],
            false => both(format!("p_{space}")),
        };
    }
    let register =
        Some(leaf.ty).filter(|&ty| leaf.registers.contains(ty)).or(leaf.registers.iter().next());
    match (register, leaf.selectors) {
        (Some(ty), Selectors::Part) if leaf.needs_selector => {
            [format!("r_{ty}.b1"), format!("selected(r_{ty}, \"b1\")")]
        }
        (Some(ty), _) if leaf.allows.contains(Allows::NOT) => both(format!("!r_{ty}")),
        (Some(ty), _) => both(format!("r_{ty}")),
        _ if leaf.allows.contains(Allows::IMMEDIATE) => both(match leaf.range {
            Range::Stepped { low, high, .. } if !(low..=high).contains(&0) => format!("{low}_i64"),
            Range::OneOf(values) => format!("{}_i64", values[0]),
            _ => "0_i64".to_owned(),
        }),
        _ if leaf.allows.contains(Allows::SINK) => ["_".to_owned(), "Sink".to_owned()],
        _ if leaf.allows.contains(Allows::SPECIAL_VECTOR) => {
            ["%tid".to_owned(), "special::TID".to_owned()]
        }
        _ => ["%tid.x".to_owned(), "special::TID_X".to_owned()],
    }
}

/// The operand list, as `ptx!` and as a builder take it; `wrong` gives one leaf a wrong type.
pub fn operands(signature: &Signature, wrong: Option<usize>) -> [String; 2] {
    let mut in_macro = String::new();
    let mut in_builder = String::new();
    let leaves = &signature.leaves;
    for range in Punctuation::operands(leaves.iter().map(|leaf| leaf.punctuation)) {
        let mut operand = String::new();
        let mut long = false;
        for at in range.clone() {
            let leaf = &leaves[at];
            let mark = leaves[at].punctuation;
            let [for_macro, for_builder] = element(leaf, wrong == Some(at));
            in_macro += &format!("{}{for_macro}{}", mark.before(at == 0), mark.after());
            let tuple = range.len() > 1;
            if mark.contains(Punctuation::OPENS_BRACE) {
                long = leaves[at..]
                    .iter()
                    .take(8)
                    .all(|leaf| !leaf.punctuation.contains(Punctuation::CLOSES_BRACE));
            }
            let [open, close] = if long { ["[", "]"] } else { ["vector((", ",))"] };
            let piece = |has, text: &'static str| if mark.contains(has) { text } else { "" };
            operand += if at > range.start { ", " } else { "" };
            operand += if tuple { piece(Punctuation::OPENS_BRACKET, "(") } else { "" };
            operand += &format!(
                "{}{for_builder}{}",
                piece(Punctuation::OPENS_BRACE, open),
                piece(Punctuation::CLOSES_BRACE, close)
            );
            operand += if tuple { piece(Punctuation::CLOSES_BRACKET, ")") } else { "" };
        }
        let first = &leaves[range.start];
        in_builder += &match leaves[range.end - 1].punctuation {
            last if last.contains(Punctuation::AFTER_BAR) => format!("pair({operand}), "),
            Punctuation::BRACKETS if range.len() == 1 && !first.is_address => {
                format!("({operand},), ")
            }
            _ => format!("{operand}, "),
        };
    }
    [in_macro, format!("({in_builder})")]
}
