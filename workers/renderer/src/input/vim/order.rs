//! Reading the keys of normal mode: a count, and then a motion, an operator with its target, or a command.

use super::motion::{Find, Motion, Words};
use super::object::{Extent, Object};
use crate::direction::Direction;
use std::iter::Peekable;
use std::str::Chars;

/// A count multiplies work, and no prompt needs more.
const COUNT_MAX: usize = 9999;

/// No order is longer, whatever its counts are.
const KEYS_MAX: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Delete,
    Change,
    Yank,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Motion(Motion),
    Object(Extent, Object),
    Lines,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Act {
    Move(Motion),
    Operate(Operator, Target),
    /// Inserts where the motion leads, or at the cursor.
    Insert(Option<Motion>),
    OpenLine(Direction),
    Put(Direction),
    Replace(char),
    SwapCase,
    Join,
    Undo,
    Repeat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Order {
    pub(super) count: Option<usize>,
    pub(super) act: Act,
}

impl Order {
    pub(super) fn times(self) -> usize {
        self.count.unwrap_or(1)
    }
}

pub(super) enum Reading {
    Unfinished,
    Unknown,
    Order(Order),
}

pub(super) fn read(keys: &str) -> Reading {
    let mut reader = Reader { keys: keys.chars().peekable(), count: None, has_run_out: false };
    match reader.act() {
        Some(act) => Reading::Order(Order { count: reader.count, act }),
        None if reader.has_run_out && keys.len() < KEYS_MAX => Reading::Unfinished,
        None => Reading::Unknown,
    }
}

struct Reader<'a> {
    keys: Peekable<Chars<'a>>,
    count: Option<usize>,
    has_run_out: bool,
}

impl Reader<'_> {
    /// The next key as text, which is how `f` and `r` take it.
    fn character(&mut self) -> Option<char> {
        let next = self.keys.next();
        self.has_run_out = next.is_none();
        next
    }

    /// The next key as a command, which is the same on any layout.
    fn key(&mut self) -> Option<char> {
        self.character().map(keymap::us_key)
    }

    /// Counts before and after an operator multiply.
    fn take_count(&mut self) {
        let mut number = 0;
        while let Some(digit) = self.keys.next_if(|c| c.is_ascii_digit() && (*c != '0' || number > 0)) {
            number = (number * 10 + usize::from(digit as u8 - b'0')).min(COUNT_MAX);
        }
        if number > 0 {
            self.count = Some((self.count.unwrap_or(1) * number).min(COUNT_MAX));
        }
    }

    fn act(&mut self) -> Option<Act> {
        let by = |operator, motion| Act::Operate(operator, Target::Motion(motion));
        self.take_count();
        Some(match self.key()? {
            'd' => Act::Operate(Operator::Delete, self.target('d')?),
            'c' => Act::Operate(Operator::Change, self.target('c')?),
            'y' => Act::Operate(Operator::Yank, self.target('y')?),
            'x' => by(Operator::Delete, Motion::Right),
            'X' => by(Operator::Delete, Motion::Left),
            'D' => by(Operator::Delete, Motion::LineEnd),
            's' => by(Operator::Change, Motion::Right),
            'C' => by(Operator::Change, Motion::LineEnd),
            'S' => Act::Operate(Operator::Change, Target::Lines),
            'Y' => Act::Operate(Operator::Yank, Target::Lines),
            'i' => Act::Insert(None),
            'a' => Act::Insert(Some(Motion::Right)),
            'I' => Act::Insert(Some(Motion::FirstNonBlank)),
            'A' => Act::Insert(Some(Motion::LineEnd)),
            'o' => Act::OpenLine(Direction::Forward),
            'O' => Act::OpenLine(Direction::Backward),
            'p' => Act::Put(Direction::Forward),
            'P' => Act::Put(Direction::Backward),
            'r' => Act::Replace(self.character()?),
            '~' => Act::SwapCase,
            'J' => Act::Join,
            'u' => Act::Undo,
            '.' => Act::Repeat,
            key => Act::Move(self.motion(key)?),
        })
    }

    fn target(&mut self, operator: char) -> Option<Target> {
        self.take_count();
        Some(match self.key()? {
            key if key == operator => Target::Lines,
            'i' => Target::Object(Extent::Inner, Object::of_key(self.key()?)?),
            'a' => Target::Object(Extent::Around, Object::of_key(self.key()?)?),
            key => Target::Motion(self.motion(key)?),
        })
    }

    fn motion(&mut self, key: char) -> Option<Motion> {
        let words = |key: char| if key.is_uppercase() { Words::BetweenSpaces } else { Words::OfOneClass };
        Some(match key {
            'h' => Motion::Left,
            'l' | ' ' => Motion::Right,
            'k' => Motion::Up,
            'j' => Motion::Down,
            '0' => Motion::LineStart,
            '^' => Motion::FirstNonBlank,
            '$' => Motion::LineEnd,
            'w' | 'W' => Motion::NextWord(words(key)),
            'b' | 'B' => Motion::WordStart(words(key)),
            'e' | 'E' => Motion::WordEnd(words(key)),
            'G' => Motion::LastLine,
            'g' => match self.key()? {
                'g' => Motion::FirstLine,
                key @ ('e' | 'E') => Motion::PreviousWordEnd(words(key)),
                _ => return None,
            },
            '{' => Motion::Paragraph(Direction::Backward),
            '}' => Motion::Paragraph(Direction::Forward),
            '%' => Motion::MatchingBracket,
            'f' | 'F' | 't' | 'T' => Motion::Find(Find {
                wanted: self.character()?,
                is_backward: key.is_uppercase(),
                stops_short: matches!(key, 't' | 'T'),
                is_repeated: false,
            }),
            ';' => Motion::FindAgain,
            ',' => Motion::FindOpposite,
            _ => return None,
        })
    }
}
