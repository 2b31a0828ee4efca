// SPDX-License-Identifier: LGPL-2.1-or-later
// A branch that is taken once in eight times, and allocations that never fail.
#[inline(never)]
fn rare(values: &mut Vec<Box<u64>>) {
    values.clear();
}

#[inline(never)]
fn step(values: &mut Vec<Box<u64>>, value: u64) {
    if value % 8 == 0 { /* biased */
        rare(values);
    } else {
        values.push(Box::new(value));
    }
}

fn main() {
    let mut values = Vec::new();
    for value in 0..50_000_000 {
        step(&mut values, value);
    }
    println!("{}", values.len());
}
