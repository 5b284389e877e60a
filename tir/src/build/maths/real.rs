//! What `f32` and `f64` differ in, so that each function is written once for both.

use super::Float;
use crate::ir::ScalarOp;
use crate::{Integer, Kernel, Reg, Variable};

pub(super) trait Real: Float {
    /// The signed integer that is as wide.
    type Bits: Integer;

    const FRACTION_BITS: u32;
    /// The exponent field of 1.
    const BIAS: i64;
    const NUMBERS: Numbers<Self>;

    /// The nearest value.
    fn of(value: f64) -> Self;

    fn integer(value: i64) -> Self::Bits;

    fn register(value: f64) -> Reg<Self> {
        Kernel::current().var(Self::of(value))
    }

    fn bits(value: Reg<Self>) -> Reg<Self::Bits> {
        value.bitcast()
    }

    fn from_integer(value: Reg<Self::Bits>) -> Reg<Self> {
        Kernel::current().compute(ScalarOp::Cast, [value.as_source()])
    }

    /// The bits of a constant.
    fn bits_of(value: f64) -> Self::Bits {
        Self::integer(Self::of(value).to_raw().cast_signed())
    }

    /// Rounds `x * factor` to a whole number, which it gives as a float and as an integer. In a sum
    /// this large the last bit counts ones, and a sum is faster than a `cvt`.
    fn nearest_whole(x: Reg<Self>, factor: Self) -> (Reg<Self>, Reg<Self::Bits>) {
        let large = (3_u64 << (Self::FRACTION_BITS - 1)) as f64;
        let sum = x.mul_add(factor, Self::of(large));
        (sum - Self::of(large), Self::bits(sum) - Self::bits_of(large))
    }

    /// The polynomial with these coefficients, lowest power first, by Horner's rule.
    fn polynomial(x: Reg<Self>, coefficients: &[Self]) -> Reg<Self> {
        let (&highest, lower) = coefficients.split_last().expect("no fit is empty");
        let start = Kernel::current().var(highest);
        lower.iter().rfold(start, |sum, &coefficient| sum.mul_add(x, coefficient))
    }
}

/// Each polynomial is a least-squares fit at Chebyshev nodes, weighted by its effect on the result.
/// Its coefficients were rounded from the lowest up, and the rest fitted again after each. Every fit
/// is within 0.15 units in the last place.
pub(super) struct Numbers<R: 'static> {
    /// `(2^x - 1) / x`, for `|x|` up to 1/2.
    pub exp2: &'static [R],
    /// `(e^x - 1 - x) / x^2`, for `|x|` up to `ln(2) / 2`.
    pub exp: &'static [R],
    /// `(ln(1 + x) - x) / x^2`, for `1 + x` from `sqrt(1/2)` to `sqrt(2)`.
    pub ln: &'static [R],
    /// `(tanh(x) - x) / x^3`, in `x^2`, for `|x|` up to 5/8.
    pub tanh: &'static [R],
    /// `(sin(x) - x) / x^3`, in `x^2`, for `|x|` up to 0.79.
    pub sin: &'static [R],
    /// `(cos(x) - 1 + x^2 / 2) / x^4`, in `x^2`, for `|x|` up to 0.79.
    pub cos: &'static [R],
    /// `erf(x) / x - 1`, in `x^2`, for `|x|` up to 1.
    pub erf: &'static [R],
    /// `ln(1 - erf(x))`, in `x - 1`, for `x` from 1 to `erf_is_one`.
    pub ln_erfc: &'static [R],
    /// From here on, `erf` rounds to 1.
    pub erf_is_one: R,
    // Each of these is a sum, in which a term is what the earlier ones left out.
    pub ln_2: [R; 2],
    pub log2_e: [R; 2],
    pub half_pi: [R; 3],
}

#[expect(clippy::approx_constant, reason = "these are fits, and the leading terms of sums")]
impl Real for f32 {
    type Bits = i32;

    const FRACTION_BITS: u32 = 23;
    const BIAS: i64 = 127;
    const NUMBERS: Numbers<Self> = Numbers {
        exp2: &[
            0.693_147_2,
            0.240_226_45,
            0.055_503_592,
            0.009_618_841,
            0.001_339_113_7,
            0.000_152_380_06,
        ],
        exp: &[0.499_999_88, 0.166_665_18, 0.041_669_652, 0.008_368_951, 0.001_374_504_1],
        ln: &[
            -0.499_999_88,
            0.333_333_37,
            -0.250_016,
            0.200_012_37,
            -0.166_081_79,
            0.141_953_93,
            -0.132_636_1,
            0.128_275_16,
            -0.074_793_52,
        ],
        tanh: &[-0.333_332_8, 0.133_314_19, -0.053_738_292, 0.020_635_43, -0.005_701_635],
        sin: &[-0.166_666_54, 0.008_332_116, -0.000_195_097_48],
        cos: &[0.041_666_646, -0.001_388_730_7, 2.44318e-05],
        erf: &[
            0.128_379_17,
            -0.376_126_3,
            0.112_836_18,
            -0.026_855_124,
            0.005_190_726,
            -0.000_803_065_4,
            7.919_902e-05,
        ],
        ln_erfc: &[
            -1.849_605_6,
            -2.638_965_6,
            -0.843_126_36,
            -0.041_483_507,
            0.009_886_513,
            -0.001_850_139_6,
            0.000_210_361_47,
            -6.918_115_6e-06,
        ],
        erf_is_one: 4.0,
        ln_2: [0.693_147_2, -1.904_654_2e-09],
        log2_e: [1.442_695, 1.925_963e-08],
        half_pi: [1.570_796_4, -4.371_139e-08, -1.715_124_5e-15],
    };

    fn of(value: f64) -> Self {
        value as f32
    }

    fn integer(value: i64) -> i32 {
        value as i32
    }
}

#[expect(clippy::approx_constant, reason = "these are fits, and the leading terms of sums")]
impl Real for f64 {
    type Bits = i64;

    const FRACTION_BITS: u32 = 52;
    const BIAS: i64 = 1023;
    const NUMBERS: Numbers<Self> = Numbers {
        exp2: &[
            0.693_147_180_559_945_3,
            0.240_226_506_959_101_33,
            0.055_504_108_664_822_26,
            0.009_618_129_107_593_498,
            0.001_333_355_814_638_065_8,
            0.000_154_035_304_577_650_14,
            1.525_273_380_550_841_5e-05,
            1.321_543_500_111_084_8e-06,
            1.017_808_677_368_769_3e-07,
            7.073_826_046_303_358e-09,
            4.449_955_477_539_561e-10,
        ],
        exp: &[
            0.500_000_000_000_001_3,
            0.166_666_666_666_664_9,
            0.041_666_666_666_512_19,
            0.008_333_333_333_445_587,
            0.001_388_888_894_763_099_1,
            0.000_198_412_696_104_955_47,
            2.480_148_945_087_971e-05,
            2.755_749_481_967_855_4e-06,
            2.763_142_168_600_706e-07,
            2.502_872_931_791_936_6e-08,
        ],
        ln: &[
            -0.5,
            0.333_333_333_333_334_76,
            -0.249_999_999_999_988_12,
            0.199_999_999_999_412_7,
            -0.166_666_666_669_442_66,
            0.142_857_142_942_250_16,
            -0.124_999_999_790_104_33,
            0.111_111_104_991_292_55,
            -0.100_000_005_370_452_23,
            0.090_909_340_266_069_45,
            -0.083_333_412_756_413_72,
            0.076_917_021_121_749_33,
            -0.071_420_770_496_414_1,
            0.066_753_629_123_168_94,
            -0.062_690_548_862_747_8,
            0.058_153_607_753_188_26,
            -0.053_301_435_211_093,
            0.054_312_815_558_982_624,
            -0.062_747_017_368_624_16,
            0.056_560_433_872_072_685,
            -0.023_926_919_109_516_782,
        ],
        tanh: &[
            -0.333_333_333_333_328_5,
            0.133_333_333_332_616_96,
            -0.053_968_253_931_201_26,
            0.021_869_487_576_069_72,
            -0.008_863_221_014_018_957,
            0.003_591_989_324_542_780_5,
            -0.001_454_959_844_837_648_7,
            0.000_586_320_115_216_896_1,
            -0.000_228_571_972_427_854_23,
            7.715_357_709_509_668e-05,
            -1.607_718_844_444_846_3e-05,
        ],
        sin: &[
            -0.166_666_666_666_666_3,
            0.008_333_333_333_321_785,
            -0.000_198_412_698_292_791_32,
            2.755_731_350_089_351_5e-06,
            -2.505_072_714_881_444e-08,
            1.589_494_534_713_594_6e-10,
        ],
        cos: &[
            0.041_666_666_666_666_59,
            -0.001_388_888_888_887_228_2,
            2.480_158_728_838_74e-05,
            -2.755_731_404_686_859_7e-07,
            2.087_568_277_288_573_3e-09,
            -1.135_758_843_751_938_6e-11,
        ],
        erf: &[
            0.128_379_167_095_512_56,
            -0.376_126_389_031_834_7,
            0.112_837_916_709_432_19,
            -0.026_866_170_643_026_575,
            0.005_223_977_605_729_029,
            -0.000_854_832_591_965_114,
            0.000_120_552_934_652_150_2,
            -1.492_471_250_952_280_4e-05,
            1.644_715_486_812_280_8e-06,
            -1.620_660_835_686_792_9e-07,
            1.371_262_881_467_487_2e-08,
            -7.783_072_047_256_754e-10,
        ],
        ln_erfc: &[
            -1.849_605_509_933_248_2,
            -2.638_967_514_234_793,
            -0.843_107_256_358_408_9,
            -0.041_561_098_048_014_34,
            0.010_033_825_450_521_37,
            -0.001_977_903_132_000_05,
            0.000_237_325_220_395_668_63,
            2.626_868_418_118_919_8e-05,
            -2.713_699_902_525_441_5e-05,
            9.569_759_927_869_456e-06,
            -2.007_897_526_883_423_6e-06,
            9.080_901_110_924_739e-08,
            1.373_556_194_576_350_4e-07,
            -7.523_612_761_108_349e-08,
            2.516_337_815_605_543e-08,
            -6.259_203_648_397_85e-09,
            1.193_181_279_070_003_9e-09,
            -1.707_372_898_450_385_4e-10,
            1.730_319_375_969_312_3e-11,
            -1.104_960_491_828_682_4e-12,
            3.331_296_469_751_439e-14,
        ],
        erf_is_one: 6.0,
        ln_2: [0.693_147_180_559_945_3, 2.319_046_813_846_299_6e-17],
        log2_e: [1.442_695_040_888_963_4, 2.035_527_374_093_103_3e-17],
        half_pi: [1.570_796_326_794_896_6, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33],
    };

    fn of(value: f64) -> Self {
        value
    }

    fn integer(value: i64) -> i64 {
        value
    }
}
