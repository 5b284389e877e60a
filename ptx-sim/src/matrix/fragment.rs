//! How a matrix is spread over the lanes of a warp.

use crate::prelude::*;

/// The layout of a matrix in a warp's registers. B is held transposed, with a row for each of N.
#[derive(Clone, Debug)]
pub(crate) struct Fragment {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// For each element of a lane, from the low bits of its first register on, where each lane's
    /// is in the row-major matrix.
    pub(super) places: Vec<[u16; WARP]>,
    /// If set, every four lanes hold a part of a row with each so many of their elements, each lane
    /// those after the lane before. Such parts can be moved whole.
    pub(super) run: Option<usize>,
}

impl Fragment {
    /// `position` gives the row and column of a lane's element.
    pub(crate) fn from_fn(
        [rows, columns]: [usize; 2],
        elements: usize,
        position: impl Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        Self::placed([rows, columns], elements, &position)
    }

    fn placed(
        [rows, columns]: [usize; 2],
        elements: usize,
        position: &dyn Fn(usize, usize) -> (usize, usize),
    ) -> Self {
        let place = |(row, column)| (row * columns + column) as u16;
        let places = (0..elements).map(|element| tabulate(|lane| place(position(lane, element))));
        Self::new(rows, columns, places.collect())
    }

    fn new(rows: usize, columns: usize, places: Vec<[u16; WARP]>) -> Self {
        let has_runs_of = |run: &usize| {
            places.chunks(*run).all(|elements| {
                let place =
                    |lane: usize, at| usize::from(elements[0][lane & !3]) + lane % 4 * run + at;
                let is_placed = |(at, own): (usize, &[u16; WARP])| {
                    (0..WARP).all(|lane| usize::from(own[lane]) == place(lane, at))
                };
                elements.len() == *run && elements.iter().enumerate().all(is_placed)
            })
        };
        let run = [1, 2].into_iter().find(has_runs_of);
        Self { rows, columns, places, run }
    }

    /// The rule for nearly every shape and type. Four neighbouring lanes share a row, each holding
    /// a `run` of neighbouring elements, so the warp holds a tile of 8 rows by 4 runs. A lane's
    /// further runs belong to the tiles below that one, and then to those on its right.
    pub(crate) fn tiled(rows: usize, columns: usize, run: usize) -> Self {
        Self::from_fn([rows, columns], rows * columns / WARP, |lane, element| {
            let tile = element / run;
            let tiles_down = rows / 8;
            let column = run * (4 * (tile / tiles_down) + lane % 4) + element % run;
            (8 * (tile % tiles_down) + lane / 4, column)
        })
    }

    /// A or B, whose runs are registers of elements `bits` wide.
    pub(crate) fn multiplicand(rows: usize, columns: usize, bits: u32) -> Self {
        Self::tiled(rows, columns, per_register(bits))
    }

    /// C or D, whose runs are pairs whatever the type.
    pub(crate) fn accumulator(rows: usize, columns: usize) -> Self {
        Self::tiled(rows, columns, 2)
    }

    fn position(&self, lane: usize, element: usize) -> (usize, usize) {
        let place = usize::from(self.places[element][lane]);
        (place / self.columns, place % self.columns)
    }

    /// The same registers, as a layout of the transposed matrix.
    pub(super) fn transposed(&self) -> Self {
        Self::from_fn([self.columns, self.rows], self.places.len(), |lane, element| {
            let (row, column) = self.position(lane, element);
            (column, row)
        })
    }

    /// The layout of `count` such matrices, one below the other.
    pub(super) fn stacked(&self, count: usize) -> Self {
        let each = self.places.len();
        Self::from_fn([count * self.rows, self.columns], count * each, |lane, element| {
            let (row, column) = self.position(lane, element % each);
            (element / each * self.rows + row, column)
        })
    }

    /// The same layout with a word for an element, if each register's elements of `bits` each are a
    /// word of the matrix.
    pub(super) fn in_words(&self, bits: u32) -> Option<Self> {
        let count = per_register(bits) as u16;
        let is_word = |elements: &[[u16; WARP]]| {
            let first = elements[0];
            (0..)
                .zip(elements)
                .all(|(at, places)| *places == first.map(|place| place / count * count + at))
        };
        let words = self.registers(bits).map(|elements| elements[0].map(|place| place / count));
        let places = words.collect();
        let columns = self.columns / usize::from(count);
        (bits < 32 && self.registers(bits).all(is_word))
            .then(|| Self::new(self.rows, columns, places))
    }

    /// For each register, the places of its elements of `bits` each.
    pub(super) fn registers(&self, bits: u32) -> std::slice::Chunks<'_, [u16; WARP]> {
        self.places.chunks(per_register(bits))
    }
}

fn per_register(bits: u32) -> usize {
    (32 / bits as usize).max(1)
}

/// The bytes of a register that hold its element at `index`, as [`Undefined`] counts them.
pub(super) fn bytes_of(index: usize, bits: u32) -> std::ops::Range<usize> {
    index * bits as usize / 8..((index + 1) * bits as usize).div_ceil(8).min(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(fragment: Fragment, lane: usize) -> Vec<(usize, usize)> {
        (0..fragment.places.len()).map(|element| fragment.position(lane, element)).collect()
    }

    #[test]
    fn lane_nine_holds_what_the_manual_says() {
        let half_a = [(2, 2), (2, 3), (10, 2), (10, 3), (2, 10), (2, 11), (10, 10), (10, 11)];
        assert_eq!(held(Fragment::multiplicand(16, 16, 16), 9), half_a);
        assert_eq!(held(Fragment::multiplicand(16, 8, 32), 9), [(2, 1), (10, 1), (2, 5), (10, 5)]);
        assert_eq!(held(Fragment::multiplicand(8, 16, 64), 9), [(2, 1), (2, 5), (2, 9), (2, 13)]);
        assert_eq!(held(Fragment::multiplicand(8, 64, 4), 9)[7..9], [(2, 15), (2, 40)]);
        assert_eq!(held(Fragment::accumulator(16, 8), 9), [(2, 2), (2, 3), (10, 2), (10, 3)]);
    }
}
