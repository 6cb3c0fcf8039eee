use super::*;

fn destination(text: &str) -> Destination {
    Destination::parse(text, Some(443)).unwrap_or_else(|| panic!("{text} is refused"))
}

#[test]
fn a_host_has_one_spelling() {
    for (written, spelled) in [
        ("Example.COM.", "example.com:443"),
        ("_a-1.example.com:80", "_a-1.example.com:80"),
        ("LOCALHOST.:1", "localhost:1"),
        ("0.0.0.0:1", "localhost:1"),
        ("[::1]:1", "localhost:1"),
        ("[::ffff:127.0.0.1]:1", "localhost:1"),
        ("[::ffff:10.0.0.1]", "10.0.0.1:443"),
        ("[2001:DB8:0::1]:8", "[2001:db8::1]:8"),
    ] {
        assert_eq!(destination(written).to_string(), spelled);
    }
}

#[test]
fn what_a_resolver_might_read_otherwise_is_no_host() {
    let long_label = format!("{}.com", "a".repeat(64));
    let long_name = "a.".repeat(127) + "com";
    let odd_characters =
        ["a.test\0.example.com", "a b.com", "a%2e.com", "me@a.com", "a.com/x", "ä.com", "*.com", "a\n"];
    let odd_shapes = ["", ".", "a..com", ".a.com", "a.com..", "[a.com]", "[fe80::1%eth0]", &long_label, &long_name];
    let numbers = ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "1.2.3.0x4"];
    let ports = ["a.com:", "a.com:0", "a.com:65536", "a.com:+1", "a.com:1:2"];
    for text in [&odd_characters[..], &odd_shapes, &numbers, &ports].concat() {
        assert_eq!(Destination::parse(text, Some(443)), None, "{text:?}");
    }
}

#[test]
fn a_pattern_allows_what_it_names_and_no_more() {
    let check = |pattern: &str, allowed: &[&str], refused: &[&str]| {
        let parsed = HostPattern::parse(pattern).unwrap();
        assert!(allowed.iter().all(|text| parsed.allows(&destination(text))), "{pattern}");
        for text in refused {
            assert!(!parsed.allows(&destination(text)), "{pattern} allows {text}");
        }
    };
    check(
        " Example.com. ",
        &["example.com", "EXAMPLE.com.:22"],
        &["a.example.com", "example.com.test", "anexample.com"],
    );
    check(
        "*.example.org",
        &["a.example.org", "a.b.example.org"],
        &["example.org", "aexample.org", "a.example.org.test"],
    );
    check(".example.org", &["a.example.org"], &["aexample.org"]);
    check("https://example.com/", &["example.com:443"], &["example.com:80"]);
    check("127.0.0.1:5432", &["localhost:5432", "[::1]:5432"], &["localhost:5433", "127.0.0.2:5432"]);
    check("localhost", &[], &["localhost:4096"]);
    check("10.0.0.1", &["10.0.0.1:1", "[::ffff:10.0.0.1]"], &["10.0.0.10"]);
    check("fd00::1", &["[fd00::1]:1"], &["[fd00::2]"]);
    let not_public = [
        "localhost",
        "127.0.0.2",
        "10.1.1.1",
        "172.16.0.1",
        "192.168.0.1",
        "100.64.0.1",
        "169.254.1.1",
        "0.1.1.1",
        "255.255.255.255",
        "[fd00::1]",
        "[fe80::1]",
        "[::10.0.0.1]",
        "[64:ff9b::10.0.0.1]",
        "[2002:a00:1::]",
    ];
    check("*", &["example.com", "192.0.2.1", "[2001:db8::1]", "[64:ff9b::192.0.2.1]"], &not_public);
    check("*:443", &["example.com"], &not_public);
}

#[test]
fn a_pattern_that_cannot_allow_anything_says_why() {
    for (text, why) in [
        ("https://example.com/simple/", BadPattern::HasPath("example.com".into())),
        ("example.com:http", BadPattern::BadPort),
        ("a.com, b.com", BadPattern::NotAHost),
        ("bücher.example", BadPattern::NotAHost),
        ("", BadPattern::NotAHost),
        (".", BadPattern::NotAHost),
        ("10.0.0.0/8", BadPattern::AddressRange),
        ("192.168.*", BadPattern::AddressRange),
        ("127.0.0.1", BadPattern::EveryLocalPort),
        ("localhost:*", BadPattern::EveryLocalPort),
    ] {
        assert_eq!(HostPattern::parse_allowing(text), Err(why), "{text}");
    }
}

#[test]
fn whatever_is_taken_for_a_host_reads_back_the_same_and_is_allowed_by_its_own_pattern() {
    let pieces =
        ["a", "B", "0", "1", "127", "0x", ".", ".", ":", "::", "[", "]", "-", "*", "\0", " ", "/", "localhost"];
    let mut hosts = 0;
    for mut number in 0..pieces.len().pow(4) {
        let mut text = String::new();
        for _ in 0..4 {
            text += pieces[number % pieces.len()];
            number /= pieces.len();
        }
        let Some(found) = Destination::parse(&text, Some(443)) else { continue };
        hosts += 1;
        assert_eq!(Destination::parse(&found.to_string(), None).as_ref(), Some(&found), "{text:?}");
        assert!(HostPattern::parse_allowing(&found.pattern().to_string()).unwrap().allows(&found), "{text:?}");
    }
    assert!(hosts > 1000);
}
