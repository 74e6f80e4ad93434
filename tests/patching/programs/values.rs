// Rust passes a slice in two registers, and promises no convention.
use std::hint::black_box;

#[inline(never)]
fn scalars(a: u32, b: f64, c: i8) -> u64 {
    black_box((a, b, c));
    black_box(7)
}

#[inline(never)]
fn slices(a: u32, text: &str, b: u32) {
    black_box((a, text, b));
}

#[inline(never)]
fn gives_string(a: u32, b: u32) -> String {
    format!("{}", a + b)
}

fn main() {
    black_box(scalars(black_box(1), black_box(2.0), black_box(-3)));
    slices(black_box(1), black_box("text"), black_box(2));
    black_box(gives_string(black_box(1), black_box(2)));
}
