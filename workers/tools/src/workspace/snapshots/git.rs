//! What the snapshots need in order to ask git safely, and to read its answers.

use proto::Grant;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
pub(super) use tree::git::Git;

/// Whether git may be asked to compare or check out files there, for which it runs the repository's filters.
pub(super) fn may_run_filters(grant: &Grant, root: &Path) -> bool {
    let is_filter = |name: &Path| name.as_os_str().as_bytes().starts_with(b"filter.");
    let settings = || Git::new(grant, root, &["config", "--list", "--name-only", "-z"]).answer();
    !grant.profile.is_sandboxed() || settings().is_some_and(|listing| !names(&listing).any(is_filter))
}

/// The names in what git prints with `-z`.
pub(super) fn names(listing: &[u8]) -> impl Iterator<Item = &Path> {
    listing.split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(|name| OsStr::from_bytes(name).as_ref())
}
