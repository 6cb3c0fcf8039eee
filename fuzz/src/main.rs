//! Gives libFuzzer's inputs to the target that `SKEIN_FUZZ_TARGET` names. One program for all saves linking each.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<skein_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("SKEIN_FUZZ_TARGET").unwrap_or_default();
    skein_fuzz::target(&name).expect("SKEIN_FUZZ_TARGET should name a folder of fuzz/seeds")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
