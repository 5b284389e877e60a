//! Forward attention, on the strict simulator and through ptxas.

mod case;
mod front;
#[path = "../../examples/attention/reference.rs"]
mod reference;
#[path = "../support/mod.rs"]
mod support;
mod variants;
