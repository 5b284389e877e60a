//! One value for each lane of a warp.

use super::Undefined;

/// The lanes of a warp.
pub(crate) const WARP: usize = 32;

/// A set of lanes; lane 0 is the lowest bit.
pub(crate) type Mask = u32;

/// Every lane.
pub(crate) const FULL: Mask = Mask::MAX;

/// The members of `mask`, lowest first.
#[inline]
pub(crate) fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// `array::from_fn`, for generic code. That one has so many layers that its hundreds of instances
/// would be a seventh of this crate's code, and it is slow when not optimised.
#[inline(always)]
pub(crate) fn tabulate<T: Copy + Default, const N: usize>(
    mut value: impl FnMut(usize) -> T,
) -> [T; N] {
    let mut values = [T::default(); N];
    let mut at = 0;
    while at < N {
        values[at] = value(at);
        at += 1;
    }
    values
}

/// Each lane's bit. Taking it from a table vectorises, where a shift does not.
pub(super) const BITS: [Mask; WARP] = {
    let mut bits = [0; WARP];
    let mut lane = 0;
    while lane < WARP {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// The lanes for which `test` holds.
#[inline(always)]
pub(crate) fn mask_where(test: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for (lane, bit) in BITS.iter().enumerate() {
        mask |= bit & Mask::from(test(lane)).wrapping_neg();
    }
    mask
}

/// Splits `lanes` into groups that have the same value.
pub(crate) fn groups<T: Copy + PartialEq>(
    mut lanes: Mask,
    values: [T; WARP],
) -> impl Iterator<Item = (Mask, T)> {
    std::iter::from_fn(move || {
        let value = values[lanes_of(lanes).next()?];
        let group = lanes & mask_where(|lane| values[lane] == value);
        lanes &= !group;
        Some((group, value))
    })
}

/// An operand's value in every lane. Inactive lanes hold anything.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes<T> {
    pub(crate) values: [T; WARP],
    pub(crate) undefined: Undefined,
}

impl<T: Copy + Default> Lanes<T> {
    #[inline(always)]
    pub(crate) fn from_fn(undefined: Undefined, value: impl FnMut(usize) -> T) -> Self {
        Self { values: tabulate(value), undefined }
    }
}

impl<T: Copy> Lanes<T> {
    /// The same defined value in every lane.
    #[inline]
    pub(crate) fn splat(value: T) -> Self {
        Self { values: [value; WARP], undefined: Undefined::NONE }
    }
}

impl<T> std::ops::Index<usize> for Lanes<T> {
    type Output = T;

    #[inline]
    fn index(&self, lane: usize) -> &T {
        &self.values[lane]
    }
}

/// A type that registers can be read and written as.
///
/// Reading takes a register's low bits. Writing to a wider register extends by the type's sign.
pub(crate) trait Value: Copy + Default + Send + Sync + 'static {
    /// Its size; 0 for a predicate.
    const BYTES: usize;

    /// Builds it from its 32-bit words, lowest first.
    fn from_words(word: impl Fn(usize) -> u32) -> Self;

    /// One of the four words of its extension to 128 bits.
    fn word(self, index: usize) -> u32;
}

macro_rules! integers {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            const BYTES: usize = size_of::<$ty>();

            #[inline(always)]
            fn from_words(word: impl Fn(usize) -> u32) -> Self {
                let mut value = 0;
                let mut index = 0;
                while 4 * index < Self::BYTES {
                    value |= (word(index) as $ty) << (32 * index);
                    index += 1;
                }
                value
            }

            #[inline(always)]
            fn word(self, index: usize) -> u32 {
                (self as i128 >> (32 * index)) as u32
            }
        }
    )*};
}

integers!(u8, i8, u16, i16, u32, i32, u64, i64, u128);

macro_rules! floats {
    ($($ty:ty: $bits:ty),*) => {$(
        impl Value for $ty {
            const BYTES: usize = size_of::<$ty>();

            #[inline(always)]
            fn from_words(word: impl Fn(usize) -> u32) -> Self {
                Self::from_bits(<$bits>::from_words(word))
            }

            #[inline(always)]
            fn word(self, index: usize) -> u32 {
                self.to_bits().word(index)
            }
        }
    )*};
}

floats!(f32: u32, f64: u64);

/// The low and high word of 64 bits. Registers keep them apart, so this is the faster to compute on.
impl Value for [u32; 2] {
    const BYTES: usize = 8;

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u32) -> Self {
        [word(0), word(1)]
    }

    #[inline(always)]
    fn word(self, index: usize) -> u32 {
        self.get(index).copied().unwrap_or(0)
    }
}

/// A source that an instruction lacks.
impl Value for () {
    const BYTES: usize = 0;

    #[inline(always)]
    fn from_words(_: impl Fn(usize) -> u32) -> Self {}

    #[inline(always)]
    fn word(self, _: usize) -> u32 {
        0
    }
}

impl Value for bool {
    const BYTES: usize = 0;

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u32) -> Self {
        word(0) != 0
    }

    #[inline(always)]
    fn word(self, index: usize) -> u32 {
        u32::from(self && index == 0)
    }
}
