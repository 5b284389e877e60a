//! Warps that do different jobs.

use ptx_table::{REGISTER_GRAIN, WARP_THREADS as WARP, registers_per_thread, starting_registers};

use crate::ir::{Op, Site};
use crate::{Finding, FindingKind, Kernel, Modifier, Predicate, Reg, ptx, special};

pub(super) const WARPGROUP_WARPS: u32 = 4;

/// The thread's index in the block, in the order in which threads are put into warps.
#[track_caller]
fn thread_rank(k: &Kernel) -> Reg<u32> {
    if k.relies_on_flat_block() {
        return k.thread_index();
    }
    let plane = k.read_special(special::TID_Z) * k.read_special(special::NTID_Y);
    let row = plane + k.read_special(special::TID_Y);
    row * k.read_special(special::NTID_X) + k.thread_index()
}

#[track_caller]
pub(super) fn from_lane_0(k: &Kernel, value: Reg<u32>) -> Reg<u32> {
    let uniform = k.reg::<u32>();
    ptx!(k, shfl.sync.idx.b32 uniform, value, 0, 31, 0xffffffff);
    uniform
}

/// The warp's index in a block of whole warps, in a form that ptxas knows to be the same in every
/// lane.
#[track_caller]
pub fn warp_index(k: &Kernel) -> Reg<u32> {
    from_lane_0(k, thread_rank(k) / WARP)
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

impl RegisterBudget {
    /// The `setmaxnreg` that it takes.
    fn change(self) -> Option<(Modifier, u32)> {
        match self {
            Self::Keep => None,
            Self::Decrease(count) => Some((Modifier::Dec, count)),
            Self::Increase(count) => Some((Modifier::Inc, count)),
        }
    }
}

struct Role<'a> {
    warps: u32,
    registers: RegisterBudget,
    body: Box<dyn FnOnce(Reg<u32>) + 'a>,
}

/// Divides a block's warps among roles, from warp 0 up.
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
        let first = self.warps;
        let end = self.warps.saturating_add(warps);
        self.kernel.ensure(
            registers == RegisterBudget::Keep
                || [first, end].iter().all(|warp| warp.is_multiple_of(WARPGROUP_WARPS)),
            format_args!("only whole warpgroups can set their registers, not warps {first}..{end}"),
        );
        self.warps = end;
        self.roles.push(Role { warps, registers, body: Box::new(body) });
        self
    }

    /// Writes the roles, each on its own branch.
    ///
    /// They must account for every warp of the block. Where its size is known only at run time, a
    /// block of another size traps. They must also fit the registers that the launch starts with,
    /// since a request for more would wait for ever. Budgets imply
    /// [`min_blocks(1)`](crate::Launch::min_blocks), without which ptxas ignores them.
    #[track_caller]
    pub fn dispatch(self) {
        let k = self.kernel;
        let threads = self.warps.saturating_mul(WARP);
        match k.block_threads() {
            Some(launched) => {
                _ = k.ensure(
                    launched == u64::from(threads),
                    format_args!("the roles have {threads} threads, but the block has {launched}"),
                );
            }
            None => {
                let row = k.read_special(special::NTID_X);
                let plane = row * k.read_special(special::NTID_Y);
                let launched = plane * k.read_special(special::NTID_Z);
                // An `assert` would be a call, and ptxas serialises `wgmma` in a kernel that has one.
                ptx!(k, @(launched.ne(threads)) trap);
            }
        }
        self.check_budgets(threads);

        // Exclusive branches tell ptxas that no role needs another's registers.
        let warp = warp_index(k);
        let count = self.roles.len();
        let mut first = 0_u32;
        for (at, Role { warps, registers, body }) in self.roles.into_iter().enumerate() {
            let end = first.saturating_add(warps);
            let is_last = at + 1 == count;
            if !is_last {
                k.open_if(warp.lt(end).parts());
            }
            if let Some((action, count)) = registers.change() {
                ptx!(k, setmaxnreg.{action}.sync.aligned.u32 count);
            }
            body(warp - first);
            if !is_last {
                k.mark(Op::Else, None);
            }
            first = end;
        }
        for _ in 1..count {
            k.close();
        }
    }

    /// Gives the launch the attributes from which ptxas takes its count of registers, and returns
    /// the most that they allow a thread. `None` outside a `device_entry`.
    fn bound_launch(&self, threads: u32) -> Option<u32> {
        let is_constant = self.kernel.block_threads().is_some();
        self.kernel.with_attributes(|attributes| {
            if let Some(registers) = attributes.max_registers {
                return registers.checked_next_multiple_of(REGISTER_GRAIN).unwrap_or(registers);
            }
            if !is_constant {
                attributes.max_threads.get_or_insert(threads);
            }
            let blocks = *attributes.min_blocks.get_or_insert(1);
            registers_per_thread(attributes.max_threads.unwrap_or(threads), blocks)
        })
    }

    #[track_caller]
    fn check_budgets(&self, threads: u32) {
        let changes = || self.roles.iter().filter_map(|role| role.registers.change());
        let requests: Vec<_> =
            changes().map(|(action, count)| (action == Modifier::Inc, count)).collect();
        if requests.is_empty() {
            return;
        }
        let place = Site::caller().locate("");
        let report = |finding| self.kernel.draft().findings.push(finding);
        let Some(limit) = self.bound_launch(threads) else {
            let message = "these budgets cannot be checked against the launch, and may hang";
            let finding = Finding::new(FindingKind::Range, place, message);
            return report(finding.help("dispatch in the `device_entry` itself").into_warning());
        };
        let start = starting_registers(limit, &requests);
        let wanted = self.roles.iter().map(|role| {
            let count = role.registers.change().map_or(start, |(_, count)| count);
            u128::from(count) * u128::from(role.warps) * u128::from(WARP)
        });
        let wanted: u128 = wanted.sum();
        let owned = u128::from(start) * u128::from(threads);
        let goes_wrong_way = |&(action, count): &(Modifier, u32)| {
            if action == Modifier::Dec { count > start } else { count < start }
        };
        let message = match changes().find(goes_wrong_way) {
            _ if start > registers_per_thread(threads, 1) => {
                format!("a multiprocessor lacks the registers to start {threads} such threads")
            }
            Some((Modifier::Dec, count)) => {
                format!("a role cannot decrease its registers to {count}")
            }
            Some((_, count)) => format!("a role cannot increase its registers to {count}"),
            None if wanted > owned => {
                format!("the roles take {wanted} registers, but the block has {owned}")
            }
            None => return,
        };
        let help = format!(
            "each thread starts with {start}; change the budgets, or the launch's `min_blocks`, \
             `max_threads` or `max_registers`"
        );
        report(Finding::new(FindingKind::Range, place, message).help(help));
    }
}
