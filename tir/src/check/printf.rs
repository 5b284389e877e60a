//! Holds a `printf` format against its arguments.

use ptx_table::Type;

use crate::ir::ValueType;

/// The most that CUDA's `printf` takes.
const MAX_ARGUMENTS: usize = 32;

pub(super) fn check(
    format: &str,
    mut arguments: impl Iterator<Item = ValueType>,
) -> Result<(), String> {
    if format.contains('\0') {
        return Err("a format cannot hold a NUL character".to_owned());
    }
    let mut rest = format;
    let mut count = 0;
    while let Some((_, after)) = rest.split_once('%') {
        if let Some(after) = after.strip_prefix('%') {
            rest = after;
            continue;
        }
        let sized = after.trim_start_matches(|c: char| c.is_ascii_digit() || "#-+ .".contains(c));
        let (long, letter) =
            sized.strip_prefix("ll").map_or((false, sized), |letter| (true, letter));
        let mut chars = letter.chars();
        let letter = chars.next();
        rest = chars.as_str();
        let conversion = &after[..after.len() - rest.len()];
        let takes: fn(ValueType) -> bool = match (letter, long) {
            (Some('d' | 'i' | 'u' | 'x' | 'X' | 'o' | 'c'), false) => {
                |ty| !ty.storage().is_float() && ty.storage().bits() <= 32
            }
            (Some('d' | 'i' | 'u' | 'x' | 'X' | 'o'), true) => {
                |ty| !ty.storage().is_float() && ty.storage().bits() == 64
            }
            (Some('f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A'), false) => {
                |ty| matches!(ty.storage(), Type::F32 | Type::F64)
            }
            (Some('p'), false) => {
                |ty| !matches!(ty, ValueType::Scalar(_)) && ty.storage().bits() == 64
            }
            _ => {
                return Err(format!(
                    "`%{conversion}` is not a conversion that `printf` has here; write `%%` for a percent sign"
                ));
            }
        };
        match arguments.next() {
            Some(ty) if takes(ty) => count += 1,
            Some(ty) => return Err(format!("`%{conversion}` cannot print a `{ty}`")),
            None => return Err(format!("`%{conversion}` has no argument")),
        }
    }
    match arguments.count() {
        0 if count <= MAX_ARGUMENTS => Ok(()),
        0 => Err(format!("`printf` takes at most {MAX_ARGUMENTS} arguments")),
        more => Err(format!(
            "the format has {count} conversions, but there are {} arguments",
            count + more
        )),
    }
}
