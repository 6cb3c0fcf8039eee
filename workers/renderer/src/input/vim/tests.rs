use super::{Handled, Vim};
use crate::input::editor::Editor;
use keymap::{Chord, Key};
use proptest::prelude::*;

/// `␛` is Esc, and `␒` is ctrl+r.
fn press(vim: &mut Vim, editor: &mut Editor, keys: &str) {
    for key in keys.chars() {
        let chord: Chord = match key {
            '␛' => Key::Escape.into(),
            '␒' => "ctrl+r".parse().unwrap(),
            _ => Key::Char(key).into(),
        };
        if let Ok(Handled::Passed(chord)) = vim.press(editor, chord) {
            let _ = editor.press(chord);
        }
    }
}

fn in_normal_mode(text: &str, cursor: usize) -> (Vim, Editor) {
    let mut vim = Vim::default();
    press(&mut vim, &mut Editor::default(), "␛");
    (vim, Editor::new(text.into(), cursor))
}

/// A text, keys, and the text afterwards, as Vim 9 gives it. The cursor is on the character after the `|`.
const CASES: &[(&str, &str, &str)] = &[
    ("|one two.three four", "w", "one |two.three four"),
    ("|one two.three four", "3w", "one two.|three four"),
    ("|one two.three four", "W", "one |two.three four"),
    ("|one two.three four", "e", "on|e two.three four"),
    ("|one two.three four", "2E", "one two.thre|e four"),
    ("|one two.three four", "$", "one two.three fou|r"),
    ("|one two.three four", "$b", "one two.three |four"),
    ("|one two.three four", "$B", "one two.three |four"),
    ("|one two.three four", "$ge", "one two.thre|e four"),
    ("|one two.three four", "fe", "on|e two.three four"),
    ("|one two.three four", "fe;", "one two.thr|ee four"),
    ("|one two.three four", "fe;,", "on|e two.three four"),
    ("|one two.three four", "te", "o|ne two.three four"),
    ("|one two.three four", "te;", "one two.th|ree four"),
    ("|one two.three four", "$Fo", "one two.three f|our"),
    ("|one two.three four", "$To", "one two.three fo|ur"),
    ("|one two.three four", "dw", "|two.three four"),
    ("|one two.three four", "2dw", "|.three four"),
    ("|one two.three four", "d3w", "|three four"),
    ("|one two.three four", "cwx␛", "|x two.three four"),
    ("|one two.three four", "c2wx␛", "|x.three four"),
    ("|one two.three four", "de", "| two.three four"),
    ("|one two.three four", "wD", "one| "),
    ("|one two.three four", "wCx␛", "one |x"),
    ("|one two.three four", "dtf", "|four"),
    ("|one two.three four", "df.", "|three four"),
    ("|one two.three four", "3x", "| two.three four"),
    ("|one two.three four", "xp", "n|oe two.three four"),
    ("|one two.three four", "ywP", "one| one two.three four"),
    ("|one two.three four", "yw$2p", "one two.three fourone one| "),
    ("|one two.three four", "3rx", "xx|x two.three four"),
    ("|one two.three four", "4~", "ONE |two.three four"),
    ("|one two.three four", "2sx␛", "|xe two.three four"),
    ("|one two.three four", "dw.", "|.three four"),
    ("|one two.three four", "cwx␛w.", "x |x.three four"),
    ("|one two.three four", "2ix␛", "x|xone two.three four"),
    ("|one two.three four", "Ax␛0.", "one two.three fourx|x"),
    ("|one two.three four", "wdiw", "one |.three four"),
    ("|one two.three four", "wdaw", "one|.three four"),
    ("|one two.three four", "wdaW", "one |four"),
    ("|one two.three four", "$daw", "one two.thre|e"),
    ("|one two.three four", "wciwx␛", "one |x.three four"),
    ("|one two.three four", "$X", "one two.three fo|r"),
    ("|one two.three four", "$d0", "|r"),
    ("|one two.three four", "dz", "|one two.three four"),
    ("one\n  t|wo\n\nthree four\nfive", "k", "on|e\n  two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "2j", "one\n  two\n\nthr|ee four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "G", "one\n  two\n\nthree four\n|five"),
    ("one\n  t|wo\n\nthree four\nfive", "gg", "|one\n  two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "4G", "one\n  two\n\n|three four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "^", "one\n  |two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "0", "one\n|  two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "w", "one\n  two\n|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "ww", "one\n  two\n\n|three four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "Gbbb", "one\n  two\n|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "}", "one\n  two\n|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "{", "|one\n  two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dd", "one\n|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "2dd", "one\n|three four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dj", "one\n|three four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dk", "|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dG", "|one"),
    ("one\n  t|wo\n\nthree four\nfive", "dgg", "|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "ddp", "one\n\n  |two\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "yyP", "one\n  |two\n  two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "Gdd", "one\n  two\n\n|three four"),
    ("one\n  t|wo\n\nthree four\nfive", "ccx␛", "one\n|x\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "ox␛", "one\n  two\n|x\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "Ox␛", "one\n|x\n  two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "2ox␛", "one\n  two\nx\n|x\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "kJ", "one| two\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "Ix␛", "one\n  |xtwo\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dw", "one\n  |t\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "d}", "one\n  |t\n\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dip", "|\nthree four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "dap", "|three four\nfive"),
    ("one\n  t|wo\n\nthree four\nfive", "jdw", "one\n  two\n|three four\nfive"),
    ("f(a, [b], \"c |d\") x", "di\"", "f(a, [b], \"|\") x"),
    ("f(a, [b], \"c |d\") x", "da\"", "f(a, [b],|) x"),
    ("f(a, [b], \"c |d\") x", "ci(x␛", "f(|x) x"),
    ("f(a, [b], \"c |d\") x", "dab", "f| x"),
    ("f(a, [b], \"c |d\") x", "0%", "f(a, [b], \"c d\"|) x"),
    ("f(a, [b], \"c |d\") x", "0d%", "| x"),
    ("f(a, [b], \"c |d\") x", "0di[", "f(a, [|], \"c d\") x"),
    ("f(a, [b], \"c |d\") x", "%", "f|(a, [b], \"c d\") x"),
    ("f(a, [b], \"c |d\") x", "yi\"P", "f(a, [b], \"c |dc d\") x"),
    ("|é击b c", "lx", "é|b c"),
    ("|", "ix␛", "|x"),
    ("|", "dd", "|"),
];

#[test]
fn keys_do_what_they_do_in_vim() {
    let mut wrong = Vec::new();
    for (before, keys, wanted) in CASES {
        let (mut vim, mut editor) = in_normal_mode(&before.replace('|', ""), before.find('|').unwrap());
        press(&mut vim, &mut editor, keys);
        editor.insert("|").unwrap();
        if editor.text() != *wanted {
            wrong.push(format!("{before:?} {keys}: {:?}, not {wanted:?}", editor.text()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_change_is_undone_whole_and_orders_work_on_any_layout() {
    for (keys, wanted) in [("cwa b c␛u", "one two"), ("xxu", "ne two"), ("xx2u␒", "ne two"), ("вц", "two")] {
        let (mut vim, mut editor) = in_normal_mode("one two", 0);
        press(&mut vim, &mut editor, keys);
        assert_eq!(editor.text(), wanted, "{keys}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 2000, ..Default::default() })]
    #[test]
    fn whatever_is_typed_can_be_undone(
        text in "[aß. \n\r(\")击\u{301}]{0,20}",
        cursor in 0..20usize,
        has_fold: bool,
        keys in "[hjkl0^$wbeWBEgG{}%fFtT;,dcyxXDsCSYiaIAoOpPr~J.2(\"␛]{0,12}",
    ) {
        let (mut vim, mut editor) = in_normal_mode(&text, cursor);
        if has_fold {
            editor.insert_folded("hidden\ntext", "[fold]".into()).unwrap();
        }
        let before = editor.text().to_owned();
        let mut editor = Editor::new(before.clone(), editor.cursor()).with_folds(editor.folds().clone());
        press(&mut vim, &mut editor, &keys);
        editor.show(10, 3);
        press(&mut vim, &mut editor, "␛␛99u");
        prop_assert_eq!(editor.text(), before);
    }
}
