//! Tells the build script of symbolon-runtime whether checkpoints are wanted.
//!
//! Generated crates depend on this crate and not on the runtime, so they cannot turn on a feature of the runtime.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "checkpoints") {
        println!("cargo::metadata=checkpoints=on");
    }
}
