//! The standard streams. `println!` is not used, because it panics on a closed pipe.

use std::io::{self, ErrorKind, Write};

use crate::report::Failure;

/// Writes a result. If nobody reads it any more, that is no failure.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::misuse(format!("cannot write to standard output: {error}")))
        }
        Ok(()) | Err(_) => Ok(()),
    }
}

/// Whether messages should be coloured, as the terminal and `NO_COLOR` decide.
pub fn wants_colour() -> bool {
    anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never
}

/// Writes a message. There is nowhere to report that this failed.
pub fn complain(text: &str) {
    _ = match wants_colour() {
        true => anstream::stderr().write_all(text.as_bytes()),
        false => io::stderr().write_all(text.as_bytes()),
    };
}
