//! Changes whole lines, words and numbers. A changed byte nearly always gives a syntax error, and
//! so would leave the checks behind the parser untried.

use fastrand::Rng;

const EDGES: [&str; 12] = [
    "0",
    "1",
    "-1",
    "3",
    "255",
    "65536",
    "2147483647",
    "2147483648",
    "4294967295",
    "4294967296",
    "9223372036854775808",
    "18446744073709551615",
];

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut random = Rng::with_seed(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| random.u8(..8) > 0);
    match text.and_then(|text| mutate(text, &mut random)).filter(|text| text.len() <= most) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});

fn mutate(text: &str, random: &mut Rng) -> Option<String> {
    let words = runs(text, |it| it.is_ascii_alphanumeric() || "_%.$".contains(it));
    let numbers = runs(text, |it| it.is_ascii_digit());
    let lines = runs(text, |it| it != '\n');
    let (old, new) = match random.u8(..6) {
        0 => (random.choice(numbers)?, random.choice(EDGES)?.to_owned()),
        1 => (random.choice(numbers)?, random.u8(..12).to_string()),
        2 => (random.choice(lines)?, String::new()),
        3 => {
            let old = *random.choice(&lines)?;
            (old, format!("{}\n{old}", random.choice(lines)?))
        }
        4 => (*random.choice(&words)?, random.choice(words)?.to_owned()),
        // A word that starts alike is most likely of the same kind, such as another register.
        _ => {
            let old = *random.choice(&words)?;
            let alike = words.iter().filter(|word| word[..1] == old[..1]);
            (old, random.choice(Vec::from_iter(alike))?.to_string())
        }
    };
    let start = old.as_ptr().addr() - text.as_ptr().addr();
    Some([&text[..start], &new, &text[start + old.len()..]].concat())
}

/// The longest stretches of `text` whose characters all `belong`.
fn runs(text: &str, belongs: fn(char) -> bool) -> Vec<&str> {
    let parts = text.split(|it| !belongs(it));
    parts.filter(|part| !part.is_empty()).collect()
}
