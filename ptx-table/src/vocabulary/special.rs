//! Special registers, such as `%tid.x`.

use std::fmt;

use super::{Availability, Target, TargetSet, Type, WARP_THREADS};

/// Among which threads a special register can differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variation {
    /// Between the threads of a warp.
    Thread,
    /// Never within a warp, and not over time.
    Uniform,
    /// From one read to the next.
    Volatile,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Parts {
    One,
    Xyz,
    /// The name is followed by a number below this one, then by the suffix.
    Numbered(u8, &'static str),
}

struct Facts(&'static str, Type, Parts, Variation, Availability);

macro_rules! specials {
    ($($name:ident = $text:literal, $ty:ident, $parts:expr, $varies:ident, $on:expr;)*) => {
        /// A special register, or a group of them such as `%tid` and `%envreg`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
        #[non_exhaustive]
        pub enum Special {
            $(#[doc = concat!("`%", $text, "`")] $name,)*
        }

        static FACTS: &[Facts] = {
            use Parts::*;
            &[$(Facts($text, Type::$ty, $parts, Variation::$varies, $on)),*]
        };
    };
}

const ALL: Availability = Availability::EVERYWHERE;
const SM_80: Availability = Availability::on(TargetSet::from_number(80));
const SM_90: Availability = Availability::on(TargetSet::from_number(90));
const SM_100: Availability = Availability::on(TargetSet::from_number(100));

specials! {
    Tid = "tid", U32, Xyz, Thread, ALL;
    Ntid = "ntid", U32, Xyz, Uniform, ALL;
    Laneid = "laneid", U32, One, Thread, ALL;
    Warpid = "warpid", U32, One, Volatile, ALL;
    Nwarpid = "nwarpid", U32, One, Uniform, ALL;
    Ctaid = "ctaid", U32, Xyz, Uniform, ALL;
    Nctaid = "nctaid", U32, Xyz, Uniform, ALL;
    Smid = "smid", U32, One, Volatile, ALL;
    Nsmid = "nsmid", U32, One, Uniform, ALL;
    Gridid = "gridid", U64, One, Uniform, ALL;
    IsExplicitCluster = "is_explicit_cluster", Pred, One, Uniform, SM_90;
    Clusterid = "clusterid", U32, Xyz, Uniform, SM_90;
    Nclusterid = "nclusterid", U32, Xyz, Uniform, SM_90;
    ClusterCtaid = "cluster_ctaid", U32, Xyz, Uniform, SM_90;
    ClusterNctaid = "cluster_nctaid", U32, Xyz, Uniform, SM_90;
    ClusterCtarank = "cluster_ctarank", U32, One, Uniform, SM_90;
    ClusterNctarank = "cluster_nctarank", U32, One, Uniform, SM_90;
    LanemaskEq = "lanemask_eq", U32, One, Thread, ALL;
    LanemaskLe = "lanemask_le", U32, One, Thread, ALL;
    LanemaskLt = "lanemask_lt", U32, One, Thread, ALL;
    LanemaskGe = "lanemask_ge", U32, One, Thread, ALL;
    LanemaskGt = "lanemask_gt", U32, One, Thread, ALL;
    Clock = "clock", U32, One, Volatile, ALL;
    ClockHi = "clock_hi", U32, One, Volatile, ALL;
    Clock64 = "clock64", U64, One, Volatile, ALL;
    Pm = "pm", U32, Numbered(8, ""), Volatile, ALL;
    Pm64 = "pm", U64, Numbered(8, "_64"), Volatile, ALL;
    Envreg = "envreg", B32, Numbered(32, ""), Uniform, ALL;
    Globaltimer = "globaltimer", U64, One, Volatile, ALL;
    GlobaltimerLo = "globaltimer_lo", U32, One, Volatile, ALL;
    GlobaltimerHi = "globaltimer_hi", U32, One, Volatile, ALL;
    ReservedSmemOffsetBegin = "reserved_smem_offset_begin", B32, One, Uniform, SM_80.since(7, 6);
    ReservedSmemOffsetEnd = "reserved_smem_offset_end", B32, One, Uniform, SM_80.since(7, 6);
    ReservedSmemOffsetCap = "reserved_smem_offset_cap", B32, One, Uniform, SM_80.since(7, 6);
    ReservedSmemOffset = "reserved_smem_offset_", B32, Numbered(2, ""), Uniform, SM_80.since(7, 6);
    TotalSmemSize = "total_smem_size", U32, One, Uniform, ALL;
    AggrSmemSize = "aggr_smem_size", U32, One, Uniform, SM_90.since(8, 1);
    DynamicSmemSize = "dynamic_smem_size", U32, One, Uniform, ALL;
    CurrentGraphExec = "current_graph_exec", U64, One, Uniform, ALL.since(8, 0);
    Perctamemoryoffset = "perctamemoryoffset", U64, One, Uniform, SM_80.since(9, 4);
    Perctamemorysize = "perctamemorysize", U32, One, Uniform, SM_80.since(9, 4);
    LocalityDomainId = "locality_domain_id", U32, One, Volatile, SM_100.since(9, 5);
    LocalityDomainSupplementalSm = "locality_domain_supplemental_sm", U32, One, Volatile, SM_100.since(9, 5);
}

const COMPONENTS: [&str; 4] = [".x", ".y", ".z", ".w"];
const COLOURS: [&str; 4] = [".r", ".g", ".b", ".a"];

/// One special register as an operand: `%laneid`, `%tid.x`, `%envreg3`, or all of `%tid`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecialRegister {
    /// The register or its group.
    pub special: Special,
    /// The component (x is 0) or the number; `None` for a single register or a whole vector.
    pub part: Option<u8>,
}

impl SpecialRegister {
    /// Every special register.
    pub fn all() -> impl Iterator<Item = Self> {
        <Special as strum::VariantArray>::VARIANTS.iter().flat_map(|&special| {
            let (whole, parts) = match FACTS[special as usize].2 {
                Parts::One => (true, 0),
                Parts::Xyz => (true, 4),
                Parts::Numbered(count, _) => (false, count),
            };
            let parts = whole.then_some(None).into_iter().chain((0..parts).map(Some));
            parts.map(move |part| Self { special, part })
        })
    }

    /// Looks up a name written with its `%`.
    pub fn from_text(text: &str) -> Option<Self> {
        let name = text.strip_prefix('%')?;
        <Special as strum::VariantArray>::VARIANTS.iter().find_map(|&special| {
            let Facts(stem, _, parts, ..) = FACTS[special as usize];
            let part = match (parts, name.strip_prefix(stem)?) {
                (Parts::One | Parts::Xyz, "") => None,
                (Parts::One, _) => return None,
                (Parts::Xyz, suffix) => {
                    let position = |names: [&str; 4]| names.iter().position(|&own| own == suffix);
                    Some(position(COMPONENTS).or_else(|| position(COLOURS))? as u8)
                }
                (Parts::Numbered(count, suffix), rest) => {
                    let digits = rest.strip_suffix(suffix)?;
                    let canonical = digits == "0" || !digits.starts_with(['0', '+']);
                    Some(digits.parse().ok().filter(|&number| canonical && number < count)?)
                }
            };
            Some(Self { special, part })
        })
    }

    /// The type of the register, or of each component of a vector.
    pub fn ty(self) -> Type {
        self.facts().1
    }

    /// Whether an operand of type `ty` can read it. Registers that early PTX made narrower can
    /// still be read at the old widths.
    #[inline]
    pub fn reads_as(self, ty: Type) -> bool {
        use Special::*;
        let widest = self.ty().bits();
        let legacy = matches!(self.special, Tid | Ntid | Ctaid | Nctaid | Gridid);
        !ty.is_float() && (if legacy { 16 } else { widest }..=widest).contains(&ty.bits())
    }

    /// Whether this is a whole four-component vector, such as `%tid`.
    pub fn is_vector(self) -> bool {
        self.facts().2 == Parts::Xyz && self.part.is_none()
    }

    /// Among which threads the value can differ.
    pub fn variation(self) -> Variation {
        self.facts().3
    }

    /// The highest value that it has on any GPU, if it is an index or an extent within a block.
    pub fn highest(self) -> Option<u32> {
        match self.special {
            Special::Tid => Some(Target::MAX_BLOCK_THREADS - 1),
            Special::Ntid => Some(Target::MAX_BLOCK_THREADS),
            Special::Laneid => Some(WARP_THREADS - 1),
            _ => None,
        }
    }

    /// Where the register exists.
    pub fn availability(self) -> Availability {
        self.facts().4
    }

    /// The directive that a kernel must carry to read the register, if any.
    pub fn kernel_directive(self) -> Option<&'static str> {
        let per_block =
            matches!(self.special, Special::Perctamemoryoffset | Special::Perctamemorysize);
        per_block.then_some(".minperctamemory")
    }

    fn facts(self) -> &'static Facts {
        &FACTS[self.special as usize]
    }
}

impl fmt::Display for SpecialRegister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.facts().0)?;
        match (self.facts().2, self.part) {
            (Parts::Numbered(_, suffix), Some(number)) => write!(f, "{number}{suffix}"),
            (_, Some(component)) => f.write_str(COMPONENTS[usize::from(component & 3)]),
            (_, None) => Ok(()),
        }
    }
}
