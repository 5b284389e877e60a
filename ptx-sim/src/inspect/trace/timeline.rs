//! Keeps what warps wait for, copy and multiply, in the order in which it happens.
//!
//! # Invariants
//!
//! - Each event has a tick of its own. A slice lasts for one tick, but a wait from its first try to
//!   its end.
//! - A warp has at most one open wait, so the slices of its track nest.
//! - The slices and arrows that are kept number at most [`KEPT`]: the first half, and the latest.
//!   Beside those there is one slice for each warp that had not exited when the launch stopped.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use crate::fault::Site;
use crate::machine::Ticket;
use crate::prelude::*;

const KEPT: usize = 100_000;
/// The latest arrivals that are remembered for each meeting.
const ARRIVALS: usize = 2048;

/// Something with phases, at which some warps arrive and others wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meeting {
    Mbarrier(Location),
    Cluster,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::inspect) enum Activity {
    Wait,
    /// A wait that was still open when the launch stopped.
    EndlessWait,
    /// Where any other warp was by then.
    Stop,
    /// The last tick of a wait that blocked.
    Waking,
    Arrival,
    /// An asynchronous operation tells an mbarrier that it is complete.
    Completion,
    Copy,
    Multiply,
}

pub(super) struct Slice {
    pub(super) site: Site,
    pub(super) activity: Activity,
    /// Its first tick, which also tells it from all others.
    pub(super) start: u64,
    /// Its last tick.
    pub(super) end: u64,
    /// How many like events in a row it stands for.
    pub(super) count: u32,
    pub(super) meeting: Option<Meeting>,
    /// The arrivals that ended it, each by its tick.
    pub(super) causes: Vec<u64>,
}

impl Slice {
    /// Whether its arrows need a slice of their own to end on, at its last tick. Perfetto turns an
    /// arrow round if it ends on a slice that began before the arrow did.
    pub(super) fn has_waking(&self) -> bool {
        !self.causes.is_empty() && self.end > self.start + 1
    }

    fn size(&self) -> usize {
        1 + usize::from(self.has_waking()) + self.causes.len()
    }
}

/// A timeline that has ended.
pub(in crate::inspect) struct Record {
    pub(super) slices: Vec<Slice>,
    /// How many slices are missing from its middle.
    pub(super) dropped: u64,
}

#[derive(Clone, Copy)]
struct Arrival {
    tick: u64,
    warp: u16,
    phase: u32,
}

/// What is remembered of a cluster while it runs.
#[derive(Default)]
struct Running {
    /// By warp, where it was last if it has not exited, and its open wait.
    warps: Vec<(Option<Site>, Option<Slice>)>,
    meetings: Vec<(Meeting, VecDeque<Arrival>)>,
    barriers: Vec<(Ticket, Vec<Arrival>)>,
}

impl Running {
    fn arrivals(&mut self, meeting: Meeting) -> &mut VecDeque<Arrival> {
        let at = self.meetings.iter().position(|(known, _)| *known == meeting);
        let at = at.unwrap_or_else(|| {
            self.meetings.push((meeting, VecDeque::new()));
            self.meetings.len() - 1
        });
        &mut self.meetings[at].1
    }

    fn barrier(&mut self, ticket: &Ticket) -> &mut Vec<Arrival> {
        // A ticket that nobody else holds is of a barrier that all its warps have left.
        self.barriers.retain(|(ticket, _)| Rc::strong_count(ticket) > 1);
        let at = self.barriers.iter().position(|(known, _)| Rc::ptr_eq(known, ticket));
        let at = at.unwrap_or_else(|| {
            self.barriers.push((ticket.clone(), Vec::new()));
            self.barriers.len() - 1
        });
        &mut self.barriers[at].1
    }
}

#[derive(Default)]
pub(in crate::inspect) struct Timeline {
    now: u64,
    first: Vec<Slice>,
    latest: VecDeque<Slice>,
    /// The sizes of those two.
    sizes: [usize; 2],
    dropped: u64,
    clusters: BTreeMap<u32, Running>,
}

impl Timeline {
    fn cluster(&mut self, index: u32) -> &mut Running {
        self.clusters.entry(index).or_default()
    }

    fn warp(&mut self, site: Site) -> &mut (Option<Site>, Option<Slice>) {
        let warps = &mut self.cluster(site.cluster).warps;
        let index = usize::from(site.warp);
        warps.resize_with(warps.len().max(index + 1), Default::default);
        &mut warps[index]
    }

    fn begin(&mut self, site: Site, activity: Activity, meeting: Option<Meeting>) -> Slice {
        self.now += 1;
        let start = self.now;
        Slice { site, activity, start, end: start, count: 1, meeting, causes: Vec::new() }
    }

    fn keep(&mut self, slice: Slice) {
        let [first, latest] = &mut self.sizes;
        if self.latest.is_empty() && *first + slice.size() <= KEPT / 2 {
            *first += slice.size();
            return self.first.push(slice);
        }
        *latest += slice.size();
        self.latest.push_back(slice);
        while *latest > KEPT / 2
            && let Some(oldest) = self.latest.pop_front()
        {
            *latest -= oldest.size();
            self.dropped += 1;
        }
    }

    /// Adds an event of one tick, and returns the tick. If the event just before it was the same
    /// warp's and was at a statement that `is_alike`, the two become one.
    fn mark(
        &mut self,
        site: Site,
        (activity, meeting): (Activity, Option<Meeting>),
        is_alike: &dyn Fn(u32) -> bool,
    ) -> u64 {
        if let Some(last) = self.latest.back_mut().or(self.first.last_mut())
            && (last.start, last.activity, last.meeting) == (self.now, activity, meeting)
            && (last.site.cluster, last.site.warp) == (site.cluster, site.warp)
            && is_alike(last.site.pc)
        {
            last.count = last.count.saturating_add(1);
        } else {
            let slice = self.begin(site, activity, meeting);
            self.keep(slice);
        }
        self.now
    }

    pub(in crate::inspect) fn act(&mut self, warp: &Warp, activity: Activity) {
        let form = warp.launch.form(warp.pc);
        self.mark(warp.site(), (activity, None), &|pc| warp.launch.form(pc) == form);
    }

    /// `lanes` are about to execute the warp's operation.
    pub(in crate::inspect) fn step(&mut self, warp: &Warp, lanes: Mask) {
        let site = warp.site();
        self.warp(site).0 = Some(site);
        if lanes == 0 {
            return;
        }
        let name = warp.launch.form(warp.pc).map_or("", |form| form.entry().name);
        match &warp.launch.program.ops[warp.pc as usize].instruction {
            Instruction::Return | Instruction::Exit if lanes == warp.state.live => {
                // It may have given up on a test that failed.
                self.pass(site);
                self.warp(site).0 = None;
            }
            // The warpgroup meets there as at a barrier.
            Instruction::Wait { queue: Queue::Warpgroup, .. } => {}
            // The simulator does the work that these wait for at once, so they never block.
            _ if name.contains("wait_group") || name.ends_with("wait_all") => {
                self.act(warp, Activity::Wait);
            }
            _ if name.starts_with("tcgen05.wait") => self.act(warp, Activity::Wait),
            _ if name == "tcgen05.cp" => self.act(warp, Activity::Copy),
            _ => {}
        }
    }

    /// Opens a wait, unless the warp is in this one already. Any other that is open ends.
    pub(in crate::inspect) fn wait(&mut self, site: Site, meeting: Option<Meeting>) {
        // A loop may try one mbarrier at several statements.
        let is_same = |open: &Slice| match meeting {
            Some(Meeting::Mbarrier(_)) => open.meeting == meeting,
            Some(Meeting::Cluster) | None => open.site == site,
        };
        if !self.warp(site).1.as_ref().is_some_and(is_same) {
            self.pass(site);
            self.warp(site).1 = Some(self.begin(site, Activity::Wait, meeting));
        }
    }

    /// Ends the warp's open wait.
    pub(in crate::inspect) fn pass(&mut self, site: Site) {
        if let Some(wait) = self.warp(site).1.take() {
            self.now += 1;
            self.keep(Slice { end: self.now, ..wait });
        }
    }

    fn explain(&mut self, site: Site, causes: Vec<u64>) {
        self.warp(site).1.iter_mut().for_each(|wait| wait.causes.extend(&causes));
    }

    pub(in crate::inspect) fn enter_barrier(&mut self, site: Site, ticket: &Ticket, waits: bool) {
        let tick = self.mark(site, (Activity::Arrival, None), &|_| false);
        let arrival = Arrival { tick, warp: site.warp, phase: 0 };
        self.cluster(site.cluster).barrier(ticket).push(arrival);
        if waits {
            self.wait(site, None);
        }
    }

    pub(in crate::inspect) fn leave_barrier(&mut self, site: Site, ticket: &Ticket) {
        let arrivals = self.cluster(site.cluster).barrier(ticket).iter();
        let causes = arrivals.filter(|it| it.warp != site.warp).map(|it| it.tick).collect();
        self.explain(site, causes);
        self.pass(site);
    }

    pub(in crate::inspect) fn arrive(
        &mut self,
        site: Site,
        activity: Activity,
        meeting: Meeting,
        phase: u32,
    ) {
        let tick = self.mark(site, (activity, Some(meeting)), &|pc| pc == site.pc);
        let arrivals = self.cluster(site.cluster).arrivals(meeting);
        if arrivals.back().is_none_or(|last| (last.tick, last.phase) != (tick, phase)) {
            arrivals.push_back(Arrival { tick, warp: site.warp, phase });
        }
        // Only the phase before this one can still be waited for.
        while arrivals.len() > ARRIVALS || phase.wrapping_sub(arrivals[0].phase) > 1 {
            arrivals.pop_front();
        }
    }

    pub(in crate::inspect) fn test(
        &mut self,
        site: Site,
        meeting: Meeting,
        phase: u32,
        is_over: bool,
    ) {
        self.wait(site, Some(meeting));
        if !is_over {
            return;
        }
        // All warps come to the cluster's barrier, and none waits for itself.
        let is_own = |arrival: &Arrival| meeting == Meeting::Cluster && arrival.warp == site.warp;
        let arrivals = self.cluster(site.cluster).arrivals(meeting).iter();
        let ended = arrivals.filter(|it| it.phase.wrapping_add(1) == phase && !is_own(it));
        let causes = ended.map(|arrival| arrival.tick).collect();
        self.explain(site, causes);
        // The scheduler ends the wait for the cluster, as it does all that it retries.
        if meeting != Meeting::Cluster {
            self.pass(site);
        }
    }

    pub(in crate::inspect) fn forget(&mut self, cluster: u32, meeting: Meeting) {
        self.cluster(cluster).arrivals(meeting).clear();
    }

    pub(in crate::inspect) fn end_cluster(&mut self, cluster: u32) {
        self.clusters.remove(&cluster);
    }

    pub(in crate::inspect) fn finish(mut self) -> Record {
        let mut unfinished = Vec::new();
        for cluster in std::mem::take(&mut self.clusters).into_values() {
            for (place, wait) in cluster.warps {
                unfinished.extend(match wait {
                    Some(wait) => Some(Slice { activity: Activity::EndlessWait, ..wait }),
                    None => place.map(|site| self.begin(site, Activity::Stop, None)),
                });
            }
        }
        unfinished.iter_mut().for_each(|slice| slice.end = self.now + 1);
        let mut slices = self.first;
        slices.extend(self.latest);
        slices.extend(unfinished);
        Record { slices, dropped: self.dropped }
    }
}
