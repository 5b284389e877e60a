//! Decoding attention, against plain Rust.

#[path = "../examples/attention/reference.rs"]
mod reference;
mod support;

use ptx_kernels::decode::{Decode, PagedCache, Variant};
use ptx_kernels::{Calls, Kernels};
use reference::{Shape, offsets};
use support::{
    Host, Output, assert_assembles_cleanly, assert_refused, beyond_4_gib, is_sweep, random, runs,
    strict,
};
use tir::runtime::{Buffer, Result};
use tir::{Half, Target, bf16, f16};

#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    lengths: &'a [u32],
    heads: u32,
    key_heads: u32,
    head_size: u32,
    page_size: u32,
    splits: Option<u32>,
    /// Large enough that a few keys decide a result, so that a missing one shows.
    scale: f32,
}

const CASE: Case = Case {
    lengths: &[70],
    heads: 2,
    key_heads: 1,
    head_size: 64,
    page_size: 16,
    splits: Some(1),
    scale: 1.0,
};

/// A case's arrays. The pages are shuffled, and every token that no sequence has is NaN.
struct Data<'a, T> {
    case: Case<'a>,
    queries: Vec<T>,
    keys: Vec<T>,
    values: Vec<T>,
    table: Vec<u32>,
    pages_per_sequence: u32,
}

impl<'a, T: Host + Half> Data<'a, T> {
    fn new(case: Case<'a>) -> Self {
        let Case { lengths, heads, key_heads, head_size, page_size, .. } = case;
        let pages_per_sequence = lengths.iter().max().unwrap().div_ceil(page_size) + 1;
        let mut table = Vec::from_iter(0..lengths.len() as u32 * pages_per_sequence);
        fastrand::Rng::with_seed(1).shuffle(&mut table);
        let numbers = |seed, len| Vec::from_iter(random(seed, len).into_iter().map(T::of));
        let queries = numbers(2, lengths.len() * (heads * head_size) as usize);
        let token = (key_heads * head_size) as usize;
        let stale = vec![T::of(f32::NAN); table.len() * page_size as usize * token];
        let mut data =
            Self { case, queries, keys: stale.clone(), values: stale, table, pages_per_sequence };
        for (sequence, &length) in lengths.iter().enumerate() {
            for key in 0..length {
                let at = data.start(sequence, key);
                data.keys[at..at + token].copy_from_slice(&numbers(at as u64 + 3, token));
                data.values[at..at + token].copy_from_slice(&numbers(at as u64 + 4, token));
            }
        }
        data
    }

    /// Where a token starts in the cache.
    fn start(&self, sequence: usize, key: u32) -> usize {
        let Case { key_heads, head_size, page_size, .. } = self.case;
        let page =
            self.table[sequence * self.pages_per_sequence as usize + (key / page_size) as usize];
        ((page * page_size + key % page_size) * key_heads * head_size) as usize
    }

    fn expected(&self) -> Vec<f64> {
        let Case { lengths, heads, key_heads, head_size, scale, .. } = self.case;
        let token = (key_heads * head_size) as usize;
        let in_order = |array: &[T]| {
            let mut elements = Vec::new();
            for (sequence, &length) in lengths.iter().enumerate() {
                let tokens = (0..length).map(|key| &array[self.start(sequence, key)..][..token]);
                elements.extend(tokens.flatten().copied().map(T::value));
            }
            elements
        };
        let shape = Shape {
            query_offsets: offsets(&vec![1; lengths.len()]),
            key_offsets: offsets(lengths),
            heads,
            key_heads,
            head_size,
            is_causal: false,
            scale,
        };
        let queries = Vec::from_iter(self.queries.iter().copied().map(T::value));
        let mut results = vec![0.0; queries.len()];
        shape.attend([&queries, &in_order(&self.keys), &in_order(&self.values)], &mut results);
        results
    }

    /// The call, and its result. The device is told of `table` and `lengths`.
    fn prepare(
        &self,
        kernels: &Kernels,
        table: &[u32],
        lengths: &Buffer<u32>,
    ) -> (Calls, Buffer<T>) {
        let Case { heads, key_heads, head_size, page_size, splits, scale, .. } = self.case;
        let device = kernels.device();
        let [queries, keys, values] =
            [&self.queries, &self.keys, &self.values].map(|it| device.upload(it).unwrap());
        let table = device.upload(table).unwrap();
        let out = device.upload(&vec![T::of(f32::NAN); queries.len()]).unwrap();
        let problem =
            Decode::new(lengths.len() as u32, heads, head_size).key_heads(key_heads).scale(scale);
        let problem = splits.map_or(problem, |splits| problem.splits(splits));
        let pages_per_sequence = self.pages_per_sequence;
        let cache = PagedCache {
            keys: &keys,
            values: &values,
            page_size,
            table: &table,
            pages_per_sequence,
            lengths,
        };
        (kernels.prepare(|it| it.decode_attention(problem, &queries, cache, &out)).unwrap(), out)
    }

    fn assert_right(&self, kernels: &Kernels, (calls, out): &(Calls, Buffer<T>)) {
        let context = format!("{} on {kernels:?}, {:?}", T::MODIFIER, self.case);
        calls.launch().unwrap_or_else(|error| panic!("{context}: {error}"));
        let actual = out.read().unwrap().into_iter().map(T::value);
        // The weights and the result are each rounded once, and no value is above 1.
        let output = Output::exact("out", actual, self.expected()).within(2.0 * T::ROUNDING);
        output.check().unwrap_or_else(|error| panic!("{context}: {error}"));
    }
}

fn check<T: Host + Half>(kernels: &Kernels, case: Case) -> Calls {
    let data = Data::<T>::new(case);
    let call = data.prepare(kernels, &data.table, &kernels.device().upload(case.lengths).unwrap());
    data.assert_right(kernels, &call);
    call.0
}

#[test]
fn every_variant_is_right_from_both_back_ends() {
    for kernels in runs(Target::Sm80) {
        // The ring wraps, and some warps see no key.
        check::<f16>(&kernels, Case { lengths: &[261, 3, 0], heads: 6, key_heads: 2, ..CASE });
        // Some splits are empty, and the last block of the merge is not full.
        check::<bf16>(
            &kernels,
            Case { lengths: &[200, 64, 0], heads: 1, page_size: 1, splits: Some(3), ..CASE },
        );
        // A group is more than one tile of heads.
        check::<bf16>(&kernels, Case { heads: 19, head_size: 128, page_size: 7, ..CASE });
        let wide = Case { lengths: &[130], heads: 4, key_heads: 2, head_size: 128, ..CASE };
        check::<f16>(&kernels, Case { page_size: 100, splits: Some(2), ..wide });
    }
}

#[test]
fn later_targets_are_right_and_have_the_shared_memory() {
    let all = Target::ALL.iter().copied().filter(|target| target.number() > 80);
    let targets = if is_sweep() { all.collect() } else { vec![Target::Sm90a, Target::Sm120a] };
    for kernels in targets.into_iter().flat_map(runs) {
        check::<bf16>(&kernels, Case { head_size: 128, splits: Some(2), ..CASE });
    }
}

#[test]
fn lengths_round_each_edge_are_right() {
    let kernels = strict(Target::Sm80, 3);
    let lengths =
        if is_sweep() { Vec::from_iter(0..200) } else { vec![1, 15, 16, 17, 63, 64, 65, 128] };
    for splits in if is_sweep() { &[1, 2, 3, 11][..] } else { &[2] } {
        check::<f16>(
            &kernels,
            Case { lengths: &lengths, splits: Some(*splits), scale: 0.3, ..CASE },
        );
    }
}

#[test]
fn scores_far_beyond_the_range_of_exp_are_right() {
    check::<f16>(
        &strict(Target::Sm80, 4),
        Case { lengths: &[600], splits: Some(10), scale: 100.0, ..CASE },
    );
}

#[test]
fn keys_are_split_only_while_the_device_has_room() {
    let kernels_of = |multiprocessors, lengths| {
        let kernels = strict(Target::Sm80, 0).with_multiprocessors(multiprocessors);
        let calls = check::<f16>(&kernels, Case { lengths, splits: None, ..CASE });
        calls.modules().map(|module| module.kernels().count()).sum::<usize>()
    };
    assert_eq!([kernels_of(4, &[520]), kernels_of(1, &[520, 1]), kernels_of(4, &[200])], [2, 1, 1]);
}

#[test]
fn a_prepared_call_follows_the_lengths() {
    let kernels = strict(Target::Sm80, 5);
    let mut data = Data::<f16>::new(Case { lengths: &[140], splits: Some(2), ..CASE });
    let lengths = kernels.device().upload(&[140]).unwrap();
    let call = data.prepare(&kernels, &data.table, &lengths);
    data.assert_right(&kernels, &call);
    data.case.lengths = &[9];
    lengths.write(&[9]).unwrap();
    data.assert_right(&kernels, &call);
}

#[test]
fn a_wrong_page_or_length_stays_within_the_cache() {
    let kernels = strict(Target::Sm80, 6);
    let mut data = Data::<f16>::new(Case { lengths: &[32], ..CASE });
    // The sequence now has the last of three pages twice, and has room for no more.
    let first = data.start(0, 0);
    for array in [&mut data.keys, &mut data.values] {
        array.copy_within(first..first + 16 * 64, 2 * 16 * 64);
    }
    data.table = vec![2, 2];
    data.pages_per_sequence = 2;
    let lengths = kernels.device().upload(&[u32::MAX]).unwrap();
    data.assert_right(&kernels, &data.prepare(&kernels, &[3, u32::MAX], &lengths));
}

#[test]
fn pages_beyond_4_gib_are_found() {
    let kernels = strict(Target::Sm80, 0);
    let device = kernels.device();
    let token = Vec::from_iter(random(1, 64).into_iter().map(f16::of));
    let far = beyond_4_gib(&kernels, &token);
    let cache = PagedCache {
        keys: &far,
        values: &far,
        page_size: 1,
        table: &device.upload(&[(far.len() / 64 - 1) as u32]).unwrap(),
        pages_per_sequence: 1,
        lengths: &device.upload(&[1]).unwrap(),
    };
    let [queries, out] = [(); 2].map(|()| device.zeros::<f16>(64).unwrap());
    kernels.decode_attention(Decode::new(1, 1, 64), &queries, cache, &out).unwrap();
    assert_eq!(out.read().unwrap(), token);
}

#[test]
fn it_assembles_with_no_spill() {
    let some = [
        (Target::Sm80, 128, 2),
        (Target::Sm90a, 128, 1),
        (Target::Sm100a, 64, 2),
        (Target::Sm120a, 64, 1),
    ];
    for (target, head_size, splits) in some {
        let all = [(64, 1), (64, 2), (128, 1), (128, 2)].into_iter();
        for (head_size, splits) in all.filter(|&it| is_sweep() || it == (head_size, splits)) {
            let kernels = strict(target, 0);
            let data = Data::<bf16>::new(Case { head_size, splits: Some(splits), ..CASE });
            let lengths = kernels.device().upload(&[1]).unwrap();
            assert_assembles_cleanly(&data.prepare(&kernels, &data.table, &lengths).0);
        }
    }
}

#[test]
fn a_bad_shape_is_refused_with_the_reason() {
    let kernels = strict(Target::Sm80, 0);
    let x = kernels.device().zeros::<f16>(1025).unwrap();
    let [whole, half, odd] = [0..1024, 0..512, 1..1025].map(|part| x.slice(part).unwrap());
    let [two, one] = [2, 1].map(|len| kernels.device().zeros::<u32>(len).unwrap());
    let problem = Decode::new(2, 2, 64);
    let cache = PagedCache {
        keys: &whole,
        values: &whole,
        page_size: 4,
        table: &two,
        pages_per_sequence: 1,
        lengths: &two,
    };
    let out = kernels.device().zeros::<f16>(1024).unwrap();
    let call = |problem, cache| kernels.decode_attention(problem, &whole, cache, &out);
    let refusals: [(Result<()>, &str); 15] = [
        (call(Decode::new(2, 2, 96), cache), "the head size is 96"),
        (call(problem.key_heads(3), cache), "3 does not divide 2"),
        (call(problem.key_heads(0), cache), "at least one head"),
        (call(problem.scale(-1.0), cache), "the scale is -1"),
        (call(problem.splits(0), cache), "ways, not 0"),
        (
            call(Decode::new(2, 16, 64), cache),
            "`queries` has 1024 elements, but this shape needs 2048",
        ),
        (call(problem, PagedCache { page_size: 3, ..cache }), "not one or more pages of 384"),
        (call(problem, PagedCache { page_size: 0, ..cache }), "not one or more pages of 0"),
        (call(problem, PagedCache { values: &half, ..cache }), "`values` has 512"),
        (call(problem, PagedCache { table: &one, ..cache }), "`table` has 1"),
        (call(problem, PagedCache { lengths: &one, ..cache }), "`lengths` has 1"),
        (call(problem, PagedCache { values: &out, ..cache }), "`out` overlaps `values`"),
        (
            call(problem, PagedCache { keys: &odd, ..cache }),
            "`keys` must start at a multiple of 16",
        ),
        (
            kernels
                .on(kernels.device().stream())
                .with_target(Target::Sm75)
                .decode_attention(problem, &whole, cache, &out),
            "needs sm_80",
        ),
        (Variant::new(32).module::<f16>().map(drop).map_err(Into::into), "the head size is 32"),
    ];
    for (outcome, reason) in refusals {
        assert_refused(outcome, reason);
    }
    call(problem, cache).unwrap();
}
