//! Any registers as words of 32 bits, which is what threads exchange.

use ptx_table::Type;

use super::values::sources;
use super::{Kernel, Reg, Source, Variable, Variables};
use crate::ir::{ScalarOp, Site};
use crate::{B128, Data};

impl Kernel {
    /// The bits of `variables`. Each takes at least one word.
    #[track_caller]
    pub(crate) fn words_of(&self, variables: impl Variables) -> Vec<Reg<u32>> {
        let mut words = Vec::new();
        for source in sources(variables) {
            self.split(source, &mut words);
        }
        words
    }

    #[track_caller]
    fn split(&self, source: Source, words: &mut Vec<Reg<u32>>) {
        let Source::Register(_, ty) = source else { unreachable!("a variable is a register") };
        match ty.storage().bits() {
            1 => words.push(self.bits::<bool>(source).cast()),
            8 => words.push(self.bits::<u8>(source).cast()),
            16 => words.push(self.bits::<u16>(source).cast()),
            32 => words.push(self.bits(source)),
            64 => {
                let halves = self.regs::<u32, 2>();
                self.instruction("mov.b64", (halves, self.bits::<u64>(source)));
                words.extend(halves);
            }
            _ => {
                let quarters = self.regs::<u32, 4>();
                self.instruction("mov.b128", (quarters, self.bits::<B128>(source)));
                words.extend(quarters);
            }
        }
    }

    /// The variables that [`words_of`](Self::words_of) made these words from.
    #[track_caller]
    pub(crate) fn of_words<V: Variables>(&self, words: &[Reg<u32>]) -> V {
        let mut words = words.iter().copied();
        let mut next = || words.next().expect("the words are those of a `V`");
        self.attributed(|| {
            V::make(&mut |ty| {
                let bits = self.join(ty.storage(), &mut next);
                self.draft().compute(ScalarOp::Copy, ty, &[bits], Site::caller())
            })
        })
    }

    fn join(&self, ty: Type, next: &mut dyn FnMut() -> Reg<u32>) -> Source {
        match ty.bits() {
            1 => next().ne(0).as_source(),
            8 => next().cast::<u8>().as_source(),
            16 => next().cast::<u16>().as_source(),
            32 => next().as_source(),
            64 => {
                let whole = self.reg::<u64>();
                self.instruction("mov.b64", (whole, [next(), next()]));
                whole.as_source()
            }
            _ => {
                let whole = self.reg::<B128>();
                self.instruction("mov.b128", (whole, [next(), next(), next(), next()]));
                whole.as_source()
            }
        }
    }

    #[track_caller]
    fn bits<T: Data>(&self, source: Source) -> Reg<T> {
        self.compute(ScalarOp::Copy, [source])
    }
}
