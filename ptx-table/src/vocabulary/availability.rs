//! Where something exists: on which targets, from which PTX version.

use std::{fmt, str::FromStr};

use super::{Target, TargetSet};

/// A version of the PTX ISA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u8);

impl Version {
    /// The first version that knows one of our targets.
    pub const OLDEST: Self = Self::new(6, 3);
    /// The version that the table describes.
    pub const LATEST: Self = Self::new(9, 5);

    /// The version `major.minor`; both are single digits.
    #[doc(hidden)]
    pub const fn new(major: u8, minor: u8) -> Self {
        Self(major * 10 + minor)
    }

    /// The 9 of 9.5.
    pub const fn major(self) -> u8 {
        self.0 / 10
    }

    /// The 5 of 9.5.
    pub const fn minor(self) -> u8 {
        self.0 % 10
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major(), self.minor())
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match *text.as_bytes() {
            [major @ b'0'..=b'9', b'.', minor @ b'0'..=b'9'] => {
                Ok(Self::new(major - b'0', minor - b'0'))
            }
            _ => Err(format!("`{text}` is not a PTX version such as {}", Self::LATEST)),
        }
    }
}

const TARGETS: usize = Target::ALL.len();
const NEVER: u8 = u8::MAX;

/// For each target, the lowest PTX version that has something there, if any does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Availability([u8; TARGETS]);

impl Availability {
    /// On every target, from the version that introduced the target.
    pub const EVERYWHERE: Self = Self::on(TargetSet::ALL);

    /// On these targets, from the version that introduced each.
    pub const fn on(targets: TargetSet) -> Self {
        let mut versions = [NEVER; TARGETS];
        let mut at = 0;
        while at < TARGETS {
            if targets.contains(Target::ALL[at]) {
                versions[at] = Target::ALL[at].since().0;
            }
            at += 1;
        }
        Self(versions)
    }

    /// The same targets, but not before PTX `major.minor`.
    #[must_use]
    pub const fn since(self, major: u8, minor: u8) -> Self {
        self.and(Self([Version::new(major, minor).0; TARGETS]))
    }

    /// Where both are available.
    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        self.merge(other, true)
    }

    /// Where either is available.
    #[must_use]
    pub const fn or(self, other: Self) -> Self {
        self.merge(other, false)
    }

    const fn merge(mut self, other: Self, later: bool) -> Self {
        let mut at = 0;
        while at < TARGETS {
            if (other.0[at] > self.0[at]) == later {
                self.0[at] = other.0[at];
            }
            at += 1;
        }
        self
    }

    /// The lowest version on `target`, or `None` if the target lacks it.
    #[inline]
    pub fn version_on(&self, target: Target) -> Option<Version> {
        Some(self.0[target as usize]).filter(|&version| version != NEVER).map(Version)
    }

    /// The lowest version on any target.
    pub fn lowest_version(&self) -> Option<Version> {
        Target::ALL.iter().filter_map(|&target| self.version_on(target)).min()
    }

    /// The targets that have it in some version.
    pub fn targets(&self) -> TargetSet {
        Target::ALL.iter().copied().filter(|&target| self.version_on(target).is_some()).collect()
    }
}

impl fmt::Display for Availability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.targets())?;
        self.lowest_version().map_or(Ok(()), |version| write!(f, ", from PTX {version}"))
    }
}
