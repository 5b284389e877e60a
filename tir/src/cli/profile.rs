//! `tir profile`.

use std::path::PathBuf;

use ptx_sim::launch_file::LaunchFile;
use ptx_sim::{BankConflict, Counts, Device, Line, Profile, SourceLine};
use serde_json::{Map, Value, json};

use crate::console;
use crate::report::Failure;
use crate::simulate::Simulation;

/// Run a PTX kernel on the simulator, and count what each of its lines costs
///
/// It takes the launch file of `tir run`. For each source line, or PTX line where there is none, it
/// gives the instructions and their active lanes, shared-memory wavefronts and global sectors beside
/// the ideal, tensor FLOPs and bytes copied. The lines that waste the most come first. For the
/// kernel it adds occupancy and arithmetic intensity, and registers and spills if ptxas is found.
/// These are counts, not times. What the kernel prints goes to standard error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir profile launch.json
  tir profile launch.json --json --no-checks")]
pub struct Command {
    /// The launch file, in JSON
    file: PathBuf,
    /// Show every line that ran, and not only the worst
    #[arg(long)]
    all: bool,
    /// Print one JSON object, with every line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    simulation: Simulation,
}

impl Command {
    pub fn run(self) -> Result<(), Failure> {
        let file = LaunchFile::open(&self.file).map_err(Failure::misuse)?;
        let mut device = Device::new();
        device.options.profile = true;
        let outcome = self.simulation.run(&file, &mut device, None);
        console::complain(&device.take_output());
        outcome?;
        let mut profiles = device.take_profiles();
        if let Err(error) = tir::runtime::profile::add_usage(&mut profiles) {
            let why = error.findings().iter().flat_map(|finding| finding.message.lines().next());
            let why = why.collect::<String>();
            let why = why.split(" Tried:").next().unwrap_or_default();
            console::complain(&format!("note: registers and spills are left out: {why}\n"));
        }
        profiles.iter().try_for_each(|profile| {
            console::print(match (self.json, self.all) {
                (true, _) => format!("{}\n", as_json(profile)),
                (false, true) => format!("{profile:#}"),
                (false, false) => profile.to_string(),
            })
        })
    }
}

fn as_json(profile: &Profile) -> Value {
    let occupancy = profile.occupancy();
    json!({
        "kernel": profile.kernel,
        "target": profile.target.name(),
        "grid": profile.grid,
        "block": profile.block,
        "shared_bytes": profile.shared_bytes,
        "registers": profile.usage.map(|usage| usage.registers),
        "spill_store_bytes": profile.usage.map(|usage| usage.spill_store_bytes),
        "spill_load_bytes": profile.usage.map(|usage| usage.spill_load_bytes),
        "occupancy": {
            "blocks": occupancy.blocks,
            "warps": occupancy.warps,
            "max_warps": occupancy.max_warps,
            "limited_by": Vec::from_iter(occupancy.limited_by.iter().map(ToString::to_string)),
        },
        "arithmetic_intensity": profile.totals.arithmetic_intensity(),
        "totals": counts(&profile.totals),
        "lines": Vec::from_iter(profile.lines.iter().map(line)),
    })
}

fn counts(counts: &Counts) -> Map<String, Value> {
    let fields = counts.fields().into_iter().map(|(name, count)| (name, json!(count)));
    let share = ("active_share", json!(counts.active_share()));
    fields.chain([share]).map(|(name, value)| (name.to_owned(), value)).collect()
}

fn line(line: &Line) -> Map<String, Value> {
    let mut fields = counts(&line.counts);
    let more = [
        ("source", json!(line.source.as_ref().map(source))),
        ("ptx_line", json!(line.ptx_line)),
        ("text", json!(line.text)),
        ("worst_conflict", json!(line.worst_conflict.as_ref().map(conflict))),
    ];
    fields.extend(more.map(|(name, value)| (name.to_owned(), value)));
    fields
}

fn source(line: &SourceLine) -> Value {
    json!({"file": line.file, "line": line.line, "inlined_at": line.inlined_at.as_deref().map(source)})
}

fn conflict(conflict: &BankConflict) -> Value {
    json!({
        "ways": conflict.ways,
        "lanes": conflict.lanes,
        "banks": conflict.banks,
        "block": conflict.place.block,
        "thread": conflict.place.thread,
        "ptx_line": conflict.place.line,
    })
}
