//! Two things about how the program is linked on Linux, both to save memory. macOS allows neither.
//!
//! The program has a fixed address. Otherwise each of the tree's processes relocates, and so has a private copy of, most
//! of a megabyte of tables. Its libraries, heap and stacks are still placed at random.
//!
//! In a release build, the code that is used every day comes first (`crates/layout`). For that, GCC runs this same
//! script once more, in place of the linker and with the linker's command as its arguments.

// The rule against starting a child unwatched is for the tree's processes, not for the build.
#![allow(clippy::disallowed_methods)]

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

/// `scripts/build` sets this, so that no release is made without the order.
const REQUIRE_ORDER: &str = "SKEIN_REQUIRE_ORDER";

/// `mold -run` sets this for the commands whose linker it replaces.
const UNDER_MOLD: &str = "MOLD_PATH";

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match &arguments[..] {
        [script, linker, rest @ ..] => link_in_order(Path::new(script), linker, rest),
        _ => instruct_cargo().map(|()| ExitCode::SUCCESS),
    }
}

fn instruct_cargo() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" || env::var("CARGO_CFG_TARGET_ENV")? != "gnu" {
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    if env::var("PROFILE")? != "release" {
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed={REQUIRE_ORDER}");
    println!("cargo::rerun-if-env-changed={UNDER_MOLD}");
    let this_script = env::current_exe()?.display().to_string();
    let lld = directory_of_lld()?;
    if let Some(obstacle) = obstacle_to_ordering(&this_script, &lld)? {
        ensure!(env::var_os(REQUIRE_ORDER).is_none(), "the code of a release must be ordered, but {obstacle}");
        println!("cargo::warning=This build will take twice the memory, since its code cannot be ordered: {obstacle}.");
        return Ok(());
    }
    println!("cargo::rustc-link-arg-bins=-B{}", lld.display());
    println!("cargo::rustc-link-arg-bins=-fuse-ld=lld");
    println!("cargo::rustc-link-arg-bins=-wrapper");
    println!("cargo::rustc-link-arg-bins={this_script},{}/layout.ld", env::var("OUT_DIR")?);
    Ok(())
}

/// Rust comes with lld, but uses it unasked only on x86-64.
fn directory_of_lld() -> Result<PathBuf> {
    let printed = Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]).output()?.stdout;
    let sysroot = Path::new(str::from_utf8(&printed)?.trim_end());
    Ok(sysroot.join("lib/rustlib").join(env::var("HOST")?).join("bin/gcc-ld"))
}

fn obstacle_to_ordering(this_script: &str, lld: &Path) -> Result<Option<&'static str>> {
    if !lld.is_dir() {
        return Ok(Some("this Rust comes without lld. Install one with rustup"));
    }
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    if !flags.contains("symbol-mangling-version=v0") {
        return Ok(Some("it lacks the flags in .cargo/config.toml. Build in a checkout, and unset RUSTFLAGS"));
    }
    if flags.contains("linker=") || flags.contains("-fuse-ld=") || env::var_os(UNDER_MOLD).is_some() {
        return Ok(Some("another linker has been chosen. Build without `mold -run`, and with none in your rustflags"));
    }
    if this_script.contains(',') {
        return Ok(Some("the path of the target directory has a comma. Set CARGO_TARGET_DIR to another"));
    }
    let compiler = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let probe = Command::new(&compiler).args(["-wrapper", "true", "-E", "-"]).output();
    if !probe.is_ok_and(|ran| ran.status.success()) {
        return Ok(Some("the linker is not run by GCC. Install GCC as `cc`"));
    }
    Ok(None)
}

/// Writes a linker script for the objects that `arguments` name, and then links them by it.
fn link_in_order(script: &Path, linker: &str, arguments: &[String]) -> Result<ExitCode> {
    let list = layout::DAILY.parse()?;
    fs::write(script, layout::linker_script(arguments, &list)?)?;
    let status = Command::new(linker).args(arguments).arg("-T").arg(script).status();
    let is_linked = status.with_context(|| format!("cannot run {linker}"))?.success();
    Ok(if is_linked { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
