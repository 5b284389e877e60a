//! C's formats. An argument's size follows from its conversion, so they are read as the format is.

use crate::fault::Outcome;

/// The most that a width or precision counts for.
const MAX_FIELD: usize = 4096;

pub(super) trait Arguments {
    /// The next argument, which has `size` bytes.
    fn next(&mut self, size: usize) -> Outcome<u64>;
    fn string(&mut self, address: u64, longest: usize) -> Outcome<Vec<u8>>;
}

/// What stands between `%` and the conversion.
struct Specification<'a> {
    flags: &'a [u8],
    /// Negative for a field padded on the right.
    width: i64,
    precision: Option<usize>,
    /// The width of an integer.
    bits: u32,
}

pub(super) fn format(mut rest: &[u8], arguments: &mut impl Arguments) -> Outcome<Vec<u8>> {
    let mut text = Vec::new();
    loop {
        text.extend(take_while(&mut rest, |byte| byte != b'%'));
        let written = rest;
        if rest.split_off_first().is_none() {
            return Ok(text);
        }
        let specification = Specification::read(&mut rest, arguments)?;
        let conversion = rest.split_off_first().copied().unwrap_or(0);
        match specification.convert(conversion, arguments)? {
            Some(field) => text.extend(field),
            None => text.extend(&written[..written.len() - rest.len()]),
        }
    }
}

fn take_while<'a>(rest: &mut &'a [u8], test: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| test(**byte)).count());
    taken
}

fn number(rest: &mut &[u8], arguments: &mut impl Arguments) -> Outcome<i64> {
    let limit = MAX_FIELD as i64;
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Ok(i64::from(arguments.next(4)? as i32).clamp(-limit, limit));
    }
    let digits = take_while(rest, |byte| byte.is_ascii_digit()).iter();
    Ok(digits.fold(0, |number, digit| limit.min(10 * number + i64::from(digit - b'0'))))
}

impl<'a> Specification<'a> {
    fn read(rest: &mut &'a [u8], arguments: &mut impl Arguments) -> Outcome<Self> {
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
        let width = number(rest, arguments)?;
        let precision = match take_while(rest, |byte| byte == b'.') {
            [] => None,
            _ => usize::try_from(number(rest, arguments)?).ok(),
        };
        let bits = match take_while(rest, |byte| b"hlzjt".contains(&byte)) {
            [] => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        Ok(Self { flags, width, precision, bits })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// The field, unless there is no such conversion.
    fn convert(&self, conversion: u8, arguments: &mut impl Arguments) -> Outcome<Option<Vec<u8>>> {
        let (prefix, body, pads_with_zeros) = match conversion {
            b'%' => return Ok(Some(vec![b'%'])),
            b'c' => (String::new(), vec![arguments.next(4)? as u8], false),
            b's' => {
                let address = arguments.next(8)?;
                (
                    String::new(),
                    arguments.string(address, self.precision.unwrap_or(usize::MAX))?,
                    false,
                )
            }
            b'p' => ("0x".to_owned(), format!("{:x}", arguments.next(8)?).into_bytes(), false),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let bits = arguments.next(self.bits.max(32) as usize / 8)?;
                let (prefix, digits) = self.integer(conversion.to_ascii_lowercase(), bits);
                (prefix.to_owned(), digits.into_bytes(), self.precision.is_none())
            }
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                let value = f64::from_bits(arguments.next(8)?);
                let style = conversion.to_ascii_lowercase();
                let base = if style == b'a' && value.is_finite() { "0x" } else { "" };
                let prefix = self.sign(value.is_sign_negative()).to_owned() + base;
                (prefix, self.float(style, value.abs()).into_bytes(), value.is_finite())
            }
            _ => return Ok(None),
        };
        let room = (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
        let prefix = prefix.into_bytes();
        let spaces = vec![b' '; room];
        let zeros = vec![b'0'; room];
        let mut field = match self.has(b'-') || self.width < 0 {
            true => [prefix, body, spaces].concat(),
            false if pads_with_zeros && self.has(b'0') => [prefix, zeros, body].concat(),
            false => [spaces, prefix, body].concat(),
        };
        if conversion.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        Ok(Some(field))
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        let signs = [(is_negative, "-"), (self.has(b'+'), "+"), (self.has(b' '), " ")];
        signs.into_iter().find(|(applies, _)| *applies).map_or("", |(_, sign)| sign)
    }

    /// The sign or base, and the digits.
    fn integer(&self, conversion: u8, bits: u64) -> (&'static str, String) {
        let unused = 64 - self.bits;
        let unsigned = bits << unused >> unused;
        let signed = (bits << unused) as i64 >> unused;
        let shows_base = self.has(b'#') && unsigned != 0;
        let (prefix, digits) = match conversion {
            b'u' => ("", unsigned.to_string()),
            b'o' => ("", format!("{}{unsigned:o}", if shows_base { "0" } else { "" })),
            b'x' => (if shows_base { "0x" } else { "" }, format!("{unsigned:x}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let digits = if unsigned == 0 { "" } else { &digits };
        (prefix, format!("{digits:0>0$}", self.precision.unwrap_or(1)))
    }

    /// The digits of a value that is not negative.
    fn float(&self, style: u8, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.to_owned();
        }
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i64>().unwrap_or_default())
        };
        let power = |(digits, exponent): (String, i64)| (digits, format!("e{exponent:+03}"));
        let fixed = |precision: usize| (format!("{value:.precision$}"), String::new());
        let precision = self.precision.unwrap_or(6);
        let (mut digits, exponent) = match (style, scientific(precision.max(1) - 1)) {
            (b'f', _) => fixed(precision),
            (b'e', _) => power(scientific(precision)),
            (b'a', _) => hexadecimal(value, self.precision),
            (_, (_, exponent)) if (-4..precision.max(1) as i64).contains(&exponent) => {
                fixed((precision.max(1) as i64 - 1 - exponent) as usize)
            }
            (_, shortest) => power(shortest),
        };
        let is_trimmed =
            style == b'g' && !self.has(b'#') || style == b'a' && self.precision.is_none();
        if is_trimmed && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        digits + &exponent
    }
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let field = value.to_bits() >> 52;
    let precision = precision.unwrap_or(DIGITS);
    let exponent = if value == 0.0 { 0 } else { field.max(1) as i64 - 1023 };
    let significand = value.to_bits() % (1 << 52) + (field.min(1) << 52);
    let kept = precision.min(DIGITS);
    let rounded = (significand as f64 / (1_u64 << (4 * (DIGITS - kept))) as f64).round_ties_even();
    let mut digits = format!("{:01$x}{2}", rounded as u64, kept + 1, "0".repeat(precision - kept));
    if precision > 0 {
        digits.insert(1, '.');
    }
    (digits, format!("p{exponent:+}"))
}
