//! Which bits of an integer result depend on the undefined bits of its sources.
//!
//! An instruction first computes its result as if all were defined. Only if a source has an
//! undefined bit does it ask its *rule*, lane by lane. A rule may call too many bits undefined, but
//! never too few. With `?` for an undefined bit:
//!
//! ```text
//! ??10 & 0011 = 0010      ??01 + 0001 = ??10      0??0 < 1000 is true
//! ```

use std::cmp::Ordering;

use crate::machine::Word;
use crate::prelude::*;

/// A number of which some bits are undefined.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bits {
    /// Its defined bits; the others are zero. This is the least that it can be.
    value: u64,
    pub(crate) undefined: u64,
}

impl Bits {
    pub(super) fn new(value: u64, undefined: u64) -> Self {
        Self { value: value & !undefined, undefined }
    }

    fn greatest(self) -> u64 {
        self.value | self.undefined
    }

    /// Applies `f`, which only moves, repeats or clears bits.
    pub(crate) fn rearranged(self, f: impl Fn(u64) -> u64) -> Self {
        Self::new(f(self.value), f(self.undefined))
    }

    /// A carry into a bit is defined if it is the same for the least and the greatest addends.
    pub(super) fn plus(self, other: Self) -> Self {
        let least = self.value.wrapping_add(other.value);
        let greatest = self.greatest().wrapping_add(other.greatest());
        Self::new(least, (least ^ greatest) | self.undefined | other.undefined)
    }

    pub(super) fn minus(self, other: Self) -> Self {
        let least = self.value.wrapping_sub(other.greatest());
        let greatest = self.greatest().wrapping_sub(other.value);
        Self::new(least, (least ^ greatest) | self.undefined | other.undefined)
    }

    /// Long multiplication, by the factor that can have fewer ones.
    pub(super) fn times(self, other: Self) -> Self {
        if other.greatest().count_ones() > self.greatest().count_ones() {
            return other.times(self);
        }
        let places = (0..u64::BITS).filter(|place| other.greatest() >> place & 1 != 0);
        let terms = places.map(|place| match other.undefined >> place & 1 {
            0 => self.rearranged(|bits| bits << place),
            _ => Self::new(0, self.greatest() << place),
        });
        terms.fold(Self::default(), Self::plus)
    }

    /// With the bit at `place` inverted. Inverting the sign bit orders signed numbers as unsigned.
    pub(super) fn flipped(self, place: u32) -> Self {
        Self::new(self.value ^ 1 << place, self.undefined)
    }

    /// How it may compare with `other`, as unsigned numbers.
    pub(super) fn orderings(self, other: Self) -> impl Iterator<Item = Ordering> {
        let differences = (self.value ^ other.value) & !(self.undefined | other.undefined);
        let cases = [
            (Ordering::Less, self.value < other.greatest()),
            (Ordering::Equal, differences == 0),
            (Ordering::Greater, self.greatest() > other.value),
        ];
        cases.into_iter().filter_map(|(ordering, is_possible)| is_possible.then_some(ordering))
    }
}

/// The rule of `f`, each bit of whose result depends on at most one bit of each of the first `data`
/// sources. It is exact, as trying their undefined bits as all zeros and all ones covers every case.
/// The other sources, such as a shift's amount, must be wholly defined.
pub(super) fn bitwise(sources: [Bits; 4], data: usize, f: &dyn Fn([u64; 4]) -> u64) -> u64 {
    if sources[data..].iter().any(|source| source.undefined != 0) {
        return u64::MAX;
    }
    let with = |ones: u32| {
        f(tabulate(
            |at| if ones >> at & 1 != 0 { sources[at].greatest() } else { sources[at].value },
        ))
    };
    let all_zeros = with(0);
    (1..1 << data).fold(0, |changed, ones| changed | (with(ones) ^ all_zeros))
}

/// The bits that a register of this width has, up to 64.
fn width_mask(operand: Operand) -> u64 {
    !u64::MAX.unbounded_shl(8 * u32::from(operand.bytes))
}

/// An integer operand in each lane.
#[cold]
pub(super) fn read_bits(warp: &Warp, operand: Operand) -> [Bits; WARP] {
    let words = [0, 1].map(|word| warp.read_exact(operand, word));
    let undefined = words.each_ref().map(Word::undefined_bits);
    tabulate(|lane| {
        let value = u64::from_words(|word| words[word][lane]);
        let bits = Bits::new(value, u64::from_words(|word| undefined[word][lane]));
        bits.rearranged(|bits| bits & width_mask(operand))
    })
}

/// Gives the undefined bits of a result. Sources that the instruction lacks are zero.
pub(crate) type Rule<'a> = &'a dyn Fn([Bits; 4]) -> u64;

/// Writes `result`, which says in which lanes any of the `sources` has an undefined bit.
#[inline]
pub(crate) fn write_traced<T: Value>(
    warp: &mut Warp,
    destination: Operand,
    result: &Lanes<T>,
    sources: &[Operand],
    rule: Rule,
) {
    if result.undefined.lanes() == 0 {
        return warp.write(destination, result);
    }
    let wide = |lane: usize| u64::from_words(|word| result[lane].word(word));
    trace(warp, destination, &Lanes::from_fn(result.undefined, wide), sources, rule);
}

#[cold]
fn trace(
    warp: &mut Warp,
    destination: Operand,
    result: &Lanes<u64>,
    sources: &[Operand],
    rule: Rule,
) {
    let mut read = [[Bits::default(); WARP]; 4];
    for (lanes, &source) in read.iter_mut().zip(sources) {
        *lanes = read_bits(warp, source);
    }
    let mut undefined = [0; WARP];
    for lane in lanes_of(result.undefined.lanes()) {
        undefined[lane] = rule(tabulate(|at| read[at][lane])) & width_mask(destination);
    }
    for word in 0..destination.words() {
        let values = result.values.map(|value| value.word(word));
        let bits = undefined.map(|bits| bits.word(word));
        warp.write_exact(destination, word, &Word::new(values, &bits, result.undefined));
    }
}

/// `d = f(a, b)`, with a rule.
pub(super) fn traced2<T: Value>(
    [d, a, b]: [Operand; 3],
    f: impl Fn(T, T) -> T + Send + Sync + 'static,
    rule: fn(Bits, Bits) -> Bits,
) -> Instruction {
    traced3(
        [d, a, b, Operand::SINK],
        move |a, b, ()| f(a, b),
        move |[a, b, ..]| rule(a, b).undefined,
    )
}

/// `d = f(a, b, c)`, with a rule.
pub(crate) fn traced3<A: Value, B: Value, C: Value, D: Value>(
    operands: [Operand; 4],
    f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
    rule: impl Fn([Bits; 4]) -> u64 + Send + Sync + 'static,
) -> Instruction {
    Instruction::lanewise(operands, f, move |warp, result| {
        write_traced(warp, operands[0], result, &operands[1..], &rule);
    })
}
