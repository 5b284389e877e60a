//! How the table's names are written in Rust.

use ptx_table::{Entry, Form, Modifier, Slot, SpecialRegister, Traits};

const KEYWORDS: &[&str] = &["async", "const", "match", "type", "use"];

pub(crate) fn identifier(text: &str) -> String {
    let name = crate::helper::identifier(&text.replace("::", "_")).to_lowercase();
    match name.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!("_{name}"),
        false if KEYWORDS.contains(&name.as_str()) => format!("{name}_"),
        false => name,
    }
}

/// Whether `entry` has a builder. Branches have none, since a kernel's control flow is structured.
pub fn has_builder(entry: &Entry) -> bool {
    !entry.traits.iter().any(|(_, traits)| traits.contains(Traits::BRANCHES))
}

/// The function that starts a builder: `cp_async_bulk` for `cp.async.bulk`.
pub fn builder_name(entry: &Entry) -> String {
    identifier(entry.name)
}

/// The method that adds a modifier: `l2_cache_hint` for `.L2::cache_hint`, `_2d` for `.2d`.
pub fn method_name(modifier: Modifier) -> String {
    identifier(modifier.text())
}

/// The method that fills a slot at run time: `with_shape`.
pub fn slot_method_name(slot: &Slot) -> String {
    format!("with_{}", identifier(slot.name).trim_matches('_'))
}

/// The constant for a special register: `TID_X` for `%tid.x`.
pub fn special_name(register: SpecialRegister) -> String {
    identifier(&register.to_string()[1..]).to_uppercase()
}

/// The builder chain that spells `form`: `ld().global().f32()`.
pub fn chain(form: &Form) -> String {
    let methods =
        form.spelling().modifiers().map(|modifier| format!(".{}()", method_name(modifier)));
    format!("{}(){}", builder_name(form.entry()), methods.collect::<String>())
}
