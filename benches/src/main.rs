//! The workloads of `peers/WORKLOADS.md`, on the peers' own harness. It prints one JSON line for each.
//!
//! Peer `pregel` is the plain way to write each, `pregel-async` has async nodes on the tokio driver, and `no-engine`
//! does the same work with no library.

mod bare;
#[allow(dead_code, reason = "it is shared with the peers")]
#[path = "../peers/src/harness.rs"]
mod harness;
#[allow(dead_code, reason = "it is shared with the peers")]
#[path = "../peers/src/work.rs"]
mod work;
mod workloads;

fn main() -> std::process::ExitCode {
    // Raises glibc's trim threshold, so that samples reuse the heap (see WORKLOADS.md).
    drop(std::hint::black_box(vec![0u8; 8 << 20]));
    harness::main(&[workloads::blocking::peer(), workloads::asynchronous::peer(), workloads::lagging(), bare::peer()])
}
