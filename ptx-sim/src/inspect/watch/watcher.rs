//! Prints the writes of watched threads, and those to watched memory.

use std::fmt::Debug;
use std::ops::Range;

use ptx_table::{ModifierClass, Role};

use super::Watched;
use crate::Place;
use crate::fault::Site;
use crate::inspect::{printable, triple};
use crate::limits::OUTPUT_BYTES;
use crate::machine::Launch;
use crate::numeric::Format;
use crate::prelude::*;
use crate::race::Actor;

/// The widest vector. A longer write is printed in pieces of this size.
const PIECE: usize = 32;

pub(in crate::inspect) struct Watcher {
    watched: Vec<Watched>,
    /// The statements that watched lanes have started, each with its frame. A shuffle, a barrier or
    /// a call writes its result later, so registers are read when the lane takes its next step.
    started: Vec<(Site, usize, u32)>,
    text: String,
}

/// Bits of no type, which is how compilers move most values, with their likeliest meaning.
fn guess<F: Copy + Into<f64> + Debug>(bits: u128, integer: i64, float: F) -> String {
    /// Below this an `f32` is subnormal or NaN, and so most likely an integer.
    const SMALL: u64 = 1 << 23;
    if integer.unsigned_abs() < SMALL {
        format!("{bits:#x} ({integer})")
    } else if float.into().is_normal() {
        format!("{bits:#x} (f{} {float:?})", 8 * size_of::<F>())
    } else {
        format!("{bits:#x}")
    }
}

/// The bits of one value of a type, as a number.
fn show(bits: u128, ty: Modifier) -> String {
    let width = u32::from(ty.bits().unwrap_or(32));
    let unused = u128::BITS - width;
    let bits = bits << unused >> unused;
    match (Format::of(ty), ty.register_type()) {
        (Some((Format::F64, _)), _) => format!("{:?}", f64::from_bits(bits as u64)),
        (Some((format, count)), _) if format.bits() * count == width => {
            let element = |at: u32| (bits >> (at * format.bits())) as u64 % (1 << format.bits());
            let values = (0..count).map(|at| format!("{:?}", format.decode(element(at)) as f32));
            Vec::from_iter(values).join(" and ")
        }
        (None, Some(ty)) if ty.is_signed() => (((bits << unused) as i128) >> unused).to_string(),
        (None, Some(ty)) if ty.is_integer() && width < 64 => bits.to_string(),
        (None, Some(Type::U64)) if bits >> 32 == 0 => bits.to_string(),
        (None, Some(Type::B32)) => guess(bits, (bits as i32).into(), f32::from_bits(bits as u32)),
        (None, Some(Type::B64)) => guess(bits, bits as i64, f64::from_bits(bits as u64)),
        // A large `.u64` is most likely an address.
        _ => format!("{bits:#x}"),
    }
}

/// Some `bytes` of `data`, as values of the type that the statement names, or else as words.
fn show_bytes(data: &[u8], holes: &Holes, bytes: Range<usize>, form: Option<&Form>) -> String {
    let size = |ty: &Modifier| usize::from(ty.bits().unwrap_or(0) / 8);
    let named = form.and_then(|form| form.modifiers_of(ModifierClass::Type).last());
    let fits = |ty: &Modifier| size(ty) > 0 && bytes.len().is_multiple_of(size(ty));
    let ty = named.into_iter().chain([Modifier::B32]).find(fits).unwrap_or(Modifier::B8);
    let values = Vec::from_iter(bytes.step_by(size(&ty)).map(|start| {
        let element = start..start + size(&ty);
        let bits = data[element.clone()].iter().rfold(0, |all, &byte| all << 8 | u128::from(byte));
        match holes.find(element) {
            Some(cause) if !cause.is_from_race() => "undefined".to_owned(),
            Some(_) | None => show(bits, ty),
        }
    }));
    if values.len() == 1 { values.concat() } else { format!("{{{}}}", values.join(", ")) }
}

fn show_register(warp: &Warp, register: Operand, lane: usize, ty: Type) -> String {
    let mut bits = 0;
    for index in 0..register.words() {
        let word = warp.read_any(register, index);
        let undefined = word.undefined();
        if undefined.lanes() >> lane & 1 != 0 && !undefined.cause.is_from_race() {
            return "undefined".to_owned();
        }
        bits |= u128::from(word[lane]) << (32 * index);
    }
    if ty == Type::Pred { (bits != 0).to_string() } else { show(bits, Modifier::of_type(ty)) }
}

impl Watcher {
    pub(in crate::inspect) fn new(watched: Vec<Watched>) -> Self {
        Self { watched, started: Vec::new(), text: String::new() }
    }

    fn is_full(&self) -> bool {
        self.text.len() as u64 >= OUTPUT_BYTES
    }

    /// The watched lanes of the warp at `site`.
    fn lanes(&self, site: Site) -> Mask {
        let own = self.watched.iter().map(|watched| match *watched {
            Watched::Thread { cluster, warp, lane } => {
                Mask::from((cluster, warp) == (site.cluster, site.warp)) << lane
            }
            Watched::Global(_) | Watched::Shared(_) => 0,
        });
        own.fold(0, |all, lane| all | lane)
    }

    fn covers(&self, at: Location, bytes: usize) -> bool {
        self.watched.iter().any(|watched| match (watched, at.region) {
            (Watched::Global(range), Region::Global)
            | (Watched::Shared(range), Region::Shared(_)) => {
                range.start < at.offset + bytes as u64 && at.offset < range.end
            }
            _ => false,
        })
    }

    fn print(&mut self, site: Site, lane: usize, write: &str, launch: &Launch) {
        if self.is_full() {
            return;
        }
        let place = Place::new(site, lane, launch.program, &launch.geometry);
        let who = format!("block {}, thread {}", triple(place.block), triple(place.thread));
        let line = launch.program.describe_line(site.pc);
        self.text += &printable(format_args!("watch: {who}: {write} ({line})"));
        self.text.push('\n');
    }

    /// The warp's active lanes have reached an operation, and `executing` are about to do it.
    pub(in crate::inspect) fn step(&mut self, warp: &Warp, executing: Mask) {
        let here = warp.site();
        let frame = warp.frame.rows;
        for lane in lanes_of(self.lanes(here) & warp.active) {
            // What it started in deeper frames has returned, or was the `ret` itself.
            let is_over = |&mut (site, own, rows): &mut (Site, usize, u32)| {
                (site.cluster, site.warp, own) == (here.cluster, here.warp, lane) && rows >= frame
            };
            let over = Vec::from_iter(self.started.extract_if(.., is_over));
            for (site, _, _) in over.into_iter().filter(|&(_, _, rows)| rows == frame) {
                self.print_registers(warp, site, lane);
            }
            if executing >> lane & 1 != 0 && !self.is_full() {
                self.started.push((here, lane, frame));
            }
        }
    }

    fn print_registers(&mut self, warp: &Warp, site: Site, lane: usize) {
        let Some(origin) = warp.launch.origin(site.pc) else { return };
        let operation = origin.statement.operation;
        let mut writes = Vec::new();
        for (at, operand) in origin.function.operands(origin.statement).iter().enumerate() {
            let ptx_program::Term::Register(id) = operand.term else { continue };
            let register = &origin.function.registers[id.index()];
            let ty = match (operation, operation.leaves().get(at)) {
                (ptx_program::Operation::Call(call), _) if at < call.results as usize => {
                    register.ty
                }
                (_, Some(leaf)) if leaf.role != Role::Source && !leaf.is_address => leaf.ty,
                _ => continue,
            };
            let value = show_register(warp, origin.routine.registers[id.index()], lane, ty);
            writes.push(format!("{} = {value}", register.name));
        }
        if !writes.is_empty() {
            self.print(site, lane, &writes.join(", "), warp.launch);
        }
    }

    pub(in crate::inspect) fn write(
        &mut self,
        actor: &Actor,
        data: &[u8],
        holes: &Holes,
        launch: &Launch,
    ) {
        let site = actor.access.site();
        let lanes = self.lanes(site);
        let size = actor.lane_shift.map_or(PIECE, |shift| 1 << shift);
        for start in (0..data.len()).step_by(size) {
            let lane = actor.access.lane() + actor.lane_shift.map_or(0, |shift| start >> shift);
            let bytes = start..data.len().min(start + size);
            let at = actor.at.plus(start as u64);
            if !self.is_full() && (lanes >> lane & 1 != 0 || self.covers(at, bytes.len())) {
                let value = show_bytes(data, holes, bytes, launch.form(site.pc));
                self.print(site, lane, &format!("[{}] = {value}", launch.describe(at)), launch);
            }
        }
    }

    pub(in crate::inspect) fn finish(mut self) -> String {
        if self.is_full() {
            self.text +=
                &format!("watch: what follows the first {OUTPUT_BYTES} bytes is left out\n");
        }
        self.text
    }
}
