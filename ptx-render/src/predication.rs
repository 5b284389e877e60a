//! What becomes of a destination where the guard is false.

use ptx_table::Role;

/// How an instruction is guarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predication {
    /// It has no guard.
    None,
    /// It has a guard and no destination; an accumulator keeps its value.
    Guarded,
    /// Its destinations are undefined where the guard is false.
    Undefined,
    /// Its destinations keep their old values where the guard is false.
    Keep,
}

/// A `preserve_dst` that has nothing to preserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PredicationError {
    /// There is no guard.
    #[error("`preserve_dst` needs a predicate: without one, the destination is always written")]
    NoPredicate,
    /// The instruction writes no register.
    #[error("`preserve_dst` needs a destination, and this instruction writes no register")]
    NoDestination,
    /// The instruction writes only an accumulator.
    #[error("`preserve_dst` does not apply to an accumulator, which always keeps its old value")]
    Accumulator,
}

impl Predication {
    /// The predication of a statement whose registers play these `roles`.
    #[inline]
    pub fn new(
        roles: impl Iterator<Item = Role> + Clone,
        guarded: bool,
        preserve_dst: bool,
    ) -> Result<Self, PredicationError> {
        let has = |role| roles.clone().any(|own| own == role);
        match (guarded, preserve_dst) {
            (false, false) => Ok(Self::None),
            (false, true) => Err(PredicationError::NoPredicate),
            (true, false) if has(Role::Destination) => Ok(Self::Undefined),
            (true, false) => Ok(Self::Guarded),
            (true, true) if has(Role::Destination) => Ok(Self::Keep),
            (true, true) if has(Role::Accumulator) => Err(PredicationError::Accumulator),
            (true, true) => Err(PredicationError::NoDestination),
        }
    }

    /// How a helper's name ends.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Guarded => "_pred",
            Self::Undefined => "_pred_undef",
            Self::Keep => "_pred_keep",
        }
    }
}
