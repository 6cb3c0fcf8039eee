//! The sequences are those of the terminals' terminfo entries, kitty's specification and tmux's source.

use crate::terminal::keys::Press;
use crate::terminal::keys::tests::decode;
use keymap::{Chord, Key, Modifiers};
use proptest::prelude::*;

/// Each key, and the sequences that stand for it, with `␛` for an escape.
const KEYS: [(&str, &str); 24] = [
    ("ctrl+c", "\x03 ␛[99;5u ␛[99;69u ␛[99;133u ␛[99;5:1u ␛[27;5;99~ ␛[27;5;67~ ␛[67;5u"),
    // Russian and Greek, with and without the terminal's help; Thai, with it; and Dvorak, whose c is a US layout's i.
    ("ctrl+c", "␛[1089::99;5u ␛[1089;5u ␛[27;5;1089~ ␛[27;5;1057~ ␛[968;5u ␛[3649::99;5u ␛[99::105;5u"),
    ("alt+s", "␛s ␛ы ␛[115;3u ␛[27;3;115~ ␛[1099::115;3u"),
    ("alt+<", "␛< ␛[44:60;4u ␛[27;4;60~"),
    ("ctrl+_", "␛[45:95;6u ␛[27;6;95~"),
    ("enter", "\r ␛OM ␛[13u ␛[57414u ␛[57414;129u"),
    ("shift+enter", "␛[13;2u ␛[13;130u ␛[27;2;13~ ␛O2M"),
    ("shift+tab", "␛[Z ␛\t ␛[9;2u ␛[27;2;9~"),
    ("esc", "␛[27u ␛[27;129u"),
    ("alt+backspace", "␛\x7f ␛\x08 ␛[127;3u ␛[27;3;8~"),
    ("up", "␛[A ␛OA ␛[1;129A ␛[57419u"),
    ("shift+up", "␛[1;2A ␛[a ␛O2A"),
    ("ctrl+left", "␛[1;5D ␛Od ␛O5D ␛O1;5D"),
    ("alt+up", "␛[1;3A ␛␛[A ␛␛OA ␛[1;9A ␛[1;67A"),
    ("home", "␛[H ␛OH ␛[1~ ␛[7~ ␛[57423u"),
    ("ctrl+end", "␛[1;5F ␛[8^ ␛[4;5~"),
    ("shift+delete", "␛[3$ ␛[3;2~"),
    ("f1", "␛OP ␛[P ␛[11~ ␛[[A"),
    ("ctrl+f3", "␛[1;5R ␛[13;5~ ␛[13^"),
    ("f15", "␛[28~ ␛[57378u"),
    ("7", "7 ␛Ow ␛[57406;129u"),
    ("+", "␛Ok ␛[57413u"),
    // The option key, where it types.
    ("å", "å ␛[97;;229u"),
    ("shift+a", "A ␛[97:65;2u ␛[27;2;65~"),
];

fn sequences() -> Vec<(Chord, String)> {
    let mut all = Vec::new();
    for (key, sequences) in KEYS {
        all.extend(sequences.split(' ').map(|sequence| (key.parse().unwrap(), sequence.replace('␛', "\x1b"))));
    }
    all
}

#[test]
fn each_encoding_gives_the_same_key() {
    for (chord, sequence) in sequences() {
        assert_eq!(decode(sequence.as_bytes(), 1), [Press::Key(chord)], "{sequence:?}");
    }
}

#[test]
fn what_is_no_key_types_nothing() {
    for sequence in ["[99;9u", "[99;5:3u", "[57441;2u", "[2~", "[?62;4c", "[?2026;2$y", "[G", "]4;1;red\x07"] {
        assert_eq!(decode(format!("\x1b{sequence}x").as_bytes(), 1), [Press::Key(Key::Char('x').into())], "{sequence}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 256, ..Default::default() })]

    #[test]
    fn keys_in_any_order_and_split_stay_apart(keys in prop::collection::vec(prop::sample::select(sequences()), 0..12), read in 1..20usize) {
        let bytes: String = keys.iter().map(|(_, sequence)| sequence.as_str()).collect();
        let wanted: Vec<_> = keys.iter().map(|(chord, _)| Press::Key(*chord)).collect();
        prop_assert_eq!(decode(bytes.as_bytes(), read), wanted);
    }

    #[test]
    fn locks_and_layouts_change_no_shortcut(letter in 97..=122u32, bits in 2..8u32, locks in 0..4u32) {
        let held = Modifiers { shift: bits & 1 != 0, alt: bits & 2 != 0, ctrl: bits & 4 != 0 };
        let wanted = Press::Key(Chord::new(Key::Char(char::from_u32(letter).unwrap()), held));
        let field = 1 + bits + 64 * locks;
        let georgian = 4304 + letter - 97;
        for sequence in [format!("{letter};{field}u"), format!("{georgian}::{letter};{field}u"), format!("27;{};{letter}~", 1 + bits)] {
            prop_assert_eq!(decode(format!("\x1b[{sequence}").as_bytes(), 3), std::slice::from_ref(&wanted));
        }
    }

    #[test]
    fn no_noise_swallows_the_next_shortcut(noise in prop::collection::vec(prop::sample::select(b"\x1b\x1b[[O]M<;:$~u19a\xd0\xff\0".to_vec()), 0..16)) {
        let presses = decode(&[&noise[..], b"\x1b[99;5u"].concat(), 5);
        prop_assert_eq!(presses.last(), Some(&Press::Key("ctrl+c".parse().unwrap())));
    }
}
