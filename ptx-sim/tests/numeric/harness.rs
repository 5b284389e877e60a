//! Wraps a few statements in a kernel that feeds them and keeps what they leave.

use ptx_sim::{Device, Error, FaultKind, Im2colMap, LaunchConfig, Options, TensorMap};

/// What the statements start with.
///
/// They find `inputs` in `%i0` and on, and leave results in `%o0` and on. `%s` is the address of
/// `shared`, `%g` that of `global`, `%map` that of a map of it, and `%bar` that of an mbarrier that
/// counts one arrival. `%first` holds in each block's first thread. `%r0` and `%d0` on are free.
/// Before sm_90 there is one block, and no mbarrier.
#[derive(Clone, Default)]
pub struct Kernel {
    pub target: &'static str,
    pub threads: usize,
    /// The blocks of its one cluster.
    pub blocks: usize,
    /// For each register, a word for each thread of the cluster.
    pub inputs: Vec<Vec<u32>>,
    pub outputs: usize,
    /// An equal share for each block.
    pub shared: Vec<u8>,
    pub global: Vec<u8>,
    pub map: Option<TensorMap>,
    /// It takes the place of `map`.
    pub im2col: Option<Im2colMap>,
    pub options: Options,
}

/// What the statements left, laid out as in [`Kernel`].
#[derive(Debug)]
pub struct Results {
    pub outputs: Vec<Vec<u32>>,
    pub shared: Vec<u8>,
    pub global: Vec<u8>,
}

/// Waits for the first phase of `%bar`.
pub const WAIT: &str =
    "{ .reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64
    done, [%bar], 0; @!done bra again; }";
pub const ACQUIRE_MAP: &str = "fence.proxy.tensormap::generic.acquire.sys [%map], 128;";
pub const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

impl Kernel {
    pub fn new(target: &'static str, threads: usize) -> Self {
        Self { target, threads, blocks: 1, ..Self::default() }
    }

    /// Adds `count` input registers, and gives them as a vector.
    pub fn input(&mut self, count: usize, word: impl Fn(usize, usize) -> u32) -> String {
        let start = self.inputs.len();
        let threads = self.threads * self.blocks;
        let words = |register| (0..threads).map(|thread| word(thread, register)).collect();
        self.inputs.extend((0..count).map(words));
        vector("%i", start..start + count)
    }

    /// Adds `count` output registers, and gives them as a vector.
    pub fn output(&mut self, count: usize) -> String {
        self.outputs += count;
        vector("%o", self.outputs - count..self.outputs)
    }

    fn has_clusters(&self) -> bool {
        self.target.parse::<ptx_table::Target>().unwrap().number() >= 90
    }

    fn text(&self, body: &str) -> String {
        let Self { target, threads, .. } = *self;
        let share = self.shared.len() / self.blocks;
        let pitch = 4 * threads * self.blocks;
        let each = |count, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
        let loads =
            each(self.inputs.len(), &|at| format!("ld.global.b32 %i{at}, [%in+{}];\n", at * pitch));
        let stores =
            each(self.outputs, &|at| format!("st.global.b32 [%out+{}], %o{at};\n", at * pitch));
        let for_words = |statements: &str| {
            format!(
                "{{ .reg .b32 at, word, near; .reg .b64 far; .reg .pred over;
                mul.lo.u32 at, %t, 4;
                next: setp.ge.u32 over, at, {share}; @over bra done;
                add.u32 near, at, %s; mad.lo.u32 word, %rank, {share}, at;
                mad.wide.u32 far, word, 1, %image;
                {statements} add.u32 at, at, {}; bra next; done: }}",
                4 * threads
            )
        };
        let has_map = self.map.is_some() || self.im2col.is_some();
        let acquire_map = if has_map { ACQUIRE_MAP } else { "" };
        let fill = for_words("ld.global.b32 word, [far]; st.shared.b32 [near], word;");
        let dump = for_words("ld.shared.b32 word, [near]; st.global.b32 [far], word;");
        let [init, fence, sync] = match self.has_clusters() {
            true => ["@%first mbarrier.init.shared.b64 [%bar], 1;", "fence.proxy.async;", SYNC],
            false => ["", "", "bar.sync 0;"],
        };
        format!(
            ".version 9.4 .target {target} .address_size 64
            .entry test(.param .u64 in, .param .u64 out, .param .u64 image, .param .u64 global,
            .param .u64 map) {{
            .shared .align 1024 .b8 tile[{}]; .shared .b64 mbarrier; .shared .b32 slot;
            .reg .b32 %i<256>, %o<256>, %r<64>, %t, %rank, %s, %bar;
            .reg .b64 %d<32>, %in, %out, %image, %g, %map; .reg .pred %first, %p;
            ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u64 %image, [image];
            ld.param.u64 %g, [global]; ld.param.u64 %map, [map];
            mov.u32 %t, %tid.x; mov.u32 %rank, %ctaid.x; mov.u32 %s, tile; mov.u32 %bar, mbarrier;
            mad.lo.u32 %r0, %rank, {threads}, %t; mad.wide.u32 %in, %r0, 4, %in;
            mad.wide.u32 %out, %r0, 4, %out;
            setp.eq.u32 %first, %t, 0; {init}
            {acquire_map} {loads} {fill} {fence} {sync}
            {body}
            {sync} {stores} {dump} }}",
            share.max(16)
        )
    }

    fn launch(&self, body: &str) -> Result<Results, Error> {
        let mut device = Device::with_options(self.options.clone());
        let kernel = device.load(&self.text(body))?.kernel("test")?;
        let all = self.threads * self.blocks;
        let inputs = device.upload(&self.inputs.concat())?;
        let outputs = device.allocate::<u32>(self.outputs * all)?;
        let shared = device.upload(&self.shared)?;
        let global = device.upload(&self.global)?;
        let map = self.map.as_ref().map_or([0; 128], |map| map.encode(global.address()).unwrap());
        let map = self.im2col.as_ref().map_or(map, |map| map.encode(global.address()).unwrap());
        let map = device.upload(&map)?;
        let blocks = self.blocks as u32;
        let mut config = LaunchConfig::new(blocks, self.threads as u32);
        config.cluster = self.has_clusters().then_some([blocks, 1, 1]);
        device.launch(&kernel, config, &[&inputs, &outputs, &shared, &global, &map])?;
        Ok(Results {
            outputs: device.read(outputs)?.chunks(all).map(<[u32]>::to_vec).collect(),
            shared: device.read(shared)?,
            global: device.read(global)?,
        })
    }

    #[track_caller]
    pub fn run(&self, body: &str) -> Results {
        match self.launch(body) {
            Ok(results) => results,
            Err(error) => panic!("{error}\nin: {body}"),
        }
    }

    /// Asserts that the statements run, but [fault](Self::assert_faults) where warnings are errors.
    #[track_caller]
    pub fn assert_warns(&self, body: &str, kind: FaultKind, words: &str) {
        let mut kernel = self.clone();
        kernel.options.capture_warnings = true;
        kernel.options.strict = false;
        kernel.run(body);
        kernel.options.strict = true;
        kernel.assert_faults(body, kind, words);
    }

    /// Asserts that the statements fault with this kind, and say `words`.
    #[track_caller]
    pub fn assert_faults(&self, body: &str, kind: FaultKind, words: &str) {
        let error = self.launch(body).map(drop).expect_err(body);
        let is_expected = error.fault().is_some_and(|fault| fault.kind == kind);
        assert!(is_expected && error.to_string().contains(words), "{error}\nin: {body}");
    }
}

pub fn vector(prefix: &str, indices: std::ops::Range<usize>) -> String {
    let names: Vec<_> = indices.map(|index| format!("{prefix}{index}")).collect();
    format!("{{{}}}", names.join(", "))
}

/// A matrix of small integers that every type holds exactly, with no symmetry to hide a mistake.
pub fn sample(seed: usize) -> impl Fn(usize, usize) -> i32 + Copy {
    move |row, column| {
        fastrand::Rng::with_seed((seed << 32 | row << 16 | column) as u64).i32(-3..=3)
    }
}

/// An element of `a` times the transpose of `b`.
pub fn dot(k: usize, a: impl Fn(usize) -> i32, b: impl Fn(usize) -> i32) -> i32 {
    (0..k).map(|at| a(at) * b(at)).sum()
}

/// A sparse row from its `stored` half, where `code` gives the metadata of each chunk, and an index
/// selects `unit` elements.
pub fn expanded(
    unit: usize,
    stored: impl Fn(usize) -> i32,
    code: impl Fn(usize) -> u32,
) -> impl Fn(usize) -> i32 {
    move |k| {
        let chunk = k / unit / 4;
        let index = (k / unit % 4) as u32;
        let half = [code(chunk) & 3, code(chunk) >> 2].iter().position(|own| *own == index);
        half.map_or(0, |half| stored((2 * chunk + half) * unit + k % unit))
    }
}

/// Valid metadata for a row's chunk.
pub fn sparsity(row: usize, chunk: usize) -> u32 {
    [0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110, 0b0100][(sample(9)(row, chunk) + 3) as usize]
}

/// The bits of a small integer in the type that `name` spells.
pub fn encode(name: &str, value: i32) -> u64 {
    let float = |sign: u32, magnitudes: [u64; 4]| {
        u64::from(value < 0) << sign | magnitudes[value.unsigned_abs() as usize]
    };
    match name {
        "f64" => f64::from(value).to_bits(),
        "f32" | "tf32" => (value as f32).to_bits().into(),
        "f16" => half::f16::from_f32(value as f32).to_bits().into(),
        "bf16" => half::bf16::from_f32(value as f32).to_bits().into(),
        "e4m3" => float(7, [0, 0x38, 0x40, 0x44]),
        "e5m2" => float(7, [0, 0x3c, 0x40, 0x42]),
        "e3m2" => float(5, [0, 0x0c, 0x10, 0x12]),
        "e2m3" => float(5, [0, 0x08, 0x10, 0x14]),
        "e2m1" => float(3, [0, 2, 4, 5]),
        _ => value as u64 & (u64::MAX >> (64 - width(name))),
    }
}

pub fn width(name: &str) -> usize {
    ptx_table::Modifier::from_text(name).and_then(ptx_table::Modifier::bits).unwrap().into()
}

/// The word at `index` of a row of elements that are `bits` wide.
pub fn word(bits: usize, index: usize, element: impl Fn(usize) -> u64) -> u32 {
    let count = 32 / bits;
    (0..count).fold(0, |word, at| word | (element(index * count + at) << (at * bits)) as u32)
}

/// Stores the low `bits` of `value` at bit `start`, where there were zeros.
pub fn put(bytes: &mut [u8], start: usize, bits: usize, value: u64) {
    (0..bits).for_each(|bit| {
        bytes[(start + bit) / 8] |= ((value >> bit & 1) as u8) << ((start + bit) % 8)
    });
}

/// Where the byte at `offset` goes under a swizzle of `span` bytes.
pub fn swizzled(offset: usize, span: usize) -> usize {
    offset ^ ((offset / 128 % (span / 16)) * 16)
}

/// Appends a matrix to `shared`, in `lines` of `length` elements, and gives the offsets of its
/// descriptor. Atoms of 8 lines by `span` bytes go down first, and then along the lines.
pub fn lay_out(
    shared: &mut Vec<u8>,
    [lines, length]: [usize; 2],
    (bits, span): (usize, usize),
    element: impl Fn(usize, usize) -> u64,
) -> Placed {
    let start = shared.len();
    shared.resize(
        start + ((length * bits / 8).next_multiple_of(span) * lines).next_multiple_of(1024),
        0,
    );
    for (line, at) in (0..lines).flat_map(|line| (0..length).map(move |at| (line, at))) {
        let byte = at * bits / 8;
        let offset = swizzled(byte / span * span * lines + line * span + byte % span, span);
        put(shared, 8 * (start + offset) + at * bits % 8, bits, element(line, at));
    }
    Placed { start, down: 8 * span, along: span * lines }
}

/// Where a matrix is in shared memory, with the bytes from one atom to the next.
pub struct Placed {
    pub start: usize,
    pub down: usize,
    pub along: usize,
}

impl Placed {
    /// Statements that set `register` to its descriptor, which has the further `bits`.
    pub fn descriptor(&self, register: &str, bits: u64) -> String {
        let fields = ((self.start | self.along << 16 | self.down << 32) / 16) as u64 | bits;
        format!("bfe.u32 %r0, %s, 4, 14; mad.wide.u32 {register}, %r0, 1, {fields:#x};")
    }
}
