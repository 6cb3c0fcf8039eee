//! The screens of a review, and the colours of a diff in the transcript.

use super::rig::Rig;
use crate::app::board::action::Done;
use crate::app::{Effect, Message};
use crate::review::sheet::Sheet;
use crate::terminal::Size;
use crate::terminal::style::Ink;
use proptest::prelude::*;
use proto::review::{FileKey, Review, ReviewedFile};
use proto::tasks::LinesChanged;

const SHEET: &str = "File src/cart.py\n\
    @@ -4,4 +4,5 @@ inside -\"\"\" +\"\"\"\n     in cents.\n     \"\"\"\n-    total = sum(prices)\n\
    +    check(basket)\n+    total = sum(prices) + tax\n     return total\n\
    @@ -40,1 +41,1 @@\n-RATE = 19\n\\ No newline at end of file\n+RATE = 21\n\
    File logo.png\n(new file with mode 644)\nA binary file: 0 B before, 2 KB now.\n";

fn resize(rig: &mut Rig, width: usize, height: usize) {
    rig.size = Size { width, height };
    rig.update(Message::Sized(rig.size));
}

/// Asks for a review, and gives what its answer would be.
fn ask(rig: &mut Rig) -> Message {
    rig.turn("add the tax");
    rig.end();
    rig.keys("/diff\r");
    let action = rig.take_effects().into_iter().find_map(|effect| match effect {
        Effect::Act(action) => Some(action),
        _ => None,
    });
    let path = std::env::temp_dir().join(host::new_id("sheet"));
    std::fs::write(&path, SHEET).unwrap();
    let files = [Some(LinesChanged { added: 3, removed: 2 }), None];
    let files = files.map(|lines| ReviewedFile { key: FileKey::of(&path), lines }).into();
    let sheet = Sheet::open(Review { sheet: path, files, ..Review::default() }).unwrap();
    Message::Acted(action.unwrap(), Ok(Done::Review(sheet.into())))
}

fn reviewing() -> Rig {
    let mut rig = Rig::new();
    let answer = ask(&mut rig);
    rig.update(answer);
    rig
}

#[test]
fn screens() {
    let mut rig = reviewing();
    insta::assert_snapshot!("opened", rig.screen());
    rig.keys("ncKeep this as it was.\rnr");
    insta::assert_snapshot!("reverting", rig.screen());
    rig.keys("n?");
    insta::assert_snapshot!("keys", rig.screen());
    resize(&mut rig, 150, 24);
    rig.keys("?cWhy 21?");
    insta::assert_snapshot!("side_by_side", rig.screen());
}

#[test]
fn a_review_does_not_open_under_someone_who_has_begun_to_type() {
    let mut rig = Rig::new();
    let answer = ask(&mut rig);
    rig.wait(500);
    rig.keys("t");
    rig.update(answer);
    rig.keys("ry");
    assert!(rig.screen().contains("› try"));
}

/// The ink of the last run of text on the screen that has `word`.
fn ink_of(rig: &mut Rig, word: &str) -> Ink {
    let frame = rig.frame();
    let runs = frame.rows.iter().flat_map(|row| row.runs());
    runs.filter(|(text, _)| text.contains(word)).last().unwrap().1.ink
}

#[test]
fn the_old_and_the_new_side_each_have_their_own_comment() {
    let mut rig = Rig::new();
    rig.turn("go");
    rig.ask("edit", "File a.rs\n@@ -1,3 +1,2 @@\n-/* begun\n+let a;\n-while */\n loop {}\n");
    assert_eq!(["let", "while", "loop"].map(|word| ink_of(&mut rig, word)), [Ink::Keyword, Ink::Quiet, Ink::Keyword]);
}

#[test]
fn a_late_page_of_a_long_diff_knows_its_file_its_numbers_and_its_string() {
    let mut rig = Rig::new();
    rig.turn("go");
    let long_line = "-x ".repeat(5000);
    let prose = "+class of prose\n".repeat(20_000);
    rig.ask("write", &format!("File a.py\n@@ -0,0 +1,20004 @@\n+\"\"\"\n+{long_line}\n{prose}+\"\"\"\n+return\n"));
    assert_eq!(["class", "return"].map(|word| ink_of(&mut rig, word)), [Ink::Literal, Ink::Keyword]);
    assert!(rig.screen().contains("20004 + return"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 64, ..Default::default() })]
    #[test]
    fn any_keys_at_any_size_fill_the_screen_and_keep_the_cursor_on_it(
        steps in prop::collection::vec(("[jkgGnp\\]\\[fvhlb xc\r]{1,6}", 1..170usize, 1..30usize), 1..8),
    ) {
        let mut rig = reviewing();
        for (keys, width, height) in steps {
            rig.keys(&keys);
            resize(&mut rig, width, height);
            let frame = rig.frame();
            prop_assert_eq!(frame.rows.len(), height);
            prop_assert!(frame.rows.iter().all(|row| row.width() <= width));
            let cursors = frame.rows.iter().filter(|row| row.text().contains('▌')).count();
            prop_assert!(cursors == 1 || width < 30 || height < 12);
        }
    }
}
