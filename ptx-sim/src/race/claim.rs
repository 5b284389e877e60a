//! What a thread can know of a set of accesses, and how each kind of fence changes that.

use super::{Role, Scope};
use crate::memory::Region;

/// How far accesses have come through a release and acquire pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// They are ordered before the thread.
    Known,
    /// A release fence of this scope has followed them, so a strong write releases them.
    Fenced(Scope),
    /// A strong read has seen them released, so an acquire fence of this scope makes them known.
    Observed(Scope),
}

/// An order that the manual does not promise, but that shipped code relies on. The weakest is last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Custom {
    /// Lanes met at an aligned instruction that orders no memory.
    Aligned,
    /// An mbarrier passed from one block to another with the scope `.cta`.
    BlockScope,
    /// A relaxed `atom` saw a release, and no fence followed it.
    RelaxedAtomic,
    /// Lanes met at a collective such as `shfl`. It is relied on only to end their reads.
    Collective,
}

/// What an order rests on, from the firmest to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grounds {
    /// The memory model.
    Model,
    Custom(Custom),
    /// The instructions were executed earlier, which says nothing of what they did to memory.
    Execution,
}

/// The memory to which a fence is restricted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Objects {
    All,
    Global,
    /// The shared memory of the whole cluster.
    Shared,
    /// That of the block of this rank.
    SharedOf(u8),
    /// What `mbarrier.init` wrote.
    MbarrierInits,
    /// What `cp.async` read and wrote.
    SmallCopies,
}

impl Objects {
    pub(super) fn hold(self, region: Region, role: Role) -> bool {
        match self {
            Self::All => true,
            Self::Global => region == Region::Global,
            Self::Shared => matches!(region, Region::Shared(_)),
            Self::SharedOf(rank) => region == Region::Shared(rank),
            Self::MbarrierInits => role == Role::MbarrierInit,
            Self::SmallCopies => role == Role::SmallCopy,
        }
    }

    fn is_within(self, other: Self) -> bool {
        let is_shared = matches!(self, Self::SharedOf(_) | Self::MbarrierInits);
        // To take a copy's source for shared memory too can only miss a warning.
        let has_copies =
            self == Self::SmallCopies && matches!(other, Self::Shared | Self::SharedOf(_));
        self == other || other == Self::All || (is_shared && other == Self::Shared) || has_copies
    }

    fn intersection(self, other: Self) -> Option<Self> {
        let narrower = |(inner, outer): &(Self, Self)| inner.is_within(*outer);
        [(self, other), (other, self)].into_iter().find(narrower).map(|(inner, _)| inner)
    }
}

/// The proxy to which accesses are visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Generic,
    Async,
    /// None yet: they have passed the releasing fence of the tensor-map proxy, with this scope.
    ReleasedMaps(Scope),
    /// The tensor-map proxy of the block of `rank`, for the map at `address`. The scope is the
    /// narrower of the two fences'.
    AcquiredMap {
        address: u64,
        rank: u8,
        scope: Scope,
    },
}

/// Something that a thread knows of a set of accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Claim {
    pub(crate) stage: Stage,
    pub(crate) grounds: Grounds,
    pub(crate) objects: Objects,
    pub(crate) reach: Reach,
}

/// The methods are rules: each gives the claim that follows from this one, if any does.
impl Claim {
    /// Plain happens-before.
    pub(crate) const ORDERED: Self = Self {
        stage: Stage::Known,
        grounds: Grounds::Model,
        objects: Objects::All,
        reach: Reach::Generic,
    };

    pub(crate) const EXECUTED: Self = Self { grounds: Grounds::Execution, ..Self::ORDERED };

    /// Itself, if the accesses are ordered before the thread.
    pub(crate) fn known(self) -> Option<Self> {
        (self.stage == Stage::Known).then_some(self)
    }

    /// Across a step that has only these grounds.
    pub(crate) fn weakened(self, grounds: Grounds) -> Self {
        Self { grounds: self.grounds.max(grounds), ..self }
    }

    /// Across a step that orders execution and no memory.
    pub(crate) fn executed(self) -> Option<Self> {
        let is_plain = Self { grounds: Grounds::Model, ..self } == Self::ORDERED;
        is_plain.then_some(Self::EXECUTED)
    }

    /// Itself, unless it is of execution alone, which no fence makes any firmer.
    fn of_memory(self) -> Option<Self> {
        (self.grounds != Grounds::Execution).then_some(self)
    }

    fn restricted(self, objects: Objects) -> Option<Self> {
        Some(Self { objects: self.objects.intersection(objects)?, ..self })
    }

    /// At a release fence.
    pub(crate) fn fenced(self, scope: Scope, objects: Objects) -> Option<Self> {
        let claim = self.known()?.of_memory()?.restricted(objects)?;
        Some(Self { stage: Stage::Fenced(scope), ..claim })
    }

    /// For whoever acquires from a relaxed write, at a distance of `scope`.
    pub(crate) fn released_by_fence(self, scope: Scope) -> Option<Self> {
        let reaches = matches!(self.stage, Stage::Fenced(fence) if fence >= scope);
        reaches.then_some(Self { stage: Stage::Known, ..self })
    }

    /// At a relaxed read of what was released at a distance of `scope`.
    pub(crate) fn observed(self, scope: Scope) -> Option<Self> {
        Some(Self { stage: Stage::Observed(scope), ..self.known()?.of_memory()? })
    }

    /// At an acquire fence.
    pub(crate) fn acquired(self, scope: Scope, objects: Objects) -> Option<Self> {
        let reaches = matches!(self.stage, Stage::Observed(distance) if distance <= scope);
        reaches.then_some(Self { stage: Stage::Known, ..self })?.restricted(objects)
    }

    /// At a fence from the generic proxy to another.
    pub(crate) fn across_proxies(self, reach: Reach, objects: Objects) -> Option<Self> {
        let claim = self.known()?.of_memory()?.restricted(objects)?;
        (claim.reach == Reach::Generic).then_some(Self { reach, ..claim })
    }

    /// At the acquiring fence of the tensor-map proxy, which also ends an acquire pattern.
    pub(crate) fn acquired_map(self, address: u64, rank: u8, scope: Scope) -> Option<Self> {
        let claim = self.known().or_else(|| self.acquired(scope, Objects::All))?;
        let Reach::ReleasedMaps(released) = claim.reach else { return None };
        let reach = Reach::AcquiredMap { address, rank, scope: scope.min(released) };
        Some(Self { reach, ..claim })
    }

    /// Whether it means anything in another cluster.
    pub(super) fn leaves_cluster(self) -> bool {
        matches!(self.objects, Objects::All | Objects::Global)
            && !matches!(self.reach, Reach::AcquiredMap { .. })
            && self.grounds != Grounds::Execution
    }
}
