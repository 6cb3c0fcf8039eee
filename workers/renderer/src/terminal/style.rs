//! Styles name a purpose; a [`Palette`] turns them into a terminal's colours.

use std::fmt::Write;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Ink {
    #[default]
    Plain,
    Quiet,
    /// Rules and gutters are drawn in this.
    Faint,
    Accent,
    Good,
    Bad,
    Warning,
    Keyword,
    Literal,
    Number,
    Function,
    Type,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Fill {
    #[default]
    None,
    Panel,
    Added,
    Removed,
    /// For the words that differ, within an added or a removed line.
    AddedWords,
    RemovedWords,
    Selected,
    Match,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Style {
    pub(crate) ink: Ink,
    pub(crate) fill: Fill,
    pub(crate) bold: bool,
    pub(crate) italic: bool,
    pub(crate) underlined: bool,
    pub(crate) struck: bool,
}

impl From<Ink> for Style {
    fn from(ink: Ink) -> Self {
        Self { ink, ..Self::default() }
    }
}

impl Ink {
    pub(crate) fn bold(self) -> Style {
        Style { bold: true, ..self.into() }
    }

    pub(crate) fn italic(self) -> Style {
        Style { italic: true, ..self.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Depth {
    NoColour,
    Indexed,
    True,
}

/// Plain text keeps the terminal's own colours, so only accents depend on `light`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Palette {
    pub(crate) light: bool,
    pub(crate) depth: Depth,
}

/// For a dark and for a light background: the colour, and the nearest of the 256 that still reads well.
type Colours = [(u32, u8); 2];

fn ink(ink: Ink) -> Option<Colours> {
    Some(match ink {
        Ink::Plain => return None,
        Ink::Quiet => [(0x9198a3, 246), (0x646b75, 242)],
        Ink::Faint => [(0x565d68, 240), (0xaab0b8, 249)],
        Ink::Accent => [(0x5fc4d4, 80), (0x0a7285, 24)],
        Ink::Good | Ink::Literal => [(0x93ca84, 114), (0x25732b, 28)],
        Ink::Bad => [(0xf08080, 210), (0xc0262f, 160)],
        Ink::Warning => [(0xe8be62, 179), (0x8f5f00, 94)],
        Ink::Keyword => [(0xc79bf0, 183), (0x7d35b8, 91)],
        Ink::Number => [(0xeda16f, 215), (0xa84e0b, 130)],
        Ink::Function => [(0x82b1f5, 111), (0x1d58c2, 26)],
        Ink::Type => [(0xe0ca85, 186), (0x806300, 94)],
    })
}

fn fill(fill: Fill) -> Option<Colours> {
    Some(match fill {
        Fill::None => return None,
        Fill::Panel => [(0x262a31, 235), (0xf0f2f4, 255)],
        Fill::Added => [(0x1b3524, 22), (0xdcf5e0, 194)],
        Fill::Removed => [(0x422024, 52), (0xfde3e3, 224)],
        Fill::AddedWords => [(0x27603a, 28), (0xa9e6b6, 157)],
        Fill::RemovedWords => [(0x7a2e36, 88), (0xf8b9b9, 217)],
        Fill::Selected => [(0x2c4350, 238), (0xd2e9f0, 153)],
        Fill::Match => [(0x6b5416, 58), (0xffe58a, 222)],
    })
}

impl Palette {
    /// Sets every attribute, whatever came before.
    pub(crate) fn switch_to(self, style: Style, out: &mut String) {
        let is_plain = self.depth == Depth::NoColour;
        let attributes = [
            (style.bold, ";1"),
            (is_plain && matches!(style.ink, Ink::Quiet | Ink::Faint), ";2"),
            (style.italic, ";3"),
            (style.underlined || is_plain && matches!(style.fill, Fill::AddedWords | Fill::RemovedWords), ";4"),
            (is_plain && matches!(style.fill, Fill::Selected | Fill::Match), ";7"),
            (style.struck, ";9"),
        ];
        out.push_str("\x1b[0");
        out.extend(attributes.into_iter().filter_map(|(is_set, code)| is_set.then_some(code)));
        for (layer, colours) in [(38, ink(style.ink)), (48, fill(style.fill))] {
            let Some((colour, index)) = colours.map(|colours| colours[usize::from(self.light)]) else { continue };
            let [_, red, green, blue] = colour.to_be_bytes();
            let _ = match self.depth {
                Depth::NoColour => Ok(()),
                Depth::Indexed => write!(out, ";{layer};5;{index}"),
                Depth::True => write!(out, ";{layer};2;{red};{green};{blue}"),
            };
        }
        out.push('m');
    }
}
