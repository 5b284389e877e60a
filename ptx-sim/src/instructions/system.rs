//! The functions that the driver provides.

use super::malloc::{free, malloc};
use super::printf::{self, Arguments};
use crate::limits;
use crate::prelude::*;
use crate::program::{Slot, Unmodelled};

/// A call of a function that the module only declares.
pub(crate) fn system_call(name: &str, arguments: Vec<Slot>, results: Vec<Slot>) -> Decoded {
    match (name, &arguments[..]) {
        ("vprintf", &[format, list]) => {
            Ok(Instruction::new(move |warp| vprintf(warp, [format, list], results.first())))
        }
        ("__assertfail" | "__assert_fail", &[message, file, line, function, ..]) => {
            Ok(Instruction::new(move |warp| fail(warp, [message, file, line, function])))
        }
        ("malloc", &[size]) => {
            Ok(Instruction::new(move |warp| allocate(warp, size, None, &results)))
        }
        // What `__nv_aligned_device_malloc` and `aligned_alloc` compile to.
        ("__cuda_syscall_aligned_malloc", &[size, alignment]) => {
            Ok(Instruction::new(move |warp| allocate(warp, size, Some(alignment), &results)))
        }
        ("free", &[pointer]) => Ok(Instruction::new(move |warp| {
            let addresses = numbers(warp, pointer)?;
            free(warp, &addresses)
        })),
        _ => Err(Unmodelled(format!("a call of `{name}`, which the module does not define"))),
    }
}

fn numbers(warp: &mut Warp, slot: Slot) -> Outcome<[u64; WARP]> {
    let words = warp.take(slot)?;
    words.iter().try_for_each(|word| warp.require_defined(word.undefined(), "a system call"))?;
    let word = |lane: usize, at: usize| words.get(at).map_or(0, |word| word[lane]);
    Ok(tabulate(|lane| u64::from_words(|at| word(lane, at))))
}

fn allocate(warp: &mut Warp, size: Slot, alignment: Option<Slot>, results: &[Slot]) -> Outcome {
    let sizes = numbers(warp, size)?;
    let alignments = alignment.map_or(Ok([1; WARP]), |alignment| numbers(warp, alignment))?;
    let addresses = malloc(warp, &sizes, &alignments)?;
    let word = |at| Lanes::from_fn(Undefined::NONE, |lane| addresses[lane].word(at)).into();
    results.iter().try_for_each(|result| warp.give(*result, &[word(0), word(1)]))
}

/// One thread's memory, and its place in a list of variable arguments.
struct Reader<'a, 'b> {
    warp: &'a mut Warp<'b>,
    lane: usize,
    next: u64,
    count: u32,
}

impl Reader<'_, '_> {
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Outcome {
        let at = self.warp.locate_in_lane(self.lane, Space::Generic, address, bytes.len())?;
        let mut memory = self.warp.memory(self.lane);
        let holes = memory.read(at, bytes)?;
        memory.require_defined(&holes, "`printf`")
    }
}

impl Arguments for Reader<'_, '_> {
    fn next(&mut self, size: usize) -> Outcome<u64> {
        let address = self.next.wrapping_add(self.next.wrapping_neg() % size as u64);
        let mut bytes = [0; 8];
        self.read(address, &mut bytes[..size])?;
        (self.next, self.count) = (address + size as u64, self.count + 1);
        Ok(u64::from_le_bytes(bytes))
    }

    fn string(&mut self, address: u64, longest: usize) -> Outcome<Vec<u8>> {
        if address == 0 {
            return Ok(b"(null)".to_vec());
        }
        let mut text = Vec::new();
        while text.len() < longest.min(limits::OUTPUT_BYTES as usize) {
            let mut byte = [0];
            self.read(address + text.len() as u64, &mut byte)?;
            match byte {
                [0] => break,
                [byte] => text.push(byte),
            }
        }
        Ok(text)
    }
}

fn vprintf(warp: &mut Warp, [format, list]: [Slot; 2], result: Option<&Slot>) -> Outcome {
    let formats = numbers(warp, format)?;
    let lists = numbers(warp, list)?;
    // CUDA returns the number of arguments, or -1 if there is no format.
    let mut counts = Lanes::splat(u32::MAX);
    for lane in lanes_of(warp.active).filter(|&lane| formats[lane] != 0) {
        let mut reader = Reader { warp, lane, next: lists[lane], count: 0 };
        let format = reader.string(formats[lane], usize::MAX)?;
        let text = printf::format(&format, &mut reader)?;
        counts.values[lane] = reader.count;
        let output = warp.world.output.entry(warp.cluster.index).or_default();
        let room = limits::OUTPUT_BYTES as usize - output.len();
        let length = output.len() + text.len().min(room);
        warp.world.headroom.take_growth(output.capacity(), length, 1)?;
        output.extend(text.into_iter().take(room));
    }
    result.map_or(Ok(()), |result| warp.give(*result, &[counts.into()]))
}

fn fail(warp: &mut Warp, [message, file, line, function]: [Slot; 4]) -> Outcome {
    let lane = warp.first_lane();
    let line = numbers(warp, line)?[lane] as u32;
    let mut text = |slot| -> Outcome<String> {
        let address = numbers(warp, slot)?[lane];
        let bytes = Reader { warp, lane, next: 0, count: 0 }.string(address, usize::MAX)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    let message = text(message)?;
    let file = text(file)?;
    let function = text(function)?;
    let message = format!("`{message}` failed at {file}:{line}, in {function}");
    Err(Violation::new(FaultKind::Assertion, message))
}
