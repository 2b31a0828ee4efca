// SPDX-License-Identifier: LGPL-2.1-or-later
// Leaks 3 MiB, and frees 5 MiB.

#[inline(never)]
fn forgotten() {
    std::mem::forget(keep(vec![1u8; 3 << 20]));
}

#[inline(never)]
fn dropped() {
    keep(vec![0u8; 5 << 20]);
}

fn keep(block: Vec<u8>) -> Vec<u8> {
    unsafe { std::ptr::read_volatile(block.as_ptr()) };
    block
}

fn main() {
    forgotten();
    dropped();
}
