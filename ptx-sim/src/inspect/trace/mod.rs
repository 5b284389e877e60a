//! A launch as a timeline, in the Trace Event Format that Perfetto opens.

mod timeline;

use std::collections::BTreeMap;
use std::fmt;

pub(crate) use timeline::Meeting;
use timeline::Slice;
pub(super) use timeline::{Activity, Record, Timeline};

use super::triple;
use crate::fault::Site;
use crate::machine::Launch;

const AXIS: &str = "the axis is order, not time";
/// The most characters of any one text, since each is repeated in many events.
const LONGEST: usize = 200;
/// Perfetto wants the numbers of threads to differ from those of processes.
const FIRST_THREAD: usize = 1_000_000;

/// What each warp of a launch waited for, copied and multiplied, and in which order.
///
/// It prints as JSON that <https://ui.perfetto.dev> opens.
#[derive(Clone)]
pub struct Trace(String);

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Trace({} bytes)", self.0.len())
    }
}

/// A JSON string. Nothing in a name can end it, or pass for markup.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars().take(LONGEST) {
        match character {
            ..' ' | '"' | '\\' | '<' | '>' => quoted += &format!("\\u{:04x}", character as u32),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// Ticks are two units apart, so that no slice ends where the next starts.
fn time(tick: u64) -> u64 {
    2 * tick
}

/// Writes events, and numbers blocks and warps as it meets them.
struct Writer<'a> {
    kernel: &'a str,
    launch: &'a Launch<'a>,
    events: Vec<String>,
    /// By cluster and rank.
    blocks: BTreeMap<(u32, u32), usize>,
    /// By cluster and warp.
    warps: BTreeMap<(u32, u32), usize>,
}

impl Writer<'_> {
    fn describe(&mut self, what: &str, track: &str, name: &str, order: u64) {
        let start = format!(r#"{{"ph":"M",{track},"name":"{what}"#);
        self.events.push(format!(r#"{start}_name","args":{{"name":{}}}}}"#, quoted(name)));
        self.events.push(format!(r#"{start}_sort_index","args":{{"sort_index":{order}}}}}"#));
    }

    /// The fields that put an event on its warp's track.
    fn track(&mut self, site: Site) -> String {
        let geometry = self.launch.geometry;
        let warp = u32::from(site.warp);
        let rank = warp / geometry.warps_per_block();
        let blocks = self.blocks.len();
        let warps = self.warps.len();
        let block = *self.blocks.entry((site.cluster, rank)).or_insert(blocks);
        let thread = *self.warps.entry((site.cluster, warp)).or_insert(warps);
        let track = format!(r#""pid":{},"tid":{}"#, block + 1, FIRST_THREAD + thread);
        if block == blocks {
            let id = triple(geometry.block_id(site.cluster, rank));
            let name = format!("block {id}, where {AXIS}: {}", self.kernel);
            let first = u64::from(site.cluster) * u64::from(geometry.blocks_per_cluster());
            self.describe("process", &track, &name, first + u64::from(rank));
        }
        if thread == warps {
            let index = warp % geometry.warps_per_block();
            self.describe("thread", &track, &format!("warp {index}"), index.into());
        }
        track
    }

    fn slice(&mut self, slice: &Slice) {
        let (category, verb) = match slice.activity {
            Activity::Wait => ("wait", "wait"),
            Activity::EndlessWait => ("wait", "wait that never ends"),
            Activity::Waking => ("wait", "wake"),
            Activity::Stop => ("stop", "stopped at"),
            Activity::Arrival => ("arrival", "arrive"),
            Activity::Completion => ("arrival", "complete"),
            Activity::Copy => ("copy", "copy"),
            Activity::Multiply => ("multiply", "multiply"),
        };
        let program = self.launch.program;
        let pc = slice.site.pc;
        let statement = program.statement(pc);
        let opcode = statement.split_whitespace().next().unwrap_or_default();
        let mut details = format!(r#""ptx_line":{},"count":{}"#, program.line(pc), slice.count);
        if let Some(source) = program.source(pc) {
            details += &format!(r#","source":{}"#, quoted(&source.to_string()));
        }
        if let Some(Meeting::Mbarrier(at)) = slice.meeting {
            details += &format!(r#","mbarrier":{}"#, quoted(&self.launch.describe(at)));
        }
        let name = quoted(&format!("{verb}: {opcode}"));
        let track = self.track(slice.site);
        let start = time(slice.start);
        let length = time(slice.end) + 1 - start;
        let head = format!(r#""ph":"X",{track},"ts":{start},"dur":{length},"cat":"{category}""#);
        self.events.push(format!(r#"{{{head},"name":{name},"args":{{{details}}}}}"#));
    }

    fn arrow(&mut self, arrival: &Slice, wait: &Slice) {
        let common = format!(r#""id":{},"cat":"arrival","name":"ends""#, self.events.len());
        let ends =
            [(r#""s""#, arrival.site, arrival.start), (r#""f","bp":"e""#, wait.site, wait.end)];
        for (phase, site, tick) in ends {
            let track = self.track(site);
            self.events.push(format!(r#"{{"ph":{phase},{track},"ts":{},{common}}}"#, time(tick)));
        }
    }
}

impl Trace {
    pub(super) fn new(kernel: &str, record: Record, launch: &Launch) -> Self {
        let Record { mut slices, dropped } = record;
        let waking = |wait: &Slice| Slice {
            activity: Activity::Waking,
            start: wait.end,
            causes: Vec::new(),
            ..*wait
        };
        let wakings = Vec::from_iter(slices.iter().filter(|it| it.has_waking()).map(waking));
        slices.extend(wakings);
        slices.sort_unstable_by_key(|slice| slice.start);
        let mut writer = Writer {
            kernel,
            launch,
            events: Vec::new(),
            blocks: BTreeMap::new(),
            warps: BTreeMap::new(),
        };
        slices.iter().for_each(|slice| writer.slice(slice));
        for wait in &slices {
            for cause in &wait.causes {
                if let Ok(at) = slices.binary_search_by_key(cause, |slice| slice.start) {
                    writer.arrow(&slices[at], wait);
                }
            }
        }
        let mut notes = AXIS.to_owned();
        if dropped > 0 {
            notes += &format!("; {dropped} events are left out of the middle");
        }
        writer.events.push(format!(r#"{{"ph":"i","s":"g","ts":0,"name":"{notes}"}}"#));
        let about = format!(r#""kernel":{},"axis":"{AXIS}","dropped":{dropped}"#, quoted(kernel));
        let events = writer.events.join(",\n");
        Self(format!("{{\"otherData\":{{{about}}},\"traceEvents\":[\n{events}\n]}}\n"))
    }
}
