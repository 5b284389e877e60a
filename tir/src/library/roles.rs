//! Warps that do different jobs.

use crate::ir::Op;
use crate::{Kernel, Modifier, Predicate, Reg, ptx};

const WARP: u32 = 32;
const WARPGROUP_WARPS: u32 = 4;
const REGISTER_FILE: u64 = 64 * 1024;

#[track_caller]
pub(super) fn from_lane_0(k: &Kernel, value: Reg<u32>) -> Reg<u32> {
    let uniform = k.reg::<u32>();
    ptx!(k, shfl.sync.idx.b32 uniform, value, 0, 31, 0xffffffff);
    uniform
}

/// The warp's index in a one-dimensional block of whole warps, in a form that ptxas knows to be
/// the same in every lane.
#[track_caller]
pub fn warp_index(k: &Kernel) -> Reg<u32> {
    from_lane_0(k, k.thread_index() / WARP)
}

/// True in one lane of the warp, the same one every time. The whole warp must execute it.
#[track_caller]
pub fn elect(k: &Kernel) -> Reg<bool> {
    let elected = k.reg::<bool>();
    ptx!(k, elect.sync _|elected, 0xffffffff);
    elected
}

/// How many registers each thread of a role has, by `setmaxnreg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegisterBudget {
    /// As many as it was launched with.
    Keep,
    /// Down to this many; the rest are free for other roles.
    Decrease(u32),
    /// Up to this many, once other roles have freed them.
    Increase(u32),
}

struct Role<'a> {
    warps: u32,
    registers: RegisterBudget,
    body: Box<dyn FnOnce(Reg<u32>) + 'a>,
}

/// Divides a one-dimensional block's warps among roles, from warp 0 up.
#[must_use = "roles are written by `dispatch`"]
pub struct WarpRoles<'a> {
    kernel: &'a Kernel,
    roles: Vec<Role<'a>>,
    warps: u32,
}

impl std::fmt::Debug for WarpRoles<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let roles = self.roles.iter().map(|role| (role.warps, role.registers));
        f.debug_list().entries(roles).finish()
    }
}

impl<'a> WarpRoles<'a> {
    /// No roles yet.
    pub fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, roles: Vec::new(), warps: 0 }
    }

    /// The next `warps` warps run what `body` writes. It gets each one's index within the role.
    #[track_caller]
    pub fn role(
        mut self,
        warps: u32,
        registers: RegisterBudget,
        body: impl FnOnce(Reg<u32>) + 'a,
    ) -> Self {
        let (first, end) = (self.warps, self.warps.saturating_add(warps));
        self.kernel.ensure(
            registers == RegisterBudget::Keep
                || [first, end].iter().all(|warp| warp.is_multiple_of(WARPGROUP_WARPS)),
            format_args!("only whole warpgroups can set their registers, not warps {first}..{end}"),
        );
        self.warps = end;
        self.roles.push(Role { warps, registers, body: Box::new(body) });
        self
    }

    /// Writes the roles, each on its own branch. They must account for every warp of the block, and
    /// for no more registers than it has, since a request for more would wait for ever.
    #[track_caller]
    pub fn dispatch(self) {
        let (k, threads) = (self.kernel, u64::from(self.warps) * u64::from(WARP));
        let launched = k.block_threads().unwrap_or(threads);
        k.ensure(
            launched == threads,
            format_args!("the roles have {threads} threads, but the block has {launched}"),
        );
        // A block starts with at most an equal share for each thread, in multiples of 8.
        let share = (REGISTER_FILE / threads.max(1) / 8 * 8).min(256);
        let wanted = self.roles.iter().map(|role| match role.registers {
            RegisterBudget::Keep => share * u64::from(role.warps),
            RegisterBudget::Decrease(count) | RegisterBudget::Increase(count) => {
                u64::from(count) * u64::from(role.warps)
            }
        });
        let (wanted, owned) =
            (wanted.fold(0, u64::saturating_add).saturating_mul(WARP.into()), share * threads);
        k.ensure(
            wanted <= owned,
            format_args!("the roles take {wanted} registers, but the block has {owned}"),
        );

        // Exclusive branches tell ptxas that no role needs another's registers.
        let (warp, count, mut first) = (warp_index(k), self.roles.len(), 0_u32);
        for (at, Role { warps, registers, body }) in self.roles.into_iter().enumerate() {
            let (end, is_last) = (first.saturating_add(warps), at + 1 == count);
            if !is_last {
                k.mark_if(Op::If, warp.lt(end).parts());
            }
            let change = match registers {
                RegisterBudget::Keep => None,
                RegisterBudget::Decrease(count) => Some((Modifier::Dec, count)),
                RegisterBudget::Increase(count) => Some((Modifier::Inc, count)),
            };
            if let Some((action, count)) = change {
                ptx!(k, setmaxnreg.{action}.sync.aligned.u32 count);
            }
            body(warp - first);
            if !is_last {
                k.mark(Op::Else);
            }
            first = end;
        }
        for _ in 1..count {
            k.mark(Op::End);
        }
    }
}
