//! The one list of rules that we keep although ptxas lets their combinations through.

use ptx_table::{Entry, Rule};

/// A rule that is stricter than ptxas on purpose.
pub struct Exception {
    /// The entries that have the rule.
    pub entries: &'static [&'static str],
    /// Words from the rule's message.
    pub rule: &'static str,
    /// Why we refuse what ptxas takes.
    pub reason: &'static str,
}

pub const EXCEPTIONS: &[Exception] = &[];

/// The exception that covers `rule` of `entry`, if there is one.
pub fn exception(entry: &Entry, rule: &Rule) -> Option<&'static Exception> {
    EXCEPTIONS
        .iter()
        .find(|one| one.entries.contains(&entry.name) && rule.message.contains(one.rule))
}
