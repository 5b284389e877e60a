//! Attention in plain Rust, by its definition.

use std::ops::Range;

/// The shape of a problem.
#[derive(Clone, Debug)]
pub struct Shape {
    /// Where each sequence's queries start, and where the last one's end.
    pub query_offsets: Vec<u32>,
    pub key_offsets: Vec<u32>,
    pub heads: u32,
    pub key_heads: u32,
    pub head_size: u32,
    pub is_causal: bool,
    pub scale: f32,
}

/// The offsets of sequences of these lengths.
pub fn offsets(lengths: &[u32]) -> Vec<u32> {
    let mut offsets = vec![0_u32];
    for &length in lengths {
        offsets.push(offsets[offsets.len() - 1].saturating_add(length));
    }
    offsets
}

impl Shape {
    /// Writes the result of each query that is in a sequence.
    pub fn attend(&self, [q, k, v]: [&[f64]; 3], output: &mut [f64]) {
        for (queries, keys) in self.query_offsets.windows(2).zip(self.key_offsets.windows(2)) {
            for query in queries[0]..queries[1] {
                let hidden = if self.is_causal { queries[1] - 1 - query } else { 0 };
                let seen = keys[0]..keys[1].saturating_sub(hidden);
                for head in 0..self.heads {
                    let key_head = head / (self.heads / self.key_heads);
                    let rows = seen.clone().map(|key| self.row(key, self.key_heads, key_head));
                    let pairs = Vec::from_iter(rows.map(|row| [&k[row.clone()], &v[row]]));
                    let row = self.row(query, self.heads, head);
                    self.attend_one(&q[row.clone()], &pairs, &mut output[row]);
                }
            }
        }
    }

    /// Where one head of one token is, in an array with `heads` heads.
    fn row(&self, token: u32, heads: u32, head: u32) -> Range<usize> {
        let size = self.head_size as usize;
        let first = (token as usize * heads as usize + head as usize) * size;
        first..first + size
    }

    fn attend_one(&self, query: &[f64], pairs: &[[&[f64]; 2]], output: &mut [f64]) {
        let score = |key: &[f64]| query.iter().zip(key).map(|(a, b)| a * b).sum::<f64>();
        let scale = f64::from(self.scale);
        let scores = Vec::from_iter(pairs.iter().map(|[key, _]| scale * score(key)));
        let highest = scores.iter().copied().fold(f64::MIN, f64::max);
        let total: f64 = scores.iter().map(|score| (score - highest).exp()).sum();
        output.fill(0.0);
        for (score, [_, value]) in scores.iter().zip(pairs) {
            let weight = (score - highest).exp() / total;
            output.iter_mut().zip(*value).for_each(|(sum, value)| *sum += weight * value);
        }
    }
}
