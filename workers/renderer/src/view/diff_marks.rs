//! Where in a stored diff each of its pages begins: in which file, at which line, and inside which comment or string.

use crate::text::diff::Painter;
use crate::transcript::reader::Reader;
use crate::transcript::window::Want;
use domain::{TextId, TextRef};
use std::collections::BTreeMap;

/// This covers the largest diff that can be asked about. A larger one, which was imported, is read from this far back.
const PAGES_MAX: u64 = 600;

/// Each page is read once for this, so scrolling through a diff costs no more than through any text.
#[derive(Default)]
pub(super) struct DiffMarks(BTreeMap<(TextId, u64), Painter>);

impl DiffMarks {
    /// `name` is the file's, unless the diff names its own. What has been read is kept when a page is missing.
    pub(super) fn at(&mut self, reader: &mut Reader, text: TextRef, name: &str, page: u64) -> Result<Painter, Want> {
        let first = page.saturating_sub(PAGES_MAX);
        if self.0.len() as u64 > 2 * PAGES_MAX {
            self.0.retain(|(id, no), _| *id == text.id && (first..=page).contains(no));
        }
        let known = self.0.range((text.id, first)..=(text.id, page)).next_back();
        let (known, mut painter) = known.map_or_else(|| (first, Painter::new(name)), |(key, at)| (key.1, at.clone()));
        for no in known..page {
            painter.pass_over(&reader.passage(text, no)?);
            self.0.insert((text.id, no + 1), painter.clone());
        }
        Ok(painter)
    }
}
