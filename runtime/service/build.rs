//! Compiles checkpoints only if symbolon-wire has its feature `checkpoints`, which generated code turns on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(checkpoints)");
    if std::env::var_os("DEP_SYMBOLON_WIRE_CHECKPOINTS").is_some() {
        println!("cargo::rustc-cfg=checkpoints");
    }
}
