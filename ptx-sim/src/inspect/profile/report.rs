//! A profile as text.

use std::fmt;

use ptx_table::prose_list;

use super::{BankConflict, Counts, Line, Occupancy, Profile};
use crate::inspect::{printable, triple};

/// How many lines are shown, unless more than that have an excess.
const SHOWN: usize = 20;
const HEADINGS: [&str; 8] =
    ["instructions", "active", "wavefronts", "ideal", "sectors", "ideal", "tensor FLOPs", "copied"];

fn cells(counts: &Counts) -> [String; 8] {
    let number = |count: u64| if count == 0 { "-".to_owned() } else { count.to_string() };
    [
        number(counts.instructions),
        // Rounding down keeps 100% for a warp that was always whole.
        format!("{}%", (100.0 * counts.active_share()).floor()),
        number(counts.shared_wavefronts),
        number(counts.ideal_shared_wavefronts),
        number(counts.global_sectors),
        number(counts.ideal_global_sectors),
        number(counts.tensor_flops),
        number(counts.bytes_copied),
    ]
}

/// As in "bank 3" and "lanes 0-7, 16".
fn members(noun: &str, numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let plural = if numbers.len() == 1 { "" } else { "s" };
    format!("{noun}{plural} {}", Vec::from_iter(runs).join(", "))
}

impl fmt::Display for BankConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ways, lanes, banks, place } = self;
        let lanes = members("lane", lanes);
        write!(f, "{ways}-way conflict: {lanes} meet in {}", members("bank", banks))?;
        write!(f, " (block {}, thread {})", triple(place.block), triple(place.thread))
    }
}

impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { blocks, warps, max_warps, limited_by } = self;
        let names = limited_by.iter().map(|resource| resource.to_string().replace('_', " "));
        let plural = if *blocks == 1 { "" } else { "s" };
        write!(f, "{warps} of {max_warps} warps ({}%)", 100 * warps / max_warps)?;
        write!(f, " in {blocks} block{plural}, limited by {}", prose_list(names, "and"))
    }
}

impl Line {
    fn label(&self) -> String {
        let opcode = self.text.split_whitespace().next().unwrap_or_default();
        printable(match &self.source {
            Some(source) => format!("{source}  {opcode}"),
            None => format!("PTX line {}  {opcode}", self.ptx_line),
        })
    }
}

impl Profile {
    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, target, shared_bytes, totals, .. } = self;
        let shape = format!("grid {}, block {}", triple(self.grid), triple(self.block));
        writeln!(f, "`{kernel}` on {target}: {shape}, {shared_bytes} bytes of shared memory")?;
        match self.usage {
            Some(usage) => {
                let spills = format!("{} bytes stored", usage.spill_store_bytes);
                let spills = format!("{spills}, {} loaded", usage.spill_load_bytes);
                writeln!(f, "  registers  {} a thread; spills: {spills}", usage.registers)?;
                writeln!(f, "  occupancy  {}", self.occupancy())?;
            }
            None => {
                writeln!(f, "  registers  unknown, as ptxas has not assembled it")?;
                writeln!(f, "  occupancy  at most {}", self.occupancy())?;
            }
        }
        let flops = format!("{} tensor and {} scalar", totals.tensor_flops, totals.scalar_flops);
        match totals.arithmetic_intensity() {
            Some(ratio) => writeln!(f, "  FLOPs      {flops}; {ratio:.2} for each global byte"),
            None => writeln!(f, "  FLOPs      {flops}; no global memory is touched"),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_summary(f)?;
        let totals = cells(&self.totals);
        let row = |cells: &[String; 8], label: &str| {
            let mut row = String::new();
            for (column, cell) in cells.iter().enumerate() {
                let width = HEADINGS[column].len().max(totals[column].len());
                row += &format!("{cell:>width$}  ");
            }
            row + label
        };
        writeln!(f, "\n{}", row(&HEADINGS.map(str::to_owned), "line"))?;
        writeln!(f, "{}", row(&totals, "all"))?;
        let wasteful = self.lines.iter().filter(|line| line.counts.excess() > 0).count();
        let shown = if f.alternate() { usize::MAX } else { SHOWN.max(wasteful) };
        for line in self.lines.iter().take(shown) {
            writeln!(f, "{}", row(&cells(&line.counts), &line.label()))?;
            if let Some(conflict) = &line.worst_conflict {
                writeln!(f, "{:14}^ {conflict}", "")?;
            }
        }
        if self.lines.len() > shown {
            writeln!(f, "and {} more, with no excess", self.lines.len() - shown)?;
        }
        writeln!(f, "\nThese are counts, not times.")
    }
}
