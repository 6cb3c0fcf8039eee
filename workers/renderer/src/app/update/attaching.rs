//! Images for the draft, and the lines of files or the changes that it names.
//!
//! Invariant: keys wait while the shell looks, so an Enter right after a drop sends the image and not its path.

use crate::app::dropped::{self, Image, ImageSource};
use crate::app::{App, Effect};
use domain::mention::{self, Named};
use domain::text::one_line;
use domain::{CommandTerms, PromptKind};

/// A label is to fit on one row.
const NAME_BYTES_MAX: usize = 50;

impl App {
    fn wait_for_shell(&mut self, effect: Effect) {
        self.composer.begin_waiting();
        self.changes.hold_keys(self.now_ms);
        self.effects.push(effect);
    }

    /// Returns whether the shell's answer is still wanted.
    fn end_waiting(&mut self) -> bool {
        let was_waiting = self.composer.end_waiting();
        if was_waiting {
            self.changes.release_keys();
            self.save();
        }
        was_waiting
    }

    pub(super) fn paste_image(&mut self) {
        self.wait_for_shell(Effect::FindImages(ImageSource::Clipboard));
    }

    /// `pasted` has just been put before the cursor.
    pub(super) fn look_for_dropped_images(&mut self, pasted: &str) {
        let Some(before) = self.composer.text()[..self.composer.editor().cursor()].strip_suffix(pasted) else { return };
        // After a `!`, an `@` or a quote, and in an answer, a path is meant as a path.
        let is_meant_as_text = before.starts_with('!') || before.ends_with(['@', '"', '\'', '`']);
        if !is_meant_as_text && self.approvals.offered().is_none() && !dropped::readings(pasted).is_empty() {
            self.wait_for_shell(Effect::FindImages(ImageSource::Dropped(pasted.into())));
        }
    }

    pub(super) fn attach_images(&mut self, source: &ImageSource, images: Result<Vec<Image>, String>) {
        if !self.end_waiting() {
            return;
        }
        let images = match images {
            Ok(images) if images.is_empty() => return,
            Ok(images) => images,
            Err(why) => return self.warn(why),
        };
        self.edit(|editor| {
            let cursor = editor.cursor();
            if let ImageSource::Dropped(pasted) = source
                && editor.text()[..cursor].ends_with(pasted)
            {
                editor.replace(cursor - pasted.len()..cursor, "")?;
            }
            for Image { path, name } in images {
                let label = format!("[image: {}]", one_line(&name, NAME_BYTES_MAX));
                // The fold has a space of its own, so that it stays a word whatever is typed before it.
                editor.insert_folded(&format!(" @\"{path}\""), label)?;
                editor.insert(" ")?;
            }
            Ok(())
        });
        self.composer.address_to(None);
    }

    /// Returns whether the draft names lines of a file, or changes to review. It is then sent once they have been found.
    pub(super) fn check_draft(&mut self, manner: PromptKind) -> bool {
        // What only looks like a range in a pasted log must not keep the prompt from being sent.
        let typed = self.composer.editor().compact().text;
        let has_lines = |named: &Named| matches!(named, Named::Absent(mention) if mention.lines.is_some());
        let names_lines =
            !typed.starts_with('!') && typed.contains('@') && mention::find(&typed, |_| false).iter().any(has_lines);
        let review = self.review_in_draft();
        if !names_lines && review.is_none() {
            return false;
        }
        let typed = typed.into_owned();
        self.wait_for_shell(Effect::CheckDraft(manner, typed, review));
        true
    }

    /// The terms of the draft's command, if that is skein's own `/review`.
    fn review_in_draft(&self) -> Option<Box<CommandTerms>> {
        let draft = Some(self.composer.text()).filter(|draft| draft.starts_with("/review"))?;
        let terms = documents::expand(&self.settings.templates(), draft).ok()??.command?;
        terms.is_review().then_some(terms)
    }

    pub(super) fn draft_checked(&mut self, manner: PromptKind, fault: Option<String>) {
        if !self.end_waiting() {
            return;
        }
        match fault {
            Some(why) => self.warn(format!("Not sent, since {why}.")),
            None => self.submit_checked(manner),
        }
    }
}
