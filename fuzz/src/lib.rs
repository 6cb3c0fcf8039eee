//! What must hold of skein's parsers for any input. `scripts/fuzz` has libFuzzer look for an input that breaks it.
//!
//! A target is a module here, and a folder of first inputs in `seeds`. It panics if a property does not hold.
//!
//! Invariant: no target runs a command, connects to a host, or touches a file outside its own temporary folder.

mod frames;
mod imports;
mod leaks;
mod patches;
mod proxy;
mod rules;
mod sse;

pub type Target = fn(&[u8]);

pub fn target(name: &str) -> Option<Target> {
    Some(match name {
        "frames" => frames::check,
        "imports" => imports::check,
        "leaks" => leaks::check,
        "patches" => patches::check,
        "proxy" => proxy::check,
        "rules" => rules::check,
        "sse" => sse::check,
        _ => return None,
    })
}

/// The length of the pieces that an input is cut into. It follows from the input, so a failure can be repeated.
fn piece_length(input: &[u8]) -> usize {
    1 + input.len() % 13
}

#[cfg(test)]
mod tests {
    use std::fs;

    #[test]
    fn every_seed_has_its_targets_properties() {
        let mut seeds = 0;
        for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds")).unwrap() {
            let folder = folder.unwrap();
            let check = super::target(folder.file_name().to_str().unwrap()).unwrap();
            for seed in fs::read_dir(folder.path()).unwrap() {
                let seed = seed.unwrap().path();
                println!("{}", seed.display());
                check(&fs::read(seed).unwrap());
                seeds += 1;
            }
        }
        assert!(seeds > 0);
    }
}
