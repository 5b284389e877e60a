//! The elements of a row that one thread holds, and their way from and to memory.
//!
//! A row is cut into segments of a team's capacity, and a team takes one segment. Its threads take
//! the segment's aligned vectors in turn. Where rows are ragged, the few elements before the first
//! vector and after the last go to one thread each. So every thread has the same list of pieces,
//! each wholly inside the row or wholly outside, and no access needs a branch. All of a thread's
//! loads are then in flight together.

use tir::Data;
use tir::library::Group;
use tir::prelude::*;

use super::{Element, Variant};

const WARP: u32 = 32;
/// The threads of a block whose teams are no wider than a warp.
const BLOCK_THREADS: u32 = 128;
/// The values that fit in a thread when 1024 threads share a multiprocessor's registers.
const MOST_VALUES: u32 = 32;

/// The segments of a matrix, as the host part counts them.
#[derive(Clone, Copy)]
pub(super) struct Segments {
    variant: Variant,
    pub columns: Reg<u32>,
    stride: Reg<u32>,
    pub per_row: Reg<u32>,
    count: Reg<u32>,
}

/// In which order the blocks take the segments.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Forward,
    /// Starts with what a forward kernel has just left in the L2 cache.
    Backward,
}

impl Segments {
    /// Declares the parameters `rows`, `columns` and `stride`.
    pub fn declare(k: &Kernel, variant: Variant) -> Self {
        let [rows, columns, stride] =
            ["rows", "columns", "stride"].map(|name| k.param::<Reg<u32>>(name));
        k.require(columns.le(stride), "a row fits in `stride`");
        k.require(columns.le(i32::MAX as u32), "a row has fewer than 2^31 elements");
        let per_row = columns.div_ceil(variant.capacity());
        if !variant.is_split {
            k.require(per_row.le(1), "a row fits in the registers of a team");
        }
        if !variant.is_ragged {
            let rest = (columns | stride) % variant.vector;
            k.require(rest.eq(0), "`columns` and `stride` are whole vectors");
        }
        let count = rows.cast::<u64>() * per_row.cast::<u64>();
        k.require(count.le(i32::MAX as u64), "there are fewer than 2^31 segments");
        Self { variant, columns, stride, per_row, count: count.cast() }
    }

    /// The elements of a row's segment number `place`.
    pub fn length(self, place: Reg<u32>) -> Reg<u32> {
        let capacity = self.variant.capacity();
        (self.columns - place * capacity).min(capacity)
    }

    /// Launches a team for each segment. The vectors are aligned in `matrix`.
    pub fn launch<T: Data>(
        self,
        k: &Kernel,
        matrix: Ptr<T>,
        order: Order,
        body: impl FnOnce(&Share),
    ) {
        let threads = self.variant.threads;
        let block = if threads <= WARP { BLOCK_THREADS } else { threads };
        let teams = block / threads;
        // Unless it is told how many blocks to leave room for, ptxas puts off loads to save registers.
        let shares = (self.variant.capacity() / threads).div_ceil(MOST_VALUES);
        let resident = Target::MAX_BLOCK_THREADS / block / shares;
        let launch = Launch::new(self.count.div_ceil(teams), block).max_threads(block);
        k.device_entry(launch.min_blocks(resident.max(1)), || {
            let team = if threads <= WARP { k.group(threads) } else { k.block_group() };
            let mut index = k.block_index();
            if teams > 1 {
                index = index * teams + k.thread_index() / threads;
                k.if_(index.ge(self.count), || k.return_(()));
            }
            let index = match order {
                Order::Forward => index,
                Order::Backward => self.count - 1 - index,
            };
            body(&self.share(k, matrix, team, index));
        });
    }

    fn share<T: Data>(self, k: &Kernel, matrix: Ptr<T>, team: Group, index: Reg<u32>) -> Share {
        let Variant { threads, vector, vectors, is_ragged, is_split } = self.variant;
        let row = if is_split { index / self.per_row } else { index };
        let place = if is_split { index - row * self.per_row } else { k.var(0) };
        let first = place * self.variant.capacity();
        let length = self.length(place);
        let start = row.mul_wide(self.stride);
        let rank = k.thread_index() % threads;

        let head = if is_ragged {
            let address = (matrix + start).addr().cast::<u32>() / size_of::<T>() as u32;
            ((0 - address) % vector).min(length)
        } else {
            k.var(0)
        };
        let whole = (length - head) / vector;
        let column = first + head + rank * vector;
        let mut pieces = Vec::from_iter((0..vectors).map(|turn| Piece {
            column,
            offset: turn * threads * vector,
            width: vector,
            is_inside: (rank + turn * threads).lt(whole),
        }));
        if is_ragged {
            let tail = head + whole * vector;
            for (from, to) in [(k.var(0), head), (tail, length)] {
                let is_inside = (from + rank).lt(to);
                pieces.push(Piece { column: first + from + rank, offset: 0, width: 1, is_inside });
            }
        }
        Share { team, index, row, start, length, pieces }
    }
}

/// A thread's part of one segment.
pub(super) struct Share {
    pub team: Group,
    /// The segment's number, among those of all rows.
    pub index: Reg<u32>,
    pub row: Reg<u32>,
    /// The elements before the row.
    pub start: Reg<u64>,
    /// The elements of the segment.
    pub length: Reg<u32>,
    pub pieces: Vec<Piece>,
}

/// The values of each of a share's pieces.
pub(super) type Values = Vec<Vec<Reg<f32>>>;

impl Share {
    /// Reads a matrix that is read only once. Pieces outside the row are zeros.
    pub fn load<T: Element>(&self, k: &Kernel, matrix: Ptr<T>) -> Values {
        let row = matrix + self.start;
        let load = |piece: &Piece| piece.load_words(k, "ld.global.L1::no_allocate", row);
        let words = Vec::from_iter(self.pieces.iter().map(load));
        self.pieces.iter().zip(words).map(|(piece, words)| piece.widen::<T>(&words)).collect()
    }

    /// Combines `term` of each of the segment's values, in every thread of the team.
    pub fn reduce(
        &self,
        values: &Values,
        identity: f32,
        term: impl Fn(Reg<f32>) -> Reg<f32>,
        combine: impl Fn(Reg<f32>, Reg<f32>) -> Reg<f32> + Copy,
    ) -> Reg<f32> {
        let of_piece = |(piece, values): (&Piece, &Vec<Reg<f32>>)| {
            let all = values[1..].iter().fold(term(values[0]), |all, &it| combine(all, term(it)));
            piece.is_inside.select(all, identity)
        };
        let own = self.pieces.iter().zip(values).map(of_piece).reduce(combine);
        self.team.reduce(own.expect("a share has a piece"), combine)
    }
}

/// Neighbouring elements that one access moves.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    column: Reg<u32>,
    /// Further columns, which go into the instruction.
    offset: u32,
    width: u32,
    is_inside: Reg<bool>,
}

impl Piece {
    /// Its elements, as a piece each.
    fn elements(self) -> impl Iterator<Item = Self> {
        (0..self.width).map(move |at| Self { offset: self.offset + at, width: 1, ..self })
    }

    /// How an opcode for its elements of `T` ends.
    fn suffix<T>(self) -> &'static str {
        match self.width as usize * size_of::<T>() {
            1 => "u8",
            2 => "u16",
            4 => "u32",
            8 => "v2.u32",
            _ => "v4.u32",
        }
    }

    fn load_words<T: Data>(self, k: &Kernel, load: &str, row: Ptr<T>) -> Vec<Reg<u32>> {
        let words = k.var_vec((self.width as usize * size_of::<T>()).div_ceil(4), 0_u32);
        let opcode = format!("{load}.{}", self.suffix::<T>());
        let address = (row + self.column).at(self.offset);
        let guard = k.when(self.is_inside).preserve_dst();
        match words[..] {
            [word] => guard.instruction(&opcode, (word, address)),
            _ => guard.instruction(&opcode, (&words[..], address)),
        }
        words
    }

    fn widen<T: Element>(self, words: &[Reg<u32>]) -> Vec<Reg<f32>> {
        words.iter().flat_map(|&word| T::widen(word)).take(self.width as usize).collect()
    }

    /// Reads its columns of a row that all teams read, and so should stay in the cache.
    pub fn load_factors<T: Element>(
        self,
        k: &Kernel,
        row: Ptr<T>,
        is_aligned: bool,
    ) -> Vec<Reg<f32>> {
        let load = |piece: Self| piece.widen::<T>(&piece.load_words(k, "ld.global", row));
        if is_aligned { load(self) } else { self.elements().flat_map(load).collect() }
    }

    /// Writes its columns of `row`, from the words that they are in memory.
    pub fn store<T: Data>(self, k: &Kernel, row: Ptr<T>, words: &[Reg<u32>]) {
        let opcode = format!("st.global.{}", self.suffix::<T>());
        let address = (row + self.column).at(self.offset);
        let guard = k.when(self.is_inside);
        match *words {
            [word] => guard.instruction(&opcode, (address, word)),
            _ => guard.instruction(&opcode, (address, words)),
        }
    }
}
