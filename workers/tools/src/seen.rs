//! Whether a file has changed since a session last read it. It is on disk, since this process exits when it is idle.

use crate::Place;
use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) struct Seen {
    file: PathBuf,
    record: PathBuf,
}

impl Seen {
    pub(crate) fn of(place: &Place<'_>, path: &Path) -> Self {
        let file = crate::permission::real(path);
        let name = host::stable_hash(format!("{}{file:?}", place.session).as_bytes());
        Self { file, record: place.home.checkpoints().join(format!("{name:016x}.seen")) }
    }

    fn stamp(&self) -> Option<[u8; 8]> {
        self.file.metadata().ok().map(|found| crate::checkpoint::stamp(&self.file, &found).to_le_bytes())
    }

    pub(crate) fn note(&self) {
        if let Some(stamp) = self.stamp() {
            let record = host::files::open_private(&self.record, std::fs::File::options().write(true));
            let _ = record.and_then(|mut record| record.write_all(&stamp));
        }
    }

    /// A file that was never read, or is gone, is not stale.
    pub(crate) fn is_stale(&self) -> bool {
        host::files::read_capped(&self.record, 8).ok().zip(self.stamp()).is_some_and(|(then, now)| then != now)
    }
}
