//! Why a rule may forbid what ptxas takes.

/// The reasons for which a [`Rule`](super::Rule) is stricter than ptxas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Leniency {
    /// ptxas takes a combination that the manual does not have.
    #[strum(to_string = "the manual gives the combination no meaning")]
    Undocumented,
    /// ptxas lets a required modifier be left out.
    #[strum(to_string = "the manual requires the modifier that ptxas lets be left out")]
    Omission,
    /// The front end of ptxas takes the combination, and its code generator may then crash.
    #[strum(to_string = "ptxas crashes on some of these in code generation")]
    Crash,
    /// ptxas compiles the combination to another operation.
    #[strum(to_string = "ptxas silently compiles it to another operation")]
    Miscompilation,
}
