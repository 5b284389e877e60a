//! Which pixels an im2col copy visits.
//!
//! A filter's position moves through the bounding box: along W by the stride, and at the end of the
//! box back to its start and on along H, then D, then to the next image. Each position gives one
//! pixel, which is one row in shared memory. With W from -1 to 1 and a start at W = 1, H = 0, the
//! first four positions are (1, 0), (-1, 1), (0, 1) and (1, 1).

use std::ops::Range;

use ptx_table::tensor_map::{Im2colMap, Im2colMode};

use super::traversal::Position;
use crate::prelude::*;
use crate::units::invalid;

const AXES: [char; 3] = ['W', 'H', 'D'];
/// `.im2col::w::128` loads a halo for each run of this many pixels.
const RUN: usize = 32;

/// The positions of the filter, without end.
struct Walk<'a> {
    map: &'a Im2colMap,
    bounding_box: &'a [Range<i64>],
    next: Position,
}

impl Iterator for Walk<'_> {
    type Item = Position;

    fn next(&mut self) -> Option<Position> {
        let position = self.next;
        let strides = &self.map.element_strides[1..];
        for (axis, positions) in self.bounding_box.iter().enumerate() {
            self.next[axis] += i64::from(strides[axis]);
            if self.next[axis] < positions.end {
                return Some(position);
            }
            self.next[axis] = positions.start;
        }
        let batch = strides.len() - 1;
        self.next[batch] += i64::from(strides[batch]);
        Some(position)
    }
}

fn require_within(name: &str, value: u32, legal: Range<u32>) -> Outcome<u32> {
    match legal.contains(&value) {
        true => Ok(value),
        false => Err(invalid(format!("{name} is {value}, and must be below {}", legal.end))),
    }
}

/// The pixels of a copy whose filter is first at `start`, in the order of their rows in shared
/// memory. `info` is the operand `im2colInfo`, which a store lacks.
pub(super) fn pixels(map: &Im2colMap, start: Position, info: &[u32]) -> Outcome<Vec<Position>> {
    let (halo, offsets) = match (map.mode, info) {
        (Im2colMode::W | Im2colMode::W128, &[halo, offset]) => {
            require_within("`wOffset`", offset, Im2colMode::W_OFFSETS)?;
            (require_within("`wHalo`", halo, map.mode.halos())? as usize, &info[1..])
        }
        _ => (0, info),
    };
    for &offset in offsets {
        require_within("an im2col offset", offset, 0..1 << map.offset_bits())?;
    }
    let bounding_box: Vec<_> = map.bounding_box().collect();
    for ((positions, at), axis) in bounding_box.iter().zip(start).zip(AXES) {
        // A copy that walks only along W may start to the left of the box.
        if at >= positions.end || (at < positions.start && map.mode == Im2colMode::Spatial) {
            return Err(invalid(format!(
                "the copy starts at {axis} = {at}, outside the bounding box of {} to {}",
                positions.start,
                positions.end - 1
            )));
        }
    }
    let count = map.pixels() as usize;
    let walk = Walk { map, bounding_box: &bounding_box, next: start };
    let mut pixels: Vec<_> = walk.take(count + halo).collect();
    if map.mode == Im2colMode::W128 {
        // The halos follow all the runs, and take turns: the first pixel of each, then the second.
        let run_ends = || (RUN..=count).step_by(RUN);
        let halos = (0..halo).flat_map(|index| run_ends().map(move |end| end + index));
        pixels = (0..count).chain(halos).map(|at| pixels[at]).collect();
    }
    for pixel in &mut pixels {
        pixel.iter_mut().zip(offsets).for_each(|(at, &offset)| *at += i64::from(offset));
    }
    Ok(pixels)
}
