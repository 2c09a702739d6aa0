//! Gives the main thread as much stack on Windows as it has on Linux.

use std::env;

const STACK: usize = 8 << 20;

fn main() {
    println!("cargo::rerun-if-changed=lang/cli/build.rs");
    let target = |key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    match (target("OS").as_str(), target("ENV").as_str()) {
        ("windows", "msvc") => println!("cargo::rustc-link-arg-bins=/STACK:{STACK}"),
        ("windows", _) => println!("cargo::rustc-link-arg-bins=-Wl,--stack,{STACK}"),
        _ => {}
    }
}
