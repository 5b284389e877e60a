//! GPU targets. They are not ordered: availability is always a set.

use std::{fmt, str::FromStr};

use super::{Version, prose_list};

macro_rules! targets {
    ($(
        $name:ident = $text:literal, since ($major:literal, $minor:literal), shared $kib:literal,
        warps $warps:literal, blocks $blocks:literal;
    )*) => {
        /// An architecture that PTX can be assembled for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
        #[non_exhaustive]
        pub enum Target {
            $(#[doc = concat!("`", $text, "`")] $name,)*
        }

        const FACTS: &[(&str, Version, u32)] = &[$(($text, Version::new($major, $minor), $kib)),*];
        const RESIDENT: &[(u32, u32)] = &[$(($warps, $blocks)),*];
    };
}

// `shared` is the most shared memory that one block can opt into, in KiB. `warps` and `blocks` are
// how many one multiprocessor holds at once.
targets! {
    Sm75 = "sm_75", since (6, 3), shared 64, warps 32, blocks 16;
    Sm80 = "sm_80", since (7, 0), shared 163, warps 64, blocks 32;
    Sm86 = "sm_86", since (7, 1), shared 99, warps 48, blocks 16;
    Sm87 = "sm_87", since (7, 4), shared 163, warps 48, blocks 16;
    Sm88 = "sm_88", since (9, 0), shared 99, warps 48, blocks 16;
    Sm89 = "sm_89", since (7, 8), shared 99, warps 48, blocks 24;
    Sm90 = "sm_90", since (7, 8), shared 227, warps 64, blocks 32;
    Sm90a = "sm_90a", since (8, 0), shared 227, warps 64, blocks 32;
    Sm100 = "sm_100", since (8, 6), shared 227, warps 64, blocks 32;
    Sm100a = "sm_100a", since (8, 6), shared 227, warps 64, blocks 32;
    Sm100f = "sm_100f", since (8, 8), shared 227, warps 64, blocks 32;
    Sm103 = "sm_103", since (8, 8), shared 227, warps 64, blocks 32;
    Sm103a = "sm_103a", since (8, 8), shared 227, warps 64, blocks 32;
    Sm103f = "sm_103f", since (8, 8), shared 227, warps 64, blocks 32;
    Sm107 = "sm_107", since (9, 4), shared 227, warps 32, blocks 16;
    Sm107a = "sm_107a", since (9, 4), shared 227, warps 32, blocks 16;
    Sm107f = "sm_107f", since (9, 4), shared 227, warps 32, blocks 16;
    Sm110 = "sm_110", since (9, 0), shared 227, warps 48, blocks 24;
    Sm110a = "sm_110a", since (9, 0), shared 227, warps 48, blocks 24;
    Sm110f = "sm_110f", since (9, 0), shared 227, warps 48, blocks 24;
    Sm120 = "sm_120", since (8, 7), shared 99, warps 48, blocks 24;
    Sm120a = "sm_120a", since (8, 7), shared 99, warps 48, blocks 24;
    Sm120f = "sm_120f", since (8, 8), shared 99, warps 48, blocks 24;
    Sm121 = "sm_121", since (8, 8), shared 99, warps 48, blocks 24;
    Sm121a = "sm_121a", since (8, 8), shared 99, warps 48, blocks 24;
    Sm121f = "sm_121f", since (8, 8), shared 99, warps 48, blocks 24;
}

impl Target {
    /// Every target.
    pub const ALL: &[Target] = <Self as strum::VariantArray>::VARIANTS;

    /// The most shared memory that a block may declare statically on every target, in bytes.
    #[doc(hidden)]
    pub const MAX_STATIC_SHARED_BYTES: u32 = 48 * 1024;

    /// The most threads in a block.
    pub const MAX_BLOCK_THREADS: u32 = 1024;

    /// The largest extent of a block in each dimension.
    pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];

    /// The name, as in `sm_90a`.
    pub const fn name(self) -> &'static str {
        FACTS[self as usize].0
    }

    /// The first PTX version that knows this target.
    pub const fn since(self) -> Version {
        FACTS[self as usize].1
    }

    /// The most shared memory, static and dynamic together, that a block can have, in bytes.
    pub const fn max_shared_bytes(self) -> u32 {
        FACTS[self as usize].2 * 1024
    }

    /// The most shared memory that a block may declare statically, in bytes. Code for an `a`
    /// target runs on one architecture, and so may declare all of it.
    pub fn max_static_shared_bytes(self) -> u32 {
        match self.name().ends_with('a') {
            true => self.max_shared_bytes(),
            false => Self::MAX_STATIC_SHARED_BYTES,
        }
    }

    /// The warps that one multiprocessor holds at once.
    #[doc(hidden)]
    pub const fn resident_warps(self) -> u32 {
        RESIDENT[self as usize].0
    }

    /// The blocks that one multiprocessor holds at once.
    #[doc(hidden)]
    pub const fn resident_blocks(self) -> u32 {
        RESIDENT[self as usize].1
    }

    /// The shared memory that the system keeps for itself in each block, in bytes.
    #[doc(hidden)]
    pub const fn reserved_shared_bytes(self) -> u32 {
        if self.number() < 80 { 0 } else { 1024 }
    }

    /// The shared memory of one multiprocessor, in bytes.
    #[doc(hidden)]
    pub const fn multiprocessor_shared_bytes(self) -> u32 {
        self.max_shared_bytes() + self.reserved_shared_bytes()
    }

    /// How many blocks with so much shared memory fit on one multiprocessor, if that limits them.
    #[doc(hidden)]
    pub fn blocks_with_shared_bytes(self, bytes: u32) -> Option<u32> {
        let grain = if self.number() < 80 { 256 } else { 128 };
        let grains = bytes.saturating_add(self.reserved_shared_bytes()).div_ceil(grain);
        (self.multiprocessor_shared_bytes() / grain).checked_div(grains)
    }

    /// How many blocks with so many named barriers fit on one multiprocessor, if that limits them.
    #[doc(hidden)]
    pub fn blocks_with_barriers(self, barriers: u32) -> Option<u32> {
        let for_each_block = match self.number() {
            ..90 => return None,
            90 | 100 => 2,
            _ => 1,
        };
        (for_each_block * self.resident_blocks()).checked_div(barriers)
    }

    /// The compute capability times ten: 90 for `sm_90a`.
    pub const fn number(self) -> u32 {
        let name = self.name().as_bytes();
        let mut at = "sm_".len();
        let mut number = 0;
        while at < name.len() && name[at].is_ascii_digit() {
            number = number * 10 + (name[at] - b'0') as u32;
            at += 1;
        }
        number
    }

    /// Whether this is an `a` or `f` target, whose code does not run on every later GPU.
    pub const fn is_specific(self) -> bool {
        !self.name().as_bytes()[self.name().len() - 1].is_ascii_digit()
    }

    /// Whether PTX for this target runs on a GPU whose [number](Self::number) is `gpu`.
    #[doc(hidden)]
    pub fn runs_on(self, gpu: u32) -> bool {
        match self.name().chars().last() {
            Some('a') => gpu == self.number(),
            Some('f') => self.has_in_family(gpu),
            _ => gpu >= self.number(),
        }
    }

    /// Whether that GPU has this target's major version and no lower a minor one, as a cubin needs.
    #[doc(hidden)]
    pub fn has_in_family(self, gpu: u32) -> bool {
        gpu / 10 == self.number() / 10 && gpu >= self.number()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not one of [`Target::ALL`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown target `{0}`; the targets are {targets}", targets = prose_list(Target::ALL, "and"))]
pub struct UnknownTarget(String);

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(name: &str) -> Result<Self, UnknownTarget> {
        let found = Self::ALL.iter().find(|target| target.name() == name);
        found.copied().ok_or_else(|| UnknownTarget(name.to_owned()))
    }
}

/// A set of targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TargetSet(u64);

impl TargetSet {
    /// Every target.
    pub const ALL: Self = Self::from_number(0);

    /// Exactly these targets.
    pub const fn of(targets: &[Target]) -> Self {
        match targets {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32).union(Self::of(rest)),
        }
    }

    /// Every target, plain or specific, whose [number](Target::number) is at least `number`.
    pub const fn from_number(number: u32) -> Self {
        let mut set = 0;
        let mut at = 0;
        while at < Target::ALL.len() {
            set |= ((Target::ALL[at].number() >= number) as u64) << at;
            at += 1;
        }
        Self(set)
    }

    /// The targets in either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether `target` is in the set.
    pub const fn contains(self, target: Target) -> bool {
        self.0 >> target as u32 & 1 != 0
    }

    /// Whether the set has no member.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members, in the order of [`Target::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Target> {
        Target::ALL.iter().copied().filter(move |&target| self.contains(target))
    }
}

impl FromIterator<Target> for TargetSet {
    fn from_iter<I: IntoIterator<Item = Target>>(targets: I) -> Self {
        Self(targets.into_iter().fold(0, |set, target| set | 1 << target as u32))
    }
}

impl fmt::Display for TargetSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.iter().next() {
            None => f.write_str("no target"),
            Some(_) if *self == Self::ALL => f.write_str("every target"),
            Some(first) if *self == Self::from_number(first.number()) => {
                write!(f, "{first} and later")
            }
            Some(_) => f.write_str(&prose_list(self.iter(), "and")),
        }
    }
}
