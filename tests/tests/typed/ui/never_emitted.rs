use tir::prelude::*;

#[deny(unused_must_use)]
pub fn unfinished() {
    ptx::trap();
}

fn main() {}
