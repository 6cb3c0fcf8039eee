//! Derives the protocol version from this crate's source.
//!
//! bincode has no field names, so any change to a message changes the wire. A number kept by hand would be forgotten.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    let mut paths = fs::read_dir("src")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let mut hash: u32 = 0x811c_9dc5; // FNV-1a
    for path in paths {
        for byte in fs::read(path)? {
            hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }
    }
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo did not set OUT_DIR"))?;
    fs::write(Path::new(&out).join("protocol.rs"), format!("{hash}"))
}
