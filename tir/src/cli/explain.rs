//! `tir explain`.

use std::fmt::Write;

use ptx_render::{Helper, reference, rust};
use ptx_table::{
    Asynchrony, Entry, Family, Form, Leaf, Punctuation, Signature, SpecialRegister, Spelling,
    Traits, table,
};

use crate::report::Failure;
use crate::{console, spelling};

/// Describe an instruction: its modifiers, operands, targets and version, and its Rust spelling
///
/// A whole opcode is described exactly. A name, or an opcode that still lacks modifiers, gives
/// every modifier and rule of that instruction. The start of several names lists them, and no
/// argument lists the whole instruction set.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir explain cvt.rn.satfinite.e4m3x2.f32
  tir explain cp.async.bulk.tensor
  tir explain tcgen05
  tir explain %cluster_ctarank")]
pub struct Explain {
    /// An opcode, a name or its start, a family, or a special register
    spelling: Option<String>,
}

const CALL: &str = "\
call{.uni} (results), function, (arguments);
call{.uni} (results), register, (arguments), prototype;

Calls a function, by its name or through its address, on every target.
It has no builder: in Rust, a kernel calls another function of its module.
";

impl Explain {
    pub fn run(self) -> Result<(), Failure> {
        console::print(match self.spelling.as_deref().map(spelling::opcode) {
            None => overview(),
            Some("call" | "call.uni") => CALL.to_owned(),
            Some(text) if text.starts_with('%') => special_register(text)?,
            Some(text) => instruction(text)?,
        })
    }
}

fn families() -> impl Iterator<Item = (Family, Vec<&'static Entry>)> {
    table().families().iter().map(|(family, indices)| {
        (*family, indices.clone().map(|index| table().entry(index)).collect())
    })
}

fn overview() -> String {
    let mut text = String::new();
    for (family, entries) in families() {
        let names: Vec<&str> = entries.iter().map(|entry| entry.name).collect();
        _ = writeln!(text, "{}: {}", family.name, family.summary);
        names.chunks(4).for_each(|line| _ = writeln!(text, "  {}", line.join("  ")));
    }
    text
}

fn instruction(opcode: &str) -> Result<String, Failure> {
    let continues =
        |entry: &&Entry| entry.name.strip_prefix(opcode).is_some_and(|rest| rest.starts_with('.'));
    let mut related: Vec<&Entry> = table().entries().filter(continues).collect();
    if let Some(spelling) = Spelling::parse(opcode).ok().filter(is_incomplete) {
        let mut text = entry(spelling.entry());
        if !related.is_empty() {
            _ = write!(text, "\nSee also\n{}", summaries(&related));
        }
        return Ok(text);
    }
    if related.is_empty() {
        related.extend(
            families().filter(|(family, _)| family.name == opcode).flat_map(|(_, all)| all),
        );
    }
    match spelling::form(opcode) {
        Ok(found) => Ok(form(found)),
        Err(failure) if related.is_empty() => Err(failure),
        Err(_) => Ok(summaries(&related)),
    }
}

fn is_incomplete(spelling: &Spelling) -> bool {
    let mut slots = spelling.entry().slots.iter();
    spelling.modifiers().next().is_none()
        || slots.any(|slot| slot.required && spelling.get(slot.index).is_none())
}

/// Lines of two columns.
fn columns(indent: usize, rows: impl Iterator<Item = (String, String)>) -> String {
    let rows: Vec<_> = rows.collect();
    let width = rows.iter().map(|(left, _)| left.len()).max().unwrap_or(0);
    rows.iter().map(|(left, right)| format!("{:indent$}{left:width$}  {right}\n", "")).collect()
}

fn summaries(entries: &[&Entry]) -> String {
    columns(2, entries.iter().map(|entry| (entry.name.to_owned(), entry.summary.to_owned())))
}

fn entry(entry: &Entry) -> String {
    let mut text = format!("{}: ", entry.name);
    for line in reference(entry).lines().filter(|line| !line.starts_with("```")) {
        _ = writeln!(text, "{}", line.replace("**", ""));
    }
    if !rust::has_builder(entry) {
        return text + NO_BUILDER;
    }
    let slots = entry.slots.iter().map(|slot| {
        let methods = slot.values.iter().map(|&value| format!(".{}()", rust::method_name(value)));
        let mut methods: Vec<String> = methods.take(6).collect();
        methods.extend((slot.values.len() > methods.len()).then(|| "...".to_owned()));
        (format!(".{}(_)", rust::slot_method_name(slot)), methods.join(" "))
    });
    _ = writeln!(
        text,
        "\nIn Rust\n  ptx::{}(), then its modifiers, then .emit(k, operands)",
        rust::builder_name(entry)
    );
    if !entry.slots.is_empty() {
        text += "  Each modifier is chosen at run time (left) or in the source (right):\n";
    }
    text + &columns(4, slots)
}

const NO_BUILDER: &str = "\nIn Rust\n  It has no builder: a kernel's control flow is structured.\n";

fn form(form: &Form) -> String {
    let entry = form.entry();
    let spelling = form.spelling();
    let mut text = format!("{form}: {}\n", entry.summary);
    let filled = entry
        .slots
        .iter()
        .filter_map(|slot| Some((spelling.get(slot.index)?.to_string(), slot.name.to_owned())));
    _ = write!(text, "\nModifiers\n{}\nOperands\n", columns(2, filled));
    for signature in form.signatures() {
        _ = writeln!(text, "  {};", format!("{form} {signature}").trim_end());
        let mut leaves: Vec<&Leaf> = signature.leaves.iter().collect();
        leaves.dedup_by_key(|leaf| (leaf.name, leaf.ty));
        text += &columns(4, leaves.into_iter().map(|leaf| (leaf.name.to_owned(), operand(leaf))));
        if signature.availability != *form.availability() {
            _ = writeln!(text, "    Only on {}.", signature.availability);
        }
    }
    _ = write!(text, "\nTargets\n  {}\n\nEffect\n  {}\n", form.availability(), form.effect());
    match form.signatures().first().filter(|_| rust::has_builder(entry)) {
        Some(signature) => text + &in_rust(form, signature),
        None => text + NO_BUILDER,
    }
}

fn operand(leaf: &Leaf) -> String {
    if leaf.is_address { leaf.describe() } else { format!("{}: {}", leaf.role, leaf.describe()) }
}

fn in_rust(form: &Form, signature: &Signature) -> String {
    let ranges = Punctuation::operands(signature.leaves.iter().map(|leaf| leaf.punctuation));
    let operands = ranges.into_iter().map(|range| &signature.leaves[range]);
    let (in_macro, in_tuple): (Vec<_>, Vec<_>) = operands.map(rust_operand).unzip();
    let statement = format!("{form} {}", in_macro.join(", "));
    let statement = statement.trim_end();
    let tuple = format!("({}{})", in_tuple.join(", "), if in_tuple.len() == 1 { "," } else { "" });
    let chain = rust::chain(form);
    let mut text =
        format!("\nIn Rust\n  ptx!(k, {{ {statement}; }});\n  ptx::{chain}.emit(k, {tuple});\n");
    _ = writeln!(text, "  k.instruction(\"{form}\", {tuple});");
    text += "  Under a predicate, write `@p` or `k.when(p)`.\n";
    if Helper::new(form, 0, true, true).is_ok() {
        text += "  To keep the destination where `p` is false, add `#[preserve_dst]` or `.preserve_dst()`.\n";
    }
    if Helper::exists(form, 0) {
        text += &for_rustc(form, statement);
    }
    text
}

fn for_rustc(form: &Form, statement: &str) -> String {
    let tie = match form.asynchrony() {
        Some(Asynchrony::Fences(_) | Asynchrony::Waits(_)) => "#[tie(registers)] ",
        Some(Asynchrony::Issues(_) | Asynchrony::Commits(_)) | None => "",
    };
    let mut text = "\nIn a kernel that rustc compiles\n".to_owned();
    _ = writeln!(text, "  unsafe {{ ptx_asm::ptx!({tie}{statement}) }}");
    if form.traits().contains(Traits::READS_CARRY) {
        text += "  The instruction that sets the carry must be in the same `ptx!`.\n";
    }
    _ = writeln!(text, "  `tir render {form} --lang rust` prints it as a function with `asm!`.");
    text
}

/// One operand as `ptx!` takes it, and as `emit` does. A vector is one array in both.
fn rust_operand(leaves: &[Leaf]) -> (String, String) {
    let mut names: Vec<&str> = leaves.iter().map(|leaf| leaf.name).collect();
    names.dedup();
    let list = names.join(", ");
    let in_macro = match leaves[0].punctuation.contains(Punctuation::OPENS_BRACKET) {
        true => format!("[{list}]"),
        false => names.join("|"),
    };
    let is_pair = leaves.iter().any(|leaf| leaf.punctuation.contains(Punctuation::AFTER_BAR));
    let in_tuple = match names.len() {
        1 => list,
        _ if is_pair => format!("pair({list})"),
        _ => format!("({list})"),
    };
    (in_macro, in_tuple)
}

fn special_register(name: &str) -> Result<String, Failure> {
    let Some(register) = SpecialRegister::from_text(name) else {
        let all = SpecialRegister::all().filter(|register| register.part.unwrap_or(0) == 0);
        let names: Vec<String> =
            all.map(|register| register.to_string()).filter(|name| !name.contains('.')).collect();
        let help = format!("they are {}", names.join(", "));
        return Err(Failure::finding(format!("`{name}` is not a special register"), Some(help)));
    };
    let (kind, example) = match register.is_vector() {
        true => ("a special vector of four", SpecialRegister { part: Some(0), ..register }),
        false => ("a special register of type", register),
    };
    Ok(format!(
        "{register}: {kind} `.{}`\n\nTargets\n  {}\n\nIn Rust\n  special::{}\n",
        register.ty(),
        register.availability(),
        rust::special_name(example),
    ))
}
