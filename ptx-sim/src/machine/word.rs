//! One word of a register, with each of its undefined bits.

use std::ops::Index;

use super::sums::{Sum, Sums};
use super::{Lanes, Mask, Row, Undefined, WARP, lanes_of, tabulate};

/// A word in each lane, as copies and bitwise operations see it.
///
/// [`Lanes`] knows only which bytes have an undefined bit, which is enough for arithmetic.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    pub(crate) lanes: Lanes<u32>,
    /// The bits that are defined, though their byte has an undefined one. Absent if there are none.
    pub(super) spared: Option<Box<Row>>,
    /// What its undefined lanes are sums of, if that is known of any.
    pub(super) sums: Option<Box<Sums>>,
}

impl Word {
    pub(crate) const ZERO: Self = Self {
        lanes: Lanes { values: [0; WARP], undefined: Undefined::NONE },
        spared: None,
        sums: None,
    };

    /// `values`, of which exactly `bits` are undefined, for the same reason as `reason`.
    pub(crate) fn new(values: Row, bits: &Row, reason: Undefined) -> Self {
        let undefined = reason.in_bytes_of(bits);
        let whole_bytes = undefined.bits();
        let spared = (whole_bytes != *bits)
            .then(|| Box::new(tabulate(|lane| whole_bytes[lane] & !bits[lane])));
        Self { lanes: Lanes { values, undefined }, spared, sums: None }
    }

    #[inline]
    pub(crate) fn undefined(&self) -> Undefined {
        self.lanes.undefined
    }

    /// The undefined bits of each lane.
    pub(crate) fn undefined_bits(&self) -> Row {
        let whole_bytes = self.undefined().bits();
        match &self.spared {
            Some(spared) => tabulate(|lane| whole_bytes[lane] & !spared[lane]),
            None => whole_bytes,
        }
    }

    /// Applies `f`, which only moves, repeats or clears bits.
    #[inline]
    pub(crate) fn rearranged(&self, f: impl Fn(u32) -> u32) -> Self {
        let values = tabulate(|lane| f(self[lane]));
        if self.undefined().lanes() == 0 {
            return Lanes { values, undefined: Undefined::NONE }.into();
        }
        Self::new(values, &self.undefined_bits().map(f), self.undefined())
    }

    /// Each lane of the result is the lane that `source` names.
    #[inline(always)]
    pub(crate) fn shuffled(&self, source: impl Fn(usize) -> usize) -> Self {
        let values = tabulate(|lane| self[source(lane)]);
        if self.undefined().lanes() == 0 {
            return Lanes { values, undefined: Undefined::NONE }.into();
        }
        self.shuffled_undefined(values, &source)
    }

    #[cold]
    fn shuffled_undefined(&self, values: Row, source: &dyn Fn(usize) -> usize) -> Self {
        let bits = self.undefined_bits();
        let sums = self.sums.as_ref().map(|sums| Box::new(tabulate(|lane| sums[source(lane)])));
        Self { sums, ..Self::new(values, &tabulate(|lane| bits[source(lane)]), self.undefined()) }
    }

    /// Itself in the `chosen` lanes, and `other` in the rest.
    #[inline(always)]
    pub(crate) fn or_else(&self, chosen: Mask, other: &Self) -> Self {
        let pick = |own: &Row, other: &Row| -> Row {
            tabulate(|lane| if chosen & 1 << lane != 0 { own[lane] } else { other[lane] })
        };
        let values = pick(&self.lanes.values, &other.lanes.values);
        let undefined = self.undefined().within(chosen).bytewise(other.undefined().within(!chosen));
        if self.is_plain() && other.is_plain() {
            return Lanes { values, undefined }.into();
        }
        let bits = pick(&self.undefined_bits(), &other.undefined_bits());
        let sum = |lane: usize| {
            let word = if chosen & 1 << lane != 0 { self } else { other };
            word.sums.as_ref().map_or(Sum::default(), |sums| sums[lane])
        };
        let sums = (self.sums.is_some() || other.sums.is_some()).then(|| Box::new(tabulate(sum)));
        Self { sums, ..Self::new(values, &bits, undefined) }
    }

    /// Whether its [`Lanes`] say all that is known of it.
    #[inline]
    fn is_plain(&self) -> bool {
        self.spared.is_none() && self.sums.is_none()
    }

    /// Makes it wholly undefined in the lanes in which `undefined` has any undefined byte.
    #[inline]
    pub(crate) fn spoil(&mut self, undefined: Undefined) {
        let lanes = undefined.lanes();
        self.lanes.undefined = undefined.in_lanes(lanes).bytewise(self.undefined());
        if let Some(spared) = &mut self.spared {
            lanes_of(lanes).for_each(|lane| spared[lane] = 0);
        }
        if let Some(sums) = &mut self.sums {
            lanes_of(lanes).for_each(|lane| sums[lane] = Sum::default());
        }
    }
}

/// Takes each undefined byte as wholly undefined.
impl From<Lanes<u32>> for Word {
    #[inline(always)]
    fn from(lanes: Lanes<u32>) -> Self {
        Self { lanes, spared: None, sums: None }
    }
}

impl Index<usize> for Word {
    type Output = u32;

    #[inline]
    fn index(&self, lane: usize) -> &u32 {
        &self.lanes[lane]
    }
}
