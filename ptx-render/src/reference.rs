//! An entry, described for people.

use std::fmt::Write;

use ptx_table::{Allows, Availability, Condition, Entry, Operand, Role, Structure, prose_list};

/// Markdown that gives an entry's syntax, modifiers, operands, rules, targets and flags.
pub fn reference(entry: &Entry) -> String {
    let mut out = format!("{}\n\n```text\n{}\n", entry.summary, entry.syntax());
    for slot in entry
        .slots
        .iter()
        .filter(|slot| slot.values.len() > 1 || slot.name != slot.values[0].text())
    {
        let values: Vec<String> = slot.values.iter().map(ToString::to_string).collect();
        for (line, values) in values.chunks(8).enumerate() {
            let head = if line == 0 {
                format!(".{} =", slot.name)
            } else {
                " ".repeat(slot.name.len() + 3)
            };
            _ = writeln!(out, "  {head} {}", values.join(" "));
        }
    }
    out.push_str("```\n");
    section(
        &mut out,
        "Operands",
        entry.shapes.iter().map(|shape| {
            let names: Vec<String> = shape.operands.iter().map(ToString::to_string).collect();
            let list = if names.is_empty() {
                "none".to_owned()
            } else {
                format!("`{}`", names.join(", "))
            };
            list + &qualifier(entry, shape.when, ", with ")
        }),
    );
    let operands = entry.shapes.iter().flat_map(|shape| &shape.operands);
    section(&mut out, "Roles", operands.flat_map(|operand| roles(entry, operand)));
    // A missing required modifier is plain from the syntax.
    let missing =
        |rule: &Condition| entry.slots.iter().any(|slot| slot.required && *rule == !*slot);
    let rules = entry.rules.iter().filter(|rule| !missing(&rule.forbidden));
    section(&mut out, "Rules", rules.map(|rule| rule.message.clone()));
    let unconditional = entry.requirements.iter().filter(|(when, _)| *when == Condition::ALWAYS);
    let base = unconditional.fold(Availability::EVERYWHERE, |all, (_, one)| all.and(*one));
    let narrower = entry.requirements.iter().filter(|(when, _)| *when != Condition::ALWAYS);
    let narrower = narrower
        .map(|(when, one)| format!("with {}: {}", words(entry, when, false), base.and(*one)));
    section(&mut out, "Targets", [base.to_string()].into_iter().chain(narrower));
    _ = writeln!(out, "\n**Flags:** {}", flags(entry));
    out
}

fn section(out: &mut String, title: &str, lines: impl Iterator<Item = String>) {
    let mut seen = Vec::new();
    for line in lines {
        if seen.is_empty() {
            _ = writeln!(out, "\n**{title}**");
        }
        if !seen.contains(&line) {
            _ = writeln!(out, "- {line}");
            seen.push(line);
        }
    }
}

fn flags(entry: &Entry) -> &'static str {
    let operands = entry.shapes.iter().flat_map(|shape| &shape.operands);
    let mut written =
        operands.flat_map(Operand::scalars).filter(|scalar| scalar.role == Role::Destination);
    match written
        .any(|scalar| scalar.allows.values().iter().any(|allows| allows.contains(Allows::REGISTER)))
    {
        true => "`@p` or `@!p`, and with either, `preserve_dst` where a register is written.",
        false => "`@p` or `@!p`.",
    }
}

/// A line for each scalar of `operand`.
fn roles(entry: &Entry, operand: &Operand) -> Vec<String> {
    let scalar = match &operand.structure {
        Structure::Scalar(scalar) | Structure::Vector { element: scalar, .. } => scalar,
        Structure::Bracket(parts) => {
            return parts.iter().flat_map(|part| roles(entry, part)).collect();
        }
        Structure::Pair(parts) => {
            return parts.iter().flat_map(|part| roles(entry, part)).collect();
        }
    };
    let mut kinds: Vec<String> = match scalar.space.filter(|_| scalar.is_address) {
        Some(space) => space.values().iter().map(ToString::to_string).collect(),
        None => scalar.ty.values().iter().map(|ty| format!("`.{ty}`")).collect(),
    };
    kinds.sort();
    kinds.dedup();
    let kinds =
        if kinds.len() > 3 { "as the modifiers say".to_owned() } else { prose_list(kinds, "or") };
    let constant = scalar
        .allows
        .values()
        .iter()
        .all(|allows| *allows & (Allows::REGISTER | Allows::IMMEDIATE) == Allows::IMMEDIATE);
    let role = match () {
        () if scalar.is_address => "address".to_owned(),
        () if constant => "constant".to_owned(),
        () => scalar.role.to_string(),
    };
    let needs = match operand.needs {
        Availability::EVERYWHERE => String::new(),
        needs => format!("; on {needs}"),
    };
    vec![format!(
        "`{}`: {role}, {kinds}{}{needs}",
        scalar.name,
        qualifier(entry, operand.when, "; only with ")
    )]
}

fn qualifier(entry: &Entry, condition: Condition, lead: &str) -> String {
    match condition {
        Condition::ALWAYS => String::new(),
        _ => format!("{lead}{}", words(entry, &condition, false)),
    }
}

/// `condition` in prose; `nested` puts alternatives and conjunctions in parentheses.
fn words(entry: &Entry, condition: &Condition, nested: bool) -> String {
    let (parts, conjunction): (Vec<String>, _) = match *condition {
        Condition::Is(slot, values) if values.len() > 2 && values == entry.slots[slot].values => {
            return format!("a `.{}`", entry.slots[slot].name);
        }
        Condition::Is(slot, values) if values.len() > 12 => {
            return format!("some of `.{}`", entry.slots[slot].name);
        }
        Condition::Is(_, values) => {
            (values.iter().map(|value| format!("`{value}`")).collect(), "or")
        }
        Condition::All(parts) => {
            (parts.iter().map(|part| words(entry, part, true)).collect(), "and")
        }
        Condition::Any(parts) => {
            (parts.iter().map(|part| words(entry, part, true)).collect(), "or")
        }
        Condition::Not(inner) => return format!("not {}", words(entry, inner, true)),
    };
    match nested && parts.len() > 1 {
        true => format!("({})", prose_list(parts, conjunction)),
        false => prose_list(parts, conjunction),
    }
}
