//! Matrix multiplies that one thread issues, and that accumulate in tensor memory.

use super::{cta_group, entry, tensor_address};
use crate::isa::matrix::fragment::descriptor;
use crate::isa::prelude::*;

pub(in crate::isa::matrix) const FAMILY: Family = Family {
    name: "tcgen05_mma",
    summary: "Matrix multiplies that accumulate in tensor memory.",
    names: &["tcgen05.mma", "tcgen05.mma.ws"],
    build: || vec![mma(), mma_ws()],
};

const UNSCALED_KINDS: [Modifier; 5] = [KindF16, KindTf32, KindF8f6f4, KindI8, KindTi16];
const SCALED_KINDS: [Modifier; 3] = [KindMxf8f6f4, KindMxf4, KindMxf4nvf4];
const SCALE_VECTORS: [Modifier; 3] = [ScaleVec1X, ScaleVec2X, ScaleVec4X];
const BLOCKS: [Modifier; 2] = [Block16, Block32];
const COLLECTOR_A: [Modifier; 4] =
    [CollectorAFill, CollectorAUse, CollectorALastuse, CollectorADiscard];
const COLLECTOR_B: [Modifier; 4] =
    [CollectorBFill, CollectorBUse, CollectorBLastuse, CollectorBDiscard];

/// A multiply takes its tensor-memory addresses only in untyped registers.
fn matrix_address(name: &'static str) -> Operand {
    tensor_address(name).untyped_when(Condition::ALWAYS)
}

fn enable_input_d() -> Operand {
    source("enable_input_d", Pred).allow(Allows::NOT)
}

fn kind(e: &mut Entry, kinds: impl IntoIterator<Item = Modifier>) -> Slot {
    let kind = e.required("kind", kinds);
    e.needs(kind.is([KindI8]), only(&[Target::Sm100a, Target::Sm110a]));
    e.needs(kind.is([KindTi16]), SM_107F);
    kind
}

fn mma() -> Entry {
    let mut e = entry("tcgen05.mma", "Starts `D = A * B + D`, with D in tensor memory.");
    let sp = e.flag(Sp);
    let group = cta_group(&mut e);
    let kind = kind(&mut e, UNSCALED_KINDS.into_iter().chain(SCALED_KINDS));
    let block_scale = e.flag(BlockScale);
    let lut = e.flag(DecompressLutB);
    let size = e.optional("scale_vectorsize", SCALE_VECTORS.into_iter().chain(BLOCKS));
    let ashift = e.flag(Ashift);
    let collector_a = e.optional("collector_a", COLLECTOR_A);
    let collector_b = e.optional("collector_b", COLLECTOR_B);

    block_scaling(&mut e, kind, block_scale, size);
    e.forbid(ashift & block_scale, "`.ashift` does not go with `.block_scale`");
    e.forbid(
        ashift & collector_a.is([CollectorAFill, CollectorAUse]),
        "`.ashift` does not go with `.collector::a::fill` or `.collector::a::use`",
    );
    e.require(
        lut,
        kind.is([KindF8f6f4, KindMxf8f6f4]),
        "`.decompress::lut::b` needs `.kind::f8f6f4` or `.kind::mxf8f6f4`",
    );
    e.forbid(lut & (sp | ashift), "`.decompress::lut::b` does not go with `.sp` or `.ashift`");
    e.forbid(kind.is([KindI8]) & collector_b, "no target has both `.kind::i8` and `.collector::b`");
    e.needs(lut | collector_b, SM_107F);
    e.needs(sp & kind.is([KindMxf4, KindMxf4nvf4]), TCGEN05_A);

    let lanes = register("disable_output_lane", B32).vector(group.is([CtaGroup1]).choose(4, 8));
    // ptxas forgets to check the range for integers.
    let scales = Range::between(0, 15);
    let checked = kind.is([KindI8]).choose(Range::Any, scales);
    let scale_d = immediate("scale_input_d", U32).within(checked).sensibly(scales);
    let in_shared = (!ashift, descriptor("a_desc"));
    for (takes_a, a) in [in_shared, (Condition::ALWAYS, matrix_address("a_tmem"))] {
        let leading = [
            matrix_address("d_tmem"),
            a,
            descriptor("b_desc"),
            matrix_address("sp_meta_tmem").when(sp),
            matrix_address("lut_tmem").when(lut),
            source("idesc", U32),
        ];
        let mut shape = |when: Condition, rest: &[Operand]| {
            e.operands_when(takes_a & when, [&leading, rest].concat());
        };
        let lanes = lanes.clone().optional();
        let enable = enable_input_d();
        shape(!block_scale, &[lanes.clone(), enable.clone()]);
        let scaled_float = [lanes.clone(), enable.clone(), scale_d.clone().needs(SM_100F)];
        shape(kind.is([KindF16, KindTf32]), &scaled_float);
        shape(kind.is([KindI8]) & !sp, &[lanes, enable.clone(), scale_d.clone()]);
        shape(kind.is([KindI8]) & sp, &[enable.clone(), scale_d.clone()]);
        let scales = ["scale_a_tmem", "scale_b_tmem"].map(matrix_address);
        shape(block_scale.into(), &[&scales[..], &[enable]].concat());
    }
    e
}

fn block_scaling(e: &mut Entry, kind: Slot, block_scale: Slot, size: Slot) {
    e.together(
        block_scale,
        kind.is(SCALED_KINDS),
        "`.block_scale` goes with `.kind::mxf8f6f4`, `.kind::mxf4` or `.kind::mxf4nvf4`",
    );
    e.require(size, block_scale, "a scale vector size needs `.block_scale`");
    e.forbid(
        kind.is([KindMxf4]) & size.is([Block16]),
        "`.kind::mxf4` does not take `.block16`; use `.block32`, or `.kind::mxf4nvf4`",
    );
    e.forbid(
        kind.is([KindMxf4]) & size.is([ScaleVec1X, ScaleVec4X]),
        "the only `.scale_vec` that `.kind::mxf4` takes is `.scale_vec::2X`",
    );
    e.forbid(
        kind.is([KindMxf8f6f4]) & size.is([Block16, ScaleVec2X, ScaleVec4X]),
        "the only sizes that `.kind::mxf8f6f4` takes are `.block32` and `.scale_vec::1X`",
    );
    e.require(
        kind.is([KindMxf4nvf4]),
        size.is([Block16, Block32, ScaleVec2X, ScaleVec4X]),
        "`.kind::mxf4nvf4` needs `.block16`, `.block32`, `.scale_vec::2X` or `.scale_vec::4X`",
    );
    e.needs(kind.is([KindMxf4nvf4]), ALL.since(8, 7));
    e.needs(size.is(BLOCKS), ALL.since(8, 8));
    e.needs(size.is(SCALE_VECTORS), TCGEN05_A);
}

fn mma_ws() -> Entry {
    const COLLECTORS: [[Modifier; 4]; 4] = [
        [CollectorB0Fill, CollectorB0Use, CollectorB0Lastuse, CollectorB0Discard],
        [CollectorB1Fill, CollectorB1Use, CollectorB1Lastuse, CollectorB1Discard],
        [CollectorB2Fill, CollectorB2Use, CollectorB2Lastuse, CollectorB2Discard],
        [CollectorB3Fill, CollectorB3Use, CollectorB3Lastuse, CollectorB3Discard],
    ];
    let summary = "Starts a weight-stationary `D = A * B + D`, which can keep B for the next.";
    let mut e = entry("tcgen05.mma.ws", summary);
    let sp = e.flag(Sp);
    e.kernel_wide = Some(e.required("cta_group", [CtaGroup1]));
    kind(&mut e, UNSCALED_KINDS);
    e.optional("collector_b", COLLECTORS.concat());
    for a in [descriptor("a_desc"), matrix_address("a_tmem")] {
        e.operands([
            matrix_address("d_tmem"),
            a,
            descriptor("b_desc"),
            matrix_address("sp_meta_tmem").when(sp),
            source("idesc", U32),
            enable_input_d(),
            source("zero_column_mask_desc", U64).optional(),
        ]);
    }
    e
}
