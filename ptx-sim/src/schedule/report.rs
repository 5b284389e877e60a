//! Puts faults into words and places.

use std::fmt::Write;

use super::cluster::Resident;
use super::strand::{State, Strand};
use super::warp::Flow;
use crate::fault::{Details, Fault, FaultKind, Place, Site, Violation};
use crate::machine::{Cluster, Launch, WarningKey, Warnings, Warp, WarpState};
use crate::program::{Instruction, Program};

/// How many groups of waiting threads a report lists.
const LISTED: usize = 12;

fn place(site: Site, lane: usize, launch: &Launch) -> Place {
    Place::new(site, lane, launch.program, &launch.geometry)
}

pub(super) fn fault(violation: Violation, launch: &Launch) -> Fault {
    let Details { kind, message, lane, site, earlier } = *violation.0;
    let site = site.expect("the scheduler places every violation");
    let earlier = earlier.map(|access| {
        let site = Site { cluster: access.cluster, warp: access.warp, pc: access.pc };
        place(site, access.lane(), launch)
    });
    let place = place(site, lane.unwrap_or_default(), launch);
    Fault { kind, message, place, earlier, is_warning: false }
}

pub(crate) fn describe_warnings(warnings: Warnings, launch: &Launch) -> Vec<(WarningKey, Fault)> {
    let describe = |(key, warning)| (key, Fault { is_warning: true, ..fault(warning, launch) });
    warnings.into_entries().map(describe).collect()
}

/// What a strand is doing, to follow "threads ...".
fn activity(strand: &Strand, program: &Program) -> String {
    match (strand.state, &program.ops[strand.pc as usize].instruction) {
        (State::Converging, _) => "wait for the rest of their warp".to_owned(),
        (State::Exchanging, _) => "wait for the other lanes of their member mask".to_owned(),
        (State::Meeting, _) => "wait for the rest of their warp at a barrier".to_owned(),
        (_, Instruction::Retry { waits_for, .. }) => format!("wait for {waits_for}"),
        (State::Ready | State::Yielded, _) => "loop".to_owned(),
    }
}

impl Flow {
    /// The fault of a warp whose strands all wait for each other.
    pub(super) fn stuck(&self, warp: &Warp) -> Violation {
        let program = warp.launch.program;
        let aligned = self.strands.iter().find(|strand| strand.state == State::Converging);
        let (kind, mut message) = match aligned {
            Some(_) => (FaultKind::DivergentBarrier, "the whole warp must execute this".to_owned()),
            None => (FaultKind::Deadlock, "the lanes of a warp wait for each other".to_owned()),
        };
        for strand in &self.strands {
            let activity = activity(strand, program);
            let line = program.describe_line(strand.pc);
            write!(message, "\n  lanes {:#010x} {activity} ({line})", strand.lanes).ok();
        }
        let blamed = aligned.unwrap_or(&self.strands[0]);
        Violation::new(kind, message).at(Site { pc: blamed.pc, ..warp.site() }, blamed.lanes)
    }
}

/// The operation at which a strand waits, and what for.
fn describe(
    strand: &Strand,
    (state, flow): &(WarpState, Flow),
    cluster: &Cluster,
    launch: &Launch,
) -> (u32, String) {
    let block = &cluster.blocks[usize::from(state.rank)];
    let ticket = flow.ticket.as_ref();
    let barrier = ticket.and_then(|ticket| block.barriers.describe(ticket, block.live_warps));
    let (pc, what) = match (barrier, strand.spin.watched) {
        (Some(barrier), _) => (strand.pc, format!("wait for {barrier}")),
        (None, Some((at, pc))) => match cluster.mbarriers.get(&at) {
            Some(mbarrier) => (pc, format!("wait for the mbarrier at {at}, {mbarrier}")),
            None => (pc, format!("poll {}", launch.describe(at))),
        },
        (None, None) => (strand.pc, activity(strand, launch.program)),
    };
    (pc, format!("{what} ({})", launch.program.describe_line(pc)))
}

/// A fault that says what every thread in flight is waiting for.
pub(super) fn waits(
    kind: FaultKind,
    summary: &str,
    residents: &[Resident],
    launch: &Launch,
) -> Violation {
    let mut residents: Vec<_> = residents.iter().collect();
    residents.sort_by_key(|resident| resident.cluster.index);
    // The first thread of each group, what the group does, and its size.
    let mut groups: Vec<(Site, usize, String, u32)> = Vec::new();
    for Resident { cluster, warps, .. } in residents {
        for warp in warps {
            for strand in &warp.1.strands {
                let (pc, what) = describe(strand, warp, cluster, launch);
                let threads = strand.lanes.count_ones();
                let site = Site { cluster: cluster.index, warp: warp.0.id, pc };
                match groups.iter_mut().take(LISTED).find(|group| group.2 == what) {
                    Some(group) => group.3 += threads,
                    None => {
                        groups.push((site, strand.lanes.trailing_zeros() as usize, what, threads))
                    }
                }
            }
        }
    }
    let mut message = summary.to_owned();
    for (site, lane, what, threads) in groups.iter().take(LISTED) {
        let Place { block: [bx, by, bz], thread: [tx, ty, tz], .. } = place(*site, *lane, launch);
        let first = format!("block ({bx}, {by}, {bz}), thread ({tx}, {ty}, {tz})");
        write!(message, "\n  {threads} thread(s) from {first} {what}").ok();
    }
    if groups.len() > LISTED {
        message += "\n  and more";
    }
    let nowhere = (Site { cluster: 0, warp: 0, pc: 0 }, 0);
    let (site, lane) = groups.first().map_or(nowhere, |group| (group.0, group.1));
    Violation::new(kind, message).at(site, 1 << lane)
}
