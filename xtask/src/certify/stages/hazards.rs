//! Faults of inline asm that assemble without complaint, and so need a reader of their own.
//!
//! A helper's text is taken apart here with no help from the code that wrote it.

use ptx_render::{Binding, Helper, Predication};
use ptx_table::{Form, Leaf, Modifier, Punctuation, Role, Traits};
use rayon::prelude::*;

use super::helpers::variants;
use crate::certify::Run;
use crate::certify::cover::{Cover, Depth};

pub fn certify(run: &Run) -> String {
    let checked = run.subjects.par_iter().map(|subject| {
        let mut cover = Cover::default();
        let mut checked = 0;
        for form in subject.forms() {
            for (at, signature) in form.signatures().iter().enumerate() {
                let is_new = cover.add_modifiers(form.spelling())
                    | cover.add_operand_list(&signature.leaves);
                for helper in
                    variants(&form, at).filter(|_| is_new || run.depth == Depth::Exhaustive)
                {
                    let mut text = String::new();
                    helper.write_definition(&mut text);
                    if let Err(fault) = check(&form, &helper, &text) {
                        run.findings.add(form.spelling(), fault, None, &helper.name());
                    }
                    checked += 1;
                }
            }
        }
        checked
    });
    format!("{} helpers read back", checked.sum::<usize>())
}

type Checked = Result<(), &'static str>;

fn require(holds: bool, fault: &'static str) -> Checked {
    holds.then_some(()).ok_or(fault)
}

/// The first hazard that `text`, the definition of `helper`, falls into.
fn check(form: &Form, helper: &Helper, text: &str) -> Checked {
    let asm = Asm::read(text).ok_or("the helper has no `asm` statement")?;
    let bound = Traits::ALIGNED | Traits::COLLECTIVE | Traits::READS_CARRY | Traits::WRITES_CARRY;
    let must_stay = form.traits().intersects(bound | Traits::TERMINATES)
        || form.has(Modifier::Sync)
        || form.asynchrony().is_some();
    // An instruction that yields a value from an address, but reads no bytes, may only compute.
    let computes = |leaf: &Leaf| leaf.access == 0 && helper.leaves()[0].role == Role::Destination;
    let mut bracketed =
        helper.leaves().iter().filter(|leaf| leaf.punctuation.contains(Punctuation::OPENS_BRACKET));
    let accesses = bracketed.any(|leaf| !computes(leaf));
    require(asm.volatile || !(must_stay || accesses), "the compiler may move or drop the helper")?;
    require(asm.clobbers_memory || !accesses, "an access has no memory clobber")?;
    require(asm.braced || !text.contains(".reg"), "a declaration is outside braces")?;
    check_operands(form, helper, &asm, text)
}

/// Follows each parameter to its place in the instruction, through its carrier if it has one.
fn check_operands(form: &Form, helper: &Helper, asm: &Asm, text: &str) -> Checked {
    let guarded = helper.predication() != Predication::None;
    // Carriers are moved by instructions too, but each of those joins one `t_` name to the outside.
    let is_move = |words: &[String]| {
        words.get(1..).is_some_and(|operands| {
            let inner = operands.iter().find_map(|word| word.strip_prefix("t_"));
            inner.is_some_and(|name| operands.iter().any(|word| parameter_of(word) == name))
        })
    };
    let at = asm.statements.iter().position(|words| words[0] != ".reg" && !is_move(words));
    let (before, rest) = asm.statements.split_at(at.ok_or("the instruction is missing")?);
    let mut words = rest[0].iter().map(String::as_str);
    let after = &rest[1..];
    require(!guarded || words.next() == Some("@t_guard"), "the guard is missing")?;
    require(words.next() == Some(form.opcode()), "the instruction is missing")?;
    let writes_early = |words: &Vec<String>| words[0] != ".reg" && !words[1].starts_with("t_");
    require(!before.iter().any(writes_early), "an output is written before the last read")?;

    let mut constants = asm.constants.iter();
    let mut parameters = asm.parameters.iter();
    for (leaf, place) in helper.leaves().iter().zip(helper.places()) {
        let word = words.next().ok_or("an operand is missing")?.split(['+', '.']).next();
        let name = match place.binding {
            Binding::Parameter(_) => *parameters.next().ok_or("a parameter is missing")?,
            Binding::Template => *constants.next().ok_or("a template argument is missing")?,
            Binding::Sink | Binding::Special(_) => continue,
        };
        let carrier = format!("t_{name}");
        require(word == Some(name) || word == Some(&carrier), "an operand is misnumbered")?;

        let keeps = helper.predication() == Predication::Keep;
        let mode = match leaf.role {
            Role::Source => "",
            Role::Destination if !keeps => "=",
            Role::Destination | Role::Accumulator => "+",
        };
        let mut own =
            asm.operands.iter().filter(|(_, expression)| parameter_of(expression) == name);
        require(own.all(|(own, _)| *own == mode), "a constraint does not follow from the role")?;
        if word == Some(&carrier) {
            let moved = |among: &[Vec<String>]| {
                among.iter().any(|words| words[0] != ".reg" && words.contains(&carrier))
            };
            let seeded = mode.is_empty()
                || !text.contains(&format!("{name}_carrier"))
                || text.contains(&format!(" {name}_carrier = {name};"));
            require(mode == "=" || (moved(before) && seeded), "a carrier is not filled")?;
            require(mode.is_empty() || moved(after), "a carrier is not emptied")?;
        }
    }
    Ok(())
}

/// The parameter behind an `asm` operand: `d` for `d`, `d_carrier` and `d.lo`.
fn parameter_of(expression: &str) -> &str {
    let name = expression.split('.').next().unwrap_or(expression);
    name.strip_suffix("_carrier").unwrap_or(name)
}

/// A function that holds one `asm` statement.
struct Asm<'a> {
    constants: Vec<&'a str>,
    parameters: Vec<&'a str>,
    volatile: bool,
    clobbers_memory: bool,
    braced: bool,
    /// The `=` or `+` of each operand, and its expression without any cast.
    operands: Vec<(&'a str, &'a str)>,
    /// The words of each PTX statement, with every `%N` replaced by its expression.
    statements: Vec<Vec<String>>,
}

impl<'a> Asm<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let between = |text: &'a str, open: &str, close: &str| {
            Some(text.split_once(open)?.1.split_once(close)?.0)
        };
        let names =
            |list: &'a str| list.split(", ").filter_map(|one| one.rsplit(' ').next()).collect();
        let (head, asm) = text.split_once("  asm")?;
        let template = between(asm, "\"", "\"")?;
        let lists = between(asm, "\n", ");\n")?;
        let operands: Vec<_> = (lists.split(['\n', ',']))
            .filter_map(|operand| {
                let (constraint, rest) = operand.split_once('"')?.1.split_once("\"(")?;
                let expression = rest.strip_suffix(')')?.rsplit(')').next()?;
                Some((constraint.trim_end_matches(char::is_alphabetic), expression))
            })
            .collect();
        let substitute = |word: &str| {
            let parts = word.split('+').map(|part| {
                let number =
                    part.strip_prefix('%').and_then(|rest| rest.split('.').next()?.parse().ok());
                number
                    .and_then(|number: usize| operands.get(number))
                    .map_or(part, |operand| operand.1)
            });
            parts.collect::<Vec<_>>().join("+")
        };
        let statements = template.split(';').map(|statement| {
            let words = statement.split([' ', ',', '{', '}', '[', ']', '|']);
            words.filter(|word| !word.is_empty()).map(substitute).collect::<Vec<_>>()
        });
        Some(Self {
            constants: between(head, "template <", ">").map(names).unwrap_or_default(),
            parameters: names(between(head, "(", ")")?),
            volatile: asm.starts_with(" volatile"),
            clobbers_memory: lists.ends_with("\"memory\""),
            braced: template.starts_with('{') && template.ends_with('}'),
            statements: statements.filter(|words| !words.is_empty()).collect(),
            operands,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hazard_is_seen_in_a_damaged_helper() {
        for (opcode, right, wrong, fault) in [
            ("atom.global.cas.b128", "t_b, t_c", "t_c, t_b", "misnumbered"),
            ("sub.f32", "%1, %2", "%2, %1", "misnumbered"),
            ("sub.f32", "\"+f\"", "\"=f\"", "constraint"),
            ("sub.f32", "@t_guard ", "", "guard"),
            ("sub.f32", "\"{ ", "\"", "braces"),
            ("sub.f32", "@t_guard", "mov.f32 %0, 0; @t_guard", "guard"),
            ("setp.lt.f32", "p_carrier = p;", "p_carrier;", "not filled"),
            ("setp.lt.f32", " selp.b32 %0, 1, 0, t_p;", "", "not emptied"),
            ("setp.lt.f32", "setp.ne.b32 t_p, %0, 0", "selp.b32 %0, 1, 0, t_p", "written before"),
            ("ld.global.u32", "\"memory\"", "", "clobber"),
            ("shfl.sync.up.b32", "asm volatile", "asm", "move or drop"),
            ("addc.u32", "asm volatile", "asm", "move or drop"),
        ] {
            let form = Form::parse(opcode).unwrap();
            let helper = Helper::new(form, 0, true, true).unwrap();
            let mut text = String::new();
            helper.write_definition(&mut text);
            assert_eq!(check(form, &helper, &text), Ok(()), "{text}");
            assert!(text.contains(right), "no `{right}` in {text}");
            let seen = check(form, &helper, &text.replace(right, wrong));
            assert!(seen.is_err_and(|seen| seen.contains(fault)), "{wrong}: {seen:?}");
        }
    }
}
