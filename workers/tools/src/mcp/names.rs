//! The names under which a server's tools are offered. Providers take only letters, digits, `_` and `-`.

use domain::text::head;
use std::collections::{HashMap, HashSet};

/// OpenAI refuses a longer name.
const NAME_BYTES_MAX: usize = 64;

/// An underscore and six digits of a hash.
const SUFFIX_BYTES: usize = 7;

/// A different name for each of `own_names`, whatever their order. `is_ours` says whether a call of that name would
/// come to this server, and not go to a built-in tool or to a server whose name is longer.
pub(super) fn offered(server: &str, own_names: &[&str], is_ours: &dyn Fn(&str) -> bool) -> Vec<String> {
    let plain: Vec<_> = own_names.iter().map(|own| plain(server, own, is_ours)).collect();
    let mut uses = HashMap::<&str, usize>::new();
    for name in &plain {
        *uses.entry(name).or_default() += 1;
    }
    let mut taken: HashSet<String> = plain.iter().cloned().collect();
    let mut kept = HashSet::new();
    let mut names = Vec::new();
    for (own, name) in own_names.iter().zip(&plain) {
        // Of several that would have one name, the tool that is really so called keeps it.
        let has_claim = uses[name.as_str()] == 1 || *name == format!("{server}_{own}");
        if has_claim && kept.insert(name) {
            names.push(name.clone());
            continue;
        }
        let mut hash = host::stable_hash(own.as_bytes());
        let distinct = loop {
            let candidate = format!("{}_{:06x}", head(name, NAME_BYTES_MAX - SUFFIX_BYTES), hash & 0xff_ffff);
            if taken.insert(candidate.clone()) {
                break candidate;
            }
            hash = hash.wrapping_add(1);
        };
        names.push(distinct);
    }
    names
}

/// A tool's own name, with `_` for each character that providers refuse. Rules are read in the same way.
pub(super) fn cleaned(own: &str) -> String {
    own.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn plain(server: &str, own: &str, is_ours: &dyn Fn(&str) -> bool) -> String {
    let cleaned = cleaned(own);
    let mut name = format!("{server}_{cleaned}");
    if !is_ours(&name) {
        name = format!("{server}_-{cleaned}");
    }
    head(&name, NAME_BYTES_MAX).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_name_is_changed_only_where_it_must_be() {
        let names = offered("s", &["a.b", "a_b", "c.d", "x_y"], &|name| !name.starts_with("s_x_"));
        assert!(names[0].starts_with("s_a_b_"));
        assert_eq!(names[1..], ["s_a_b", "s_c_d", "s_-x_y"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(18), ..Default::default() })]
        #[test]
        fn names_are_distinct_and_fit(own in proptest::collection::vec("(x{70})?[a._é ]{0,3}", 0..40)) {
            let names = offered("s", &own.iter().map(String::as_str).collect::<Vec<_>>(), &|_| true);
            prop_assert_eq!(names.iter().collect::<HashSet<_>>().len(), own.len());
            for name in names {
                prop_assert!(name.starts_with("s_") && name.len() <= NAME_BYTES_MAX);
                prop_assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'));
            }
        }
    }
}
