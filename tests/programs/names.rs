mod geometry {
    #[inline(never)]
    pub fn refine(start: std::time::Instant) {
        let mut value = 0u64;
        while start.elapsed().as_millis() < 200 {
            for i in 0..200_000 {
                unsafe { std::ptr::write_volatile(&mut value, i) };
            }
        }
    }
}

fn main() {
    geometry::refine(std::time::Instant::now());
}
