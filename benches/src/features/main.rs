//! Times each feature at a usual size and at ten times it. Arguments keep only the cases whose names contain them.
//!
//!     cargo run --release -p pregel-benches --bin features -- history

mod bench;
mod policies;
mod shapes;
mod streams;
mod threads;

fn main() {
    // Raises glibc's trim threshold, so that samples reuse the heap.
    drop(std::hint::black_box(vec![0u8; 8 << 20]));
    let mut bench = bench::Bench::new(std::env::args().skip(1).collect());
    shapes::cases(&mut bench);
    threads::cases(&mut bench);
    streams::cases(&mut bench);
    policies::cases(&mut bench);
}
