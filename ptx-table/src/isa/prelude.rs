//! What every family file uses.

pub(super) use super::Family;
pub(super) use crate::Modifier::*;
pub(super) use crate::dsl::*;
pub(super) use crate::*;

use crate::Target::*;

const fn from(number: u32) -> Availability {
    Availability::on(TargetSet::from_number(number))
}

/// Exactly these targets.
pub(super) const fn only(targets: &[Target]) -> Availability {
    Availability::on(TargetSet::of(targets))
}

pub(super) const ALL: Availability = Availability::EVERYWHERE;

// A bare number is that target and every later one; `A` and `F` name specific targets.
pub(super) const SM_80: Availability = from(80);
pub(super) const SM_86: Availability = from(86);
pub(super) const SM_89: Availability = from(89);
pub(super) const SM_90: Availability = from(90);
pub(super) const SM_100: Availability = from(100);
pub(super) const SM_90A: Availability = only(&[Sm90a]);
pub(super) const SM_107F: Availability = only(&[Sm107a, Sm107f]);
pub(super) const SM_100F: Availability = only(&[Sm100a, Sm100f, Sm103a, Sm103f]).or(SM_107F);
pub(super) const SM_110F: Availability = only(&[Sm110a, Sm110f]);
pub(super) const SM_120F: Availability = only(&[Sm120a, Sm120f, Sm121a, Sm121f]);
/// The targets with tensor memory.
pub(super) const TCGEN05: Availability = SM_100F.or(SM_110F);
/// The architecture-specific targets with tensor memory.
pub(super) const TCGEN05_A: Availability = only(&[Sm100a, Sm103a, Sm107a, Sm110a]);
/// Every specific target from sm_100 on.
pub(super) const BLACKWELL: Availability = TCGEN05.or(SM_120F);

/// The modifiers as a message lists them: "`.a`, `.b` or `.c`".
pub(super) fn either(modifiers: &[Modifier]) -> String {
    prose_list(modifiers.iter().map(|modifier| format!("`{modifier}`")), "or")
}

pub(super) const SCOPES: [Modifier; 4] = [Cta, Cluster, Gpu, Sys];
pub(super) const ROUNDINGS: [Modifier; 4] = [Rn, Rz, Rm, Rp];
