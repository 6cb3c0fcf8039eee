use super::*;

/// Lines that look like a diff's own.
const LINES: [&str; 10] = [
    "",
    "plain é",
    "File x",
    "@@ -1,1 +1,1 @@",
    "++ b/x",
    "-- a/x",
    "\\ No newline at end of file",
    "(new link)",
    "a\rb\r",
    "… and more lines (3)",
];

fn random_file(random: &mut fastrand::Rng) -> FileDiff {
    let modes = [None, Some(Mode::Link), Some(Mode::Unknown), Some(Mode::File(0o644)), Some(Mode::File(0o4755))];
    let stand_ins = [None, Some(StandIn::NewContent), Some(StandIn::Places(7))];
    let stand_in = random.choice(stand_ins).unwrap();
    let mut hunks = Hunks { stand_in, list: Vec::new(), lines_left_out: random.u64(..3) };
    for _ in 0..random.usize(..3) {
        let [old, new] = [(); 2].map(|()| Span { first: random.u64(..), count: random.u64(..9) });
        let [old_opener, new_opener] = [(); 2].map(|()| random.choice(["", "/*", "\"\"\"", "<<END"]).unwrap());
        let mut hunk = Hunk::new(old, new).inside(Openers { old: old_opener, new: new_opener });
        for _ in 0..random.usize(..6) {
            let line = [random.choice(LINES).unwrap(), random.choice(["\n", "\n", ""]).unwrap()].concat();
            hunk.push(random.choice([Side::Old, Side::New, Side::Both]).unwrap(), &line);
        }
        hunks.list.push(hunk);
    }
    FileDiff {
        name: random.choice(LINES).unwrap().into(),
        kind: Kind::between(random.choice(modes).unwrap(), random.choice(modes).unwrap()),
        hunks: (random.u8(..5) > 0).then_some(hunks),
    }
}

#[test]
fn any_diff_reads_back_as_it_was_written() {
    for seed in 0..500 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let files = (0..random.usize(..4)).map(|_| random_file(random)).collect();
        let diff = Diff { files, is_cut: random.bool() };
        let text = diff.to_string();
        assert_eq!(Entry::all_in(&text).collect::<Vec<_>>(), diff.entries().collect::<Vec<_>>(), "seed {seed}");
        for file in diff.files {
            assert_eq!(Hunks::parse(&file.to_string()), file.hunks.unwrap_or_default(), "seed {seed}");
        }
    }
}

#[test]
fn what_the_first_release_stored_is_read() {
    let hunks = Hunks::parse("File a\nIn 3 places:\n@@ -1,2 +1,2 @@\n same\n-old\n+ne\n… and 1.2 KB more\n# a remark");
    assert_eq!(hunks.stand_in, Some(StandIn::Places(3)));
    assert_eq!([Side::Old, Side::New].map(|side| hunks.list[0].text_of(side)), ["same\nold\n", "same\nne\n"]);
}

#[test]
fn a_diff_is_shortened_by_whole_lines_and_rewritten_without_its_signs() {
    let mut hunks = Hunks::parse("@@ -1 +1,3 @@\n-key\n+-key\n+two\n+three\n").shortened(30);
    hunks.rewrite(|line| *line = line.replace("-key", "***"));
    assert_eq!(hunks.to_string(), "@@ -1,1 +1,3 @@\n-key\n+***\n… and more lines (2)\n");
}
