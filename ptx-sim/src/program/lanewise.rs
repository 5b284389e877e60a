//! Instructions that compute one number in each lane from the same lane of their sources.
//!
//! Most instructions of most kernels are such, so they work on the registers where they lie. They
//! call their function for inactive lanes too, so it must not panic.

use super::{Instruction, Operand};
use crate::machine::{Lanes, Row, Undefined, Value, WARP, Warp};
use crate::numeric::vectorized;

impl Instruction {
    /// `d = f(a, b, c)`, on numbers of up to 64 bits. A source that is absent has the type `()`.
    ///
    /// If a source has an undefined bit, it is left to `write` to set `d`. That gets the result, as
    /// wholly undefined in the lanes where a source is at all.
    pub(crate) fn lanewise<A: Value, B: Value, C: Value, D: Value>(
        operands: [Operand; 4],
        f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
        write: impl Fn(&mut Warp, &Lanes<u64>) + Send + Sync + 'static,
    ) -> Self {
        let parts = (operands, f, write);
        let instruction = Self::new(move |warp| {
            // With only two references to pass, the call is cheap.
            let parts = &parts;
            vectorized(
                #[inline(always)]
                move || {
                    let ([d, a, b, c], f, write) = parts;
                    let (left, right, third) = (warp.view(*a), warp.view(*b), warp.view(*c));
                    let mut low = [0; WARP];
                    let mut high = [0; WARP];
                    for lane in 0..WARP {
                        let value = f(left.get(lane), right.get(lane), third.get(lane));
                        low[lane] = value.word(0);
                        if D::BYTES > 4 {
                            high[lane] = value.word(1);
                        }
                    }
                    let high = if D::BYTES > 4 { Some(&high) } else { None };
                    if left.is_defined && right.is_defined && third.is_defined {
                        warp.write_defined(*d, 0, &low);
                        if let Some(high) = high {
                            warp.write_defined(*d, 1, high);
                        }
                    } else {
                        let sources = [(*a, A::BYTES), (*b, B::BYTES), (*c, C::BYTES)];
                        write_undefined(warp, sources, &low, high, write);
                    }
                },
            );
            Ok(())
        });
        instruction.zeroing(operands[0], D::BYTES.div_ceil(4))
    }

    /// Makes it also clear the words of `d` from `first` on. A conversion may have such a register,
    /// which is wider than its result.
    fn zeroing(self, d: Operand, first: usize) -> Self {
        match self {
            Self::Run(body) if first < d.words() => Self::new(move |warp| {
                body(warp)?;
                (first..d.words()).for_each(|word| warp.write_defined(d, word, &[0; WARP]));
                Ok(())
            }),
            whole => whole,
        }
    }

    /// `d = f(a)`. As for its siblings, an undefined bit in a source spoils the whole result.
    pub(crate) fn map1<A: Value, D: Value>(
        [d, a]: [Operand; 2],
        f: impl Fn(A) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::map3([d, a, Operand::SINK, Operand::SINK], move |a, (), ()| f(a))
    }

    pub(crate) fn map2<A: Value, B: Value, D: Value>(
        [d, a, b]: [Operand; 3],
        f: impl Fn(A, B) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::map3([d, a, b, Operand::SINK], move |a, b, ()| f(a, b))
    }

    pub(crate) fn map3<A: Value, B: Value, C: Value, D: Value>(
        operands: [Operand; 4],
        f: impl Fn(A, B, C) -> D + Send + Sync + 'static,
    ) -> Self {
        Self::lanewise(operands, f, move |warp, result| warp.write(operands[0], result))
    }
}

/// `sources` has each with the bytes that are read of it.
#[cold]
fn write_undefined(
    warp: &mut Warp,
    sources: [(Operand, usize); 3],
    low: &Row,
    high: Option<&Row>,
    write: &dyn Fn(&mut Warp, &Lanes<u64>),
) {
    let high = high.unwrap_or(&[0; WARP]);
    let each = sources.map(|(source, bytes)| warp.undefined_in(source, bytes));
    let undefined = each.into_iter().fold(Undefined::NONE, |all, one| all | one);
    write(
        warp,
        &Lanes::from_fn(undefined, |lane| u64::from(high[lane]) << 32 | u64::from(low[lane])),
    );
}
