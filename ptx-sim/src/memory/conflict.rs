//! Puts a conflict between two accesses into words.

use super::Region;
use crate::fault::{FaultKind, Violation};
use crate::race::{Access, Conflict, Custom, Flaw, Proxy, Role};

/// As in "an earlier ...".
pub(crate) fn name(access: &Access) -> String {
    let verb = if access.is_write() { "write" } else { "read" };
    let manner = match (access.role, access.proxy) {
        (Role::MbarrierInit, _) => return "`mbarrier.init`".to_owned(),
        (Role::MbarrierInval, _) => return "`mbarrier.inval`".to_owned(),
        (Role::MbarrierUse, _) => return "use of an mbarrier".to_owned(),
        (_, Proxy::TensorMap) => return "read of a tensor map".to_owned(),
        (_, Proxy::ReadOnly) => "non-coherent ",
        (Role::SmallCopy, _) | (_, Proxy::Async) => "asynchronous ",
        (Role::Data | Role::Allocation, Proxy::Generic) => match access.agent == access.warp {
            false => "asynchronous ",
            true if access.is_strong() => "atomic ",
            true => "",
        },
    };
    format!("{manner}{verb}")
}

impl Flaw {
    pub(super) fn kind(self) -> FaultKind {
        match self {
            Self::Unordered | Self::Customary(_) | Self::NotReadOnly => FaultKind::Race,
            Self::NoProxyFence | Self::NoInitFence => FaultKind::MissingFence,
            Self::MbarrierLive | Self::MbarrierOverwritten => FaultKind::InvalidOperand,
        }
    }
}

fn explain(custom: Custom) -> &'static str {
    match custom {
        Custom::Aligned | Custom::Collective => {
            "their lanes meet at a collective or an aligned instruction, which orders no memory; \
             put `bar.warp.sync` there"
        }
        Custom::BlockScope => {
            "an mbarrier between them passes from one block to another with the scope `.cta`; give \
             the arrival `.release.cluster` and the wait `.acquire.cluster`"
        }
        Custom::RelaxedAtomic => {
            "a relaxed `atom` between them acquires nothing; make it `.acquire`, or put a fence \
             after it"
        }
    }
}

/// The narrowest `fence.proxy.async` that covers `region`, for the thread of `earlier`.
fn async_fence(region: Region, earlier: &Access) -> &'static str {
    match region {
        Region::Shared(owner) if owner == earlier.rank => "fence.proxy.async.shared::cta",
        Region::Shared(_) => "fence.proxy.async.shared::cluster",
        Region::Global => "fence.proxy.async.global",
        Region::Tensor(_) | Region::Local | Region::Parameters => "fence.proxy.async",
    }
}

/// `place` describes where in `region` the access `own` is.
#[cold]
pub(super) fn violation(
    conflict: Conflict,
    own: &Access,
    region: Region,
    place: &str,
) -> Violation {
    let Conflict { flaw, earlier, lane } = conflict;
    let this = name(own);
    let that = name(&earlier);
    let message = match flaw {
        Flaw::Unordered => format!("nothing orders this {this} and an earlier {that}, at {place}"),
        Flaw::Customary(custom) => format!(
            "the memory model does not order this {this} and an earlier {that}, at {place}: {}",
            explain(custom)
        ),
        Flaw::NoProxyFence if own.proxy == Proxy::TensorMap => format!(
            "this copy may not see an earlier {that} to its tensor map, at {place}: put \
             `fence.proxy.tensormap::generic.release` after the {that}, and then \
             `fence.proxy.tensormap::generic.acquire` for this map in the block that copies, both \
             with a scope that holds the two threads"
        ),
        Flaw::NoProxyFence => format!(
            "no proxy fence comes between an earlier {that} and this {this}, at {place}: put `{}` \
             after the {that} and before the barrier that follows it, or after that barrier in the \
             thread that issues this instruction",
            async_fence(region, &earlier)
        ),
        Flaw::NoInitFence => format!(
            "the mbarrier at {place} is used, but its initialisation has not been released: put \
             `fence.mbarrier_init.release.cluster` after the `mbarrier.init`, in the same thread \
             and before the relaxed barrier"
        ),
        Flaw::NotReadOnly => format!(
            "this {this} and an earlier {that} meet at {place}: `ld.global.nc` and `ldu` are only \
             for data that nothing in the kernel writes"
        ),
        Flaw::MbarrierLive => format!(
            "this {this} reuses the bytes of an mbarrier, at {place}: put `mbarrier.inval` before it"
        ),
        Flaw::MbarrierOverwritten => {
            format!("no mbarrier is at {place}: an earlier {that} has put other data there")
        }
    };
    let mut violation = Violation::new(flaw.kind(), message).in_lane(lane);
    violation.0.earlier = Some(earlier);
    violation
}
