//! Links the program at a fixed address on Linux.
//!
//! Otherwise each of the tree's processes relocates, and so has a private copy of, most of a megabyte of tables. Its
//! libraries, heap and stacks are still placed at random. macOS has no such choice.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key: &str, value: &str| std::env::var(format!("CARGO_CFG_TARGET_{key}")).is_ok_and(|set| set == value);
    if is("OS", "linux") && is("ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
