//! The files that the user has reverted in a review. Until it is told, the model believes that its changes are there.

use crate::Event;
use serde::{Deserialize, Serialize};

/// These are written with the session at each commit. Past this many the oldest is forgotten.
const FILES_MAX: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RevertedFile {
    file: String,
    /// The prompt that has told the model. If that is undone, the next one must.
    told_in: Option<u32>,
}

/// The oldest is first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RevertedFiles(Vec<RevertedFile>);

impl RevertedFiles {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that the next prompt is to tell of.
    pub fn untold(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|reverted| reverted.told_in.is_none()).map(|reverted| &*reverted.file)
    }

    /// What the next prompt is to tell the model, if anything.
    pub fn advice(&self) -> Option<String> {
        let files: Vec<_> = self.untold().collect();
        if files.is_empty() {
            return None;
        }
        let others = if files.len() == FILES_MAX { ", and perhaps others" } else { "" };
        let files = files.join(", ");
        Some(format!("The user has reverted all that you had changed in these files: {files}{others}."))
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::FileReverted { file } => {
                self.0.retain(|other| other.file != *file);
                self.0.push(RevertedFile { file: file.clone(), told_in: None });
                self.0.drain(..self.0.len().saturating_sub(FILES_MAX));
            }
            Event::FileRedone { file } => self.0.retain(|other| other.file != *file),
            Event::Prompted { message, .. } => {
                for reverted in &mut self.0 {
                    reverted.told_in.get_or_insert(*message);
                }
            }
            Event::RevertCommitted { message } => {
                for reverted in &mut self.0 {
                    reverted.told_in.take_if(|prompt| *prompt >= *message);
                }
            }
            _ => {}
        }
    }
}
