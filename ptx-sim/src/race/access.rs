//! What is remembered of an access.

use crate::fault::Site;
use crate::machine::{Mask, WARP};

/// The threads with which a strong operation, such as an atomic or a fence, can synchronise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope {
    /// None: the access is weak.
    #[default]
    Weak,
    Block,
    Cluster,
    /// `.gpu` and `.sys`, which are the same with one device.
    Device,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Action {
    #[default]
    Read,
    Write,
    /// A write that depends on what was there, and tells its thread nothing, as `red` does.
    Reduce,
    /// A read and a write in one step, as `atom` does.
    Update,
}

/// The path by which an access reaches memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Proxy {
    #[default]
    Generic,
    /// Bulk copies, and the shared-memory operands of `wgmma` and `tcgen05`.
    Async,
    /// A tensor copy's read of its map.
    TensorMap,
    /// `ld.global.nc` and `ldu`, which no fence orders with a write.
    ReadOnly,
}

/// What an access is for, where the rules depend on that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    #[default]
    Data,
    /// `cp.async`.
    SmallCopy,
    /// The address that `tcgen05.alloc` stores.
    Allocation,
    MbarrierInit,
    /// An arrival, a wait, or a count of bytes. It is kept as a strong read.
    MbarrierUse,
    MbarrierInval,
}

impl Role {
    pub(crate) fn is_mbarrier(self) -> bool {
        match self {
            Self::MbarrierInit | Self::MbarrierUse | Self::MbarrierInval => true,
            Self::Data | Self::SmallCopy | Self::Allocation => false,
        }
    }
}

/// An access by some lanes of an agent, each of which makes all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) cluster: u32,
    /// From 1 on.
    pub(crate) time: u32,
    pub(crate) pc: u32,
    pub(crate) lanes: Mask,
    pub(crate) agent: u16,
    /// The warp that issued it. It is also the agent, unless a stream is.
    pub(crate) warp: u16,
    /// The rank of that warp's block.
    pub(crate) rank: u8,
    pub(crate) scope: Scope,
    pub(crate) action: Action,
    pub(crate) proxy: Proxy,
    pub(crate) role: Role,
    /// Whether the warp made it as a whole, as for `ldmatrix`, so that it is in every lane's past.
    pub(crate) is_collective: bool,
}

impl Access {
    /// The first of its lanes.
    #[inline]
    pub(crate) fn lane(&self) -> usize {
        self.lanes.trailing_zeros() as usize % WARP
    }

    pub(crate) fn site(&self) -> Site {
        Site { cluster: self.cluster, warp: self.warp, pc: self.pc }
    }

    /// Whether it is a thread's own weak read, as that of a plain `ld` is.
    pub(super) fn is_plain_load(&self) -> bool {
        (self.action, self.scope) == (Action::Read, Scope::Weak)
            && (self.proxy, self.role) == (Proxy::Generic, Role::Data)
            && self.agent == self.warp
            && !self.is_collective
    }

    #[inline]
    pub(crate) fn is_write(&self) -> bool {
        self.action != Action::Read
    }

    #[inline]
    pub(crate) fn is_strong(&self) -> bool {
        self.scope != Scope::Weak
    }

    /// The narrowest scope that holds the threads of both.
    #[inline]
    pub(crate) fn distance(&self, other: &Self) -> Scope {
        match (self.cluster == other.cluster, self.rank == other.rank) {
            (true, true) => Scope::Block,
            (true, false) => Scope::Cluster,
            (false, _) => Scope::Device,
        }
    }

    /// The manual's term for two accesses that need no order, since each is atomic for the other.
    #[inline]
    pub(super) fn is_morally_strong_with(&self, other: &Self) -> bool {
        self.scope.min(other.scope) >= self.distance(other)
            && self.proxy == other.proxy
            && self.role == other.role
    }

    /// Whether the two are morally strong with the same accesses, and need the same fences.
    #[inline]
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.scope, self.proxy, self.role) == (other.scope, other.proxy, other.role)
            && (!self.is_strong() || self.scope >= self.distance(other))
    }
}
