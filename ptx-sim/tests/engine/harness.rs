//! Wraps a few statements in a kernel, and runs it.

use ptx_sim::{Device, Error, Extent, Fault, FaultKind, LaunchConfig, Options};

/// A kernel with one parameter, a buffer of words that starts as zeros.
///
/// Its body has `%out`, the buffer; `%t`, `%lane` and `%block`, the thread's indices; `%i`, its
/// index in the grid; `%own`, the address of word `%i`; 1024 bytes of shared memory in `s`, whose
/// word `%t` is at `%mine`; the shared 64-bit `bar` and `bar2`; and registers `%p`, `%h`, `%r`, `%rd`
/// and `%q`, numbered from 0 to 7.
#[derive(Clone)]
pub struct Test {
    pub declarations: String,
    pub body: String,
    pub config: LaunchConfig,
    pub words: usize,
    pub options: Options,
}

pub fn kernel(body: impl Into<String>) -> Test {
    let (declarations, options) = Default::default();
    Test { declarations, body: body.into(), config: LaunchConfig::new(1, 1), words: 1, options }
}

impl Test {
    /// Also gives the buffer a word for each thread.
    pub fn on(self, blocks: u32, threads: u32) -> Self {
        Self {
            config: LaunchConfig::new(blocks, threads),
            words: (blocks * threads) as usize,
            ..self
        }
    }

    pub fn cluster(self, blocks: impl Into<Extent>) -> Self {
        Self { config: self.config.with_cluster(blocks), ..self }
    }

    pub fn words(self, words: usize) -> Self {
        Self { words, ..self }
    }

    pub fn after(self, declarations: &str) -> Self {
        Self { declarations: declarations.to_owned(), ..self }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// The same, with a part of the body replaced.
    #[track_caller]
    pub fn replacing(&self, old: &str, new: &str) -> Self {
        assert!(self.body.contains(old), "the body has no `{old}`");
        Self { body: self.body.replace(old, new), ..self.clone() }
    }

    pub fn ptx(&self) -> String {
        let Self { declarations, body, .. } = self;
        format!(
            ".version 9.3\n.target sm_120f\n.address_size 64\n{declarations}
            .entry test(.param .u64 out) {{
                .reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<8>; .reg .b64 %rd<8>; .reg .b128 %q<8>;
                .reg .b32 %t, %lane, %block, %i, %mine; .reg .b64 %out, %own;
                .shared .align 16 .b8 s[1024]; .shared .b64 bar, bar2;
                ld.param.u64 %out, [out];
                mov.u32 %t, %tid.x; mov.u32 %lane, %laneid; mov.u32 %block, %ctaid.x;
                mov.u32 %i, %ntid.x; mad.lo.u32 %i, %i, %block, %t; mad.wide.u32 %own, %i, 4, %out;
                mov.u32 %mine, s; mad.lo.u32 %mine, %t, 4, %mine;
                {body}
            }}"
        )
    }

    /// The buffer and what was printed.
    pub fn try_run(&self) -> Result<(Vec<u32>, String), Error> {
        let mut device = Device::with_options(self.options.clone());
        let kernel = device.load(&self.ptx())?.kernel("test")?;
        let out = device.allocate::<u32>(self.words)?;
        device.launch(&kernel, self.config, &[&out])?;
        Ok((device.read(out)?, device.take_output()))
    }

    #[track_caller]
    pub fn run(&self) -> Vec<u32> {
        match self.try_run() {
            Ok((words, _)) => words,
            Err(error) => panic!("seed {}: {error}\n{}", self.options.seed, self.body),
        }
    }

    /// The device after a launch in which the buffer is called `out`, and how that ended.
    pub fn launch(&self) -> (Device, Result<(), Error>) {
        let mut device = Device::with_options(self.options.clone());
        let module = device.load(&self.ptx()).unwrap_or_else(|error| panic!("{error}"));
        let out = device.allocate::<u32>(self.words).unwrap();
        device.set_name(out.address(), "out").unwrap();
        let outcome = device.launch(&module.kernel("test").unwrap(), self.config, &[&out]);
        (device, outcome.map(drop))
    }

    fn seeds(&self) -> impl Iterator<Item = Self> {
        (0..4).map(|seed| self.clone().with(|options| options.seed = seed))
    }

    /// Asserts each word of the buffer, under several schedules.
    #[track_caller]
    pub fn gives(&self, word: impl Fn(u32) -> u32) {
        let expected: Vec<u32> = (0..self.words as u32).map(word).collect();
        for test in self.seeds() {
            assert_eq!(test.run(), expected, "seed {}: {}", test.options.seed, self.body);
        }
    }

    /// Asserts that there is no fault and no warning, under several schedules.
    #[track_caller]
    pub fn is_clean(&self) {
        for test in self.clone().with(|options| options.strict = true).seeds() {
            test.run();
        }
    }

    /// Asserts that it runs to its end, but has this kind of fault if it is strict.
    #[track_caller]
    pub fn warns(&self, kind: FaultKind) -> Fault {
        for test in self.clone().with(|options| options.capture_warnings = true).seeds() {
            test.run();
        }
        self.clone().with(|options| options.strict = true).faults(kind)
    }

    /// Asserts the kind of fault under several schedules, and returns the default one's.
    #[track_caller]
    pub fn faults(&self, kind: FaultKind) -> Fault {
        let mut faults = Vec::new();
        for test in self.seeds() {
            match test.try_run() {
                Err(Error::Fault(fault)) if fault.kind == kind => faults.push(*fault),
                Err(error) => panic!("seed {}: expected {kind}, got {error}", test.options.seed),
                Ok(_) => panic!("seed {}: expected {kind} in {}", test.options.seed, self.body),
            }
        }
        faults.swap_remove(0)
    }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
