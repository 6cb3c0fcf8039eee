//! What the interface can be told to do ([`Command`]), the keys that say so ([`Chord`]), and which is bound to which.

mod chord;
mod command;
mod layouts;

pub use chord::{Chord, Key, Modifiers, NotAKey};
pub use command::Command;
pub use layouts::us_key;

#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Chord, Command)>);

impl Keymap {
    /// A command that is rebound loses its default keys, and a key that is rebound loses its default command.
    pub fn new(rebound: &[(Command, Vec<Chord>)]) -> Self {
        let mut bindings: Vec<_> =
            rebound.iter().flat_map(|(command, chords)| chords.iter().map(|chord| (*chord, *command))).collect();
        for command in Command::ALL.iter().filter(|command| rebound.iter().all(|(other, _)| other != *command)) {
            let free = command.default_keys().filter(|chord| rebound.iter().all(|(_, taken)| !taken.contains(chord)));
            bindings.extend(free.map(|chord| (chord, *command)));
        }
        Self(bindings)
    }

    /// A capital that is not bound counts as its small letter, since many terminals cannot tell caps lock from shift.
    pub fn command(&self, chord: Chord) -> Option<Command> {
        let bound_to = |chord| self.0.iter().find(|(bound, _)| *bound == chord).map(|(_, command)| *command);
        bound_to(chord).or_else(|| bound_to(chord.lowercase()))
    }

    pub fn keys(&self, command: Command) -> impl Iterator<Item = Chord> {
        self.0.iter().filter(move |(_, bound)| *bound == command).map(|(chord, _)| *chord)
    }

    /// How to ask for a command: its first key, or else its slash command.
    pub fn hint(&self, command: Command) -> String {
        self.keys(command).next().map_or_else(|| format!("/{}", command.name()), |chord| chord.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_as_people_write_them() {
        for (written, shown) in [("Ctrl + K", "ctrl+k"), ("alt-PageUp", "alt+pgup"), ("ctrl++", "ctrl++"), ("F2", "f2")]
        {
            assert_eq!(written.parse::<Chord>().unwrap().to_string(), shown);
        }
        assert!(["", "cmd+k", "ctrl+", "f99", "ctrl+kk"].iter().all(|wrong| wrong.parse::<Chord>().is_err()));
    }

    #[test]
    fn no_default_key_has_two_meanings_and_a_rebound_key_has_only_its_new_one() {
        let defaults = Keymap::new(&[]);
        assert!(defaults.0.iter().all(|(chord, command)| defaults.command(*chord) == Some(*command)));
        let keymap = Keymap::new(&[(Command::Palette, vec!["ctrl+f".parse().unwrap()])]);
        assert_eq!([Command::Palette, Command::Search].map(|command| keymap.hint(command)), ["ctrl+f", "/search"]);
        assert_eq!(keymap.command("ctrl+p".parse().unwrap()), None);
    }
}
