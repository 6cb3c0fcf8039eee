//! Reading copies back, from wherever they are.

use super::copies::open_pack;
use super::git::Git;
use super::released;
use super::store::{Scratch, Store};
use super::turn::Changes;
use super::version::{Content, Digest, Place, Version};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

pub(crate) struct Contents<'a> {
    store: &'a Store<'a>,
    /// What git has given, as it printed it.
    from_git: Scratch,
    /// Where each content begins there, and its size.
    offsets: HashMap<Digest, (u64, u32)>,
}

impl<'a> Contents<'a> {
    pub(super) fn new(store: &'a Store<'a>) -> Self {
        Self { store, from_git: store.scratch(), offsets: HashMap::new() }
    }

    /// Fetches those of the versions that git holds, with one run of git for each repository of `changes`.
    pub(super) fn fetch<'v>(&mut self, changes: &Changes, versions: impl Iterator<Item = (&'v Path, &'v Version)>) {
        let mut wanted = BTreeMap::<&Path, BTreeSet<Digest>>::new();
        for (path, version) in versions {
            let Some(Content { digest, place: Place::Git, .. }) = version.content() else { continue };
            // A file may have been tracked by a repository above the one that is there now.
            for (repository, _) in path.ancestors().filter_map(|above| changes.repositories.get(above)) {
                wanted.entry(&repository.git_directory).or_default().insert(*digest);
            }
        }
        for (git_directory, mut digests) in wanted {
            digests.retain(|digest| !self.offsets.contains_key(digest));
            if let Err(error) = self.fetch_from(git_directory, &digests) {
                tracing::warn!("git gave no contents from {}: {error}", git_directory.display());
            }
        }
    }

    pub(super) fn fetch_from(&mut self, git_directory: &Path, digests: &BTreeSet<Digest>) -> io::Result<()> {
        let request = self.store.scratch();
        let mut input = BufWriter::new(request.create_file()?);
        for digest in digests {
            writeln!(input, "{digest}")?;
        }
        let mut input = input.into_inner()?;
        input.rewind()?;

        let mut output = self.from_git.create_file()?;
        let start = output.seek(SeekFrom::End(0))?;
        // The folder of a submodule that has been removed is no place for git to look for.
        let git = Git::new(self.store.grant, git_directory, &["cat-file", "--batch", "--buffer"]);
        let git = git.with("GIT_DIR", git_directory).with("GIT_WORK_TREE", git_directory);
        git.write_to(&output, Some(&input)).map_err(io::Error::other)?;
        output.seek(SeekFrom::Start(start))?;
        self.note_offsets(BufReader::new(output), start)
    }

    /// Each object is a line `ID blob SIZE`, its content and a newline; or only a line `ID missing`.
    fn note_offsets(&mut self, mut output: BufReader<File>, mut offset: u64) -> io::Result<()> {
        let mut line = String::new();
        while output.read_line(&mut line)? > 0 {
            offset += line.len() as u64;
            if let Some((id, size)) = line.trim_end().split_once(" blob ")
                && let (Some(digest), Ok(size)) = (Digest::from_hex(id.as_bytes()), size.parse::<u32>())
            {
                self.offsets.insert(digest, (offset, size));
                output.seek_relative(i64::from(size) + 1)?;
                offset += u64::from(size) + 1;
            }
            line.clear();
        }
        Ok(())
    }

    /// The content with this id, if git has given it.
    pub(super) fn fetched(&self, digest: Digest) -> Option<Content> {
        self.offsets.get(&digest).map(|(_, size)| Content { digest, bytes: (*size).into(), place: Place::Git })
    }

    /// The file is at the content's start, and may go on past its end.
    pub(super) fn open(&self, content: &Content) -> io::Result<File> {
        match (content.place, self.offsets.get(&content.digest)) {
            (Place::Packed(pack, offset), _) => open_pack(self.store, pack, offset),
            (Place::Released(name), _) => File::open(released::copy_path(self.store, name)),
            (Place::Git, Some((offset, _))) => {
                let mut file = File::open(&self.from_git.0)?;
                file.seek(SeekFrom::Start(*offset))?;
                Ok(file)
            }
            (Place::Git | Place::Nowhere, _) => Err(io::Error::other("there is no copy of it")),
        }
    }

    /// Whether the version could be put back. A copy is read, so that nothing is removed for one that is damaged.
    pub(super) fn has(&self, version: &Version) -> bool {
        match version {
            Version::File { content: Content { place: Place::Git, digest, bytes }, .. } => {
                *bytes == 0 || self.offsets.contains_key(digest)
            }
            Version::File { content, .. } => self.copy(content, io::sink()).is_ok(),
            Version::Absent | Version::Link(_) | Version::Directory { .. } | Version::Pipe { .. } => true,
            Version::Repository | Version::Ignored | Version::Unknown { .. } => false,
        }
    }

    pub(super) fn copy(&self, content: &Content, sink: impl Write) -> io::Result<()> {
        if content.bytes == 0 { Ok(()) } else { content.copy(self.open(content)?, sink) }
    }
}
