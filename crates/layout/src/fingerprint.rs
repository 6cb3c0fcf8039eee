//! Names a piece of code in a way that outlasts a change of compiler, of version or of the code around it.

use std::hash::Hasher;

/// A hash of a function's crate and name. The names themselves would make a list of several megabytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub(crate) u32);

impl Fingerprint {
    /// `object` is the name of the object file, without a directory or an archive.
    ///
    /// In 32 bits, two of skein's functions seldom have the same one. If they do, both are placed.
    pub fn of(object: &str, section: &str) -> Self {
        let mut hasher = fnv::FnvHasher::default();
        hasher.write(origin(object).as_bytes());
        hasher.write(function(section).as_bytes());
        Self(hasher.finish() as u32)
    }
}

/// The crate or the C file that an object was compiled from. Each crate has its own copy of a generic function.
fn origin(object: &str) -> &str {
    if object.ends_with(".rcgu.o") {
        // The name is PROGRAM-HASH.CRATE-HASH and so on.
        let after_program = object.split_once('.').map_or(object, |(_, rest)| rest);
        return after_program.split(['-', '.']).next().unwrap_or(after_program);
    }
    match object.split_once('-') {
        Some((hash, file)) if hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => file,
        _ => object,
    }
}

/// A Rust function's path, without the hashes in its symbol. Any other section keeps its name.
fn function(section: &str) -> String {
    let symbol = section.trim_start_matches(".text.").trim_start_matches("unlikely.");
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => format!("{name:#}"),
        Err(_) => section.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECT: &str = "skein-0386fd41a5d09d5b.http-d9755b163e5f9cde.http.6c0548d688c54d56-cgu.0.rcgu.o.rcgu.o";
    const SECTION: &str = ".text._RNvMs_NtCs4X4t9plMPHF_4http4lineNtB4_5Lines4find";

    #[test]
    fn a_function_keeps_its_fingerprint_in_another_build() {
        let object = "skein-1111111111111111.http-2222222222222222.http.3333333333333333-cgu.0.rcgu.o.rcgu.o";
        let section = ".text.unlikely._RNvMs3_NtCs000000000A_4http4lineNtB5_5Lines4find.llvm.1234";
        assert_eq!(Fingerprint::of(object, section), Fingerprint::of(OBJECT, SECTION));
        assert_eq!(
            Fingerprint::of("c877a2978823c39d-sqlite3.o", ".text.sqlite3_step"),
            Fingerprint::of("0000000000000000-sqlite3.o", ".text.sqlite3_step")
        );
    }

    #[test]
    fn another_function_or_another_crates_copy_has_another() {
        assert_ne!(Fingerprint::of(OBJECT, &SECTION.replace("4find", "4seek")), Fingerprint::of(OBJECT, SECTION));
        assert_ne!(Fingerprint::of(&OBJECT.replace("http", "url"), SECTION), Fingerprint::of(OBJECT, SECTION));
        assert_ne!(Fingerprint::of("malloc.o", ".text"), Fingerprint::of("regex.o", ".text"));
    }
}
