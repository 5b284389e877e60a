//! What a launch cost, line by line.

mod occupancy;
mod report;
mod rules;
mod tally;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use occupancy::{Occupancy, Resource, Usage};
use ptx_table::{Form, ModifierClass, Target};
pub(crate) use tally::Touch;
pub(super) use tally::{Tallies, Tally};

use crate::machine::{Launch, WARP, lanes_of};
use crate::numeric::Format;
use crate::{Place, SourceLine};

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What some statements cost, summed over every time that they ran.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counts {
            fn add(&mut self, other: &Self) {
                $(self.$name += other.$name;)*
            }

            /// Each field, with its name.
            #[doc(hidden)]
            pub fn fields(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($name), self.$name)),*]
            }
        }
    };
}

counts! {
    /// PTX instructions, each counted once for a warp.
    instructions,
    /// The lanes that executed them. A lane whose guard is false does not count.
    active_lanes,
    /// The passes that shared memory took to serve them.
    shared_wavefronts,
    /// What it would have taken with no bank conflict.
    ideal_shared_wavefronts,
    /// The 32-byte sectors of global memory that they touched.
    global_sectors,
    /// The sectors that would have held the bytes that they used.
    ideal_global_sectors,
    /// The multiplications and additions of tensor cores.
    tensor_flops,
    /// The floating-point additions, subtractions and multiplications of single threads.
    scalar_flops,
    /// What asynchronous copies moved.
    bytes_copied,
}

impl Counts {
    /// The share of a warp's 32 lanes that were active, from 0 to 1.
    pub fn active_share(&self) -> f64 {
        self.active_lanes as f64 / (self.instructions.max(1) * WARP as u64) as f64
    }

    /// The wavefronts and the sectors beyond the ideal, together.
    pub fn excess(&self) -> u64 {
        let wavefronts = self.shared_wavefronts - self.ideal_shared_wavefronts;
        wavefronts + (self.global_sectors - self.ideal_global_sectors)
    }

    /// FLOPs for each byte of the sectors touched, if there were any. No cache is modelled.
    pub fn arithmetic_intensity(&self) -> Option<f64> {
        let flops = self.tensor_flops + self.scalar_flops;
        let bytes = self.global_sectors * rules::SECTOR_BYTES;
        (bytes > 0).then(|| flops as f64 / bytes as f64)
    }
}

/// Lanes that need different words of the same banks at once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BankConflict {
    /// How many wavefronts they take, where one would do.
    pub ways: u32,
    /// The lanes, in rising order.
    pub lanes: Vec<u32>,
    /// The banks in which they meet.
    pub banks: Vec<u32>,
    /// The statement, and the first of those threads.
    pub place: Place,
}

/// A line of the source, or of the PTX where that has no line information.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// The line of the source. It has no column.
    pub source: Option<SourceLine>,
    /// The PTX line of its costliest statement.
    pub ptx_line: u32,
    /// That statement.
    pub text: String,
    /// What all its statements cost.
    pub counts: Counts,
    /// The conflict that took the most wavefronts, if it had one.
    pub worst_conflict: Option<BankConflict>,
}

/// What one launch cost. These are counts, and say nothing of time.
///
/// It prints as a table of its worst lines, and with `{:#}` of all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The kernel's name.
    pub kernel: String,
    /// The GPU that [occupancy](Self::occupancy) is worked out for.
    pub target: Target,
    /// The grid, in blocks.
    pub grid: [u32; 3],
    /// A block, in threads.
    pub block: [u32; 3],
    /// A block's static and dynamic shared memory.
    pub shared_bytes: u32,
    /// What ptxas says of the kernel, if it was asked and found. The simulator does not ask.
    pub usage: Option<Usage>,
    /// The sum of all lines.
    pub totals: Counts,
    /// The lines that ran: those with the most [excess](Counts::excess) first, and then those with
    /// the most instructions.
    pub lines: Vec<Line>,
    /// The module's text.
    #[doc(hidden)]
    pub ptx: String,
}

/// The operations that each lane does at a statement of this form.
fn scalar_flops(form: &Form) -> u64 {
    let each = match form.entry().name {
        "add" | "sub" | "mul" => 1,
        "fma" | "mad" => 2,
        _ => return 0,
    };
    let ty = form.modifiers_of(ModifierClass::Type).next();
    ty.and_then(Format::of).map_or(0, |(_, packed)| each * u64::from(packed))
}

/// The same line, with no column in it or in the calls that it was inlined at.
fn whole_line(source: SourceLine) -> SourceLine {
    let inlined_at = source.inlined_at.map(|caller| Box::new(whole_line(*caller)));
    SourceLine { column: 0, inlined_at, ..source }
}

/// What orders lines, and the statements of a line. One that accesses memory or multiplies matrices
/// says more about its line than the arithmetic around it.
fn weight(counts: &Counts) -> [u64; 3] {
    let work = counts.shared_wavefronts + counts.global_sectors + counts.tensor_flops;
    [counts.excess(), counts.instructions, work]
}

impl Line {
    fn new(statements: &[(u32, Tally)], launch: &Launch) -> Self {
        let program = launch.program;
        let mut all = Tally::default();
        statements.iter().for_each(|(_, tally)| all.add(tally));
        let costliest = statements.iter().max_by_key(|(_, tally)| {
            let [excess, instructions, work] = weight(&tally.counts);
            [excess, work, instructions]
        });
        let pc = costliest.map_or(0, |&(pc, _)| pc);
        let members = |mask| lanes_of(mask).map(|member| member as u32).collect();
        let worst_conflict = all.worst.map(|(phase, site)| {
            let lane = phase.lanes.trailing_zeros() as usize;
            BankConflict {
                ways: phase.wavefronts,
                lanes: members(phase.lanes),
                banks: members(phase.banks),
                place: Place::new(site, lane, program, &launch.geometry),
            }
        });
        Self {
            source: program.source(pc).map(whole_line),
            ptx_line: program.line(pc),
            text: program.statement(pc),
            counts: all.counts,
            worst_conflict,
        }
    }
}

impl Profile {
    pub(super) fn new(kernel: &str, tallies: &Tallies, launch: &Launch) -> Self {
        let program = launch.program;
        let mut by_line = BTreeMap::<String, Vec<(u32, Tally)>>::new();
        let mut totals = Counts::default();
        for (pc, mut tally) in (0..).zip(tallies.0.iter().copied()) {
            if tally.counts.instructions == 0 || launch.origin(pc).is_none() {
                continue;
            }
            let each = launch.form(pc).map_or(0, scalar_flops);
            tally.counts.scalar_flops = tally.counts.active_lanes * each;
            totals.add(&tally.counts);
            let line = match program.source(pc) {
                Some(source) => whole_line(source).to_string(),
                None => program.line(pc).to_string(),
            };
            by_line.entry(line).or_default().push((pc, tally));
        }
        let mut lines = Vec::from_iter(by_line.values().map(|it| Line::new(it, launch)));
        lines.sort_unstable_by_key(|line| (Reverse(weight(&line.counts)), line.ptx_line));
        let geometry = &launch.geometry;
        let own = program.module.target;
        // The module's own target also says which instructions ptxas must take.
        let is_own = own.number() == launch.architecture.number();
        Self {
            kernel: kernel.to_owned(),
            target: if is_own { own } else { launch.architecture },
            grid: geometry.grid,
            block: geometry.block,
            shared_bytes: launch.static_shared_bytes + geometry.dynamic_shared_bytes,
            usage: None,
            totals,
            lines,
            ptx: program.text.clone(),
        }
    }
}
