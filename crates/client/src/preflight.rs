//! Finding out, before a prompt is sent, that what it names is not there.
//!
//! The session looks again, since files may change meanwhile and some clients do not ask here.

use domain::mention::{self, Named};
use domain::text::one_line;
use domain::{BuiltIn, CommandTerms};
use proto::Grant;
use std::path::Path;
use tree::git::Git;
use tree::watched::CollectError;

/// A name is to fit in a sentence.
const NAME_BYTES_MAX: usize = 200;

/// Why a prompt should not be sent, and the cure, as words that follow "since". This blocks.
///
/// `words` are what the user has written, without anything that was pasted or piped in beside them.
pub fn fault(grant: &Grant, words: &str, command: Option<&CommandTerms>) -> Option<String> {
    let of_review = || match command?.built_in.as_ref()? {
        BuiltIn::Review { branch } => fault_of_review(grant, branch.as_deref()),
        BuiltIn::Init => None,
    };
    fault_of_lines(grant.profile.directory.as_ref(), words).or_else(of_review)
}

fn fault_of_lines(directory: &Path, words: &str) -> Option<String> {
    mention::find(words, |path| directory.join(path).exists()).into_iter().find_map(|named| {
        let Named::Present(mention) = named else { return None };
        let why = host::lines::fault(directory, &mention)?;
        let mention = one_line(&mention.to_string(), NAME_BYTES_MAX);
        Some(format!("{mention} cannot be attached: {why}. Correct the lines, or leave them out"))
    })
}

fn fault_of_review(grant: &Grant, branch: Option<&str>) -> Option<String> {
    // The review's own git obeys this variable, and the one that is asked here does not.
    if grant.variable("GIT_DIR").is_some() {
        return None;
    }
    let directory = Path::new(&grant.profile.directory);
    if host::files::repository(directory).is_none() {
        let cure = "Go to one, or name the files to review in a prompt of your own";
        return Some(format!("/review gets the changes from git, and this is no git repository. {cure}"));
    }
    // Git exits with 1 if it finds nothing. Any other failure is left for the review's own git to explain.
    let finds_nothing = |arguments: &[&str]| {
        let outcome = Git::new(grant, directory, arguments).list_to(std::io::sink());
        matches!(outcome, Err(CollectError::Failed(status)) if status.code() == Some(1))
    };
    let is_unknown = |name: &str| finds_nothing(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]);
    if is_unknown("HEAD") {
        return Some("/review has no commit to compare the files with. Make a first commit".into());
    }
    let branch = branch?;
    let name = one_line(branch, NAME_BYTES_MAX);
    if is_unknown(branch) {
        let cure = format!("Correct the name, or fetch it. If that is what to look at, write `/review for {name}`");
        return Some(format!("git knows no branch or commit {name}. {cure}"));
    }
    finds_nothing(&["merge-base", branch, "HEAD"]).then(|| {
        format!(
            "this branch has no history in common with {name}. If the clone is shallow, run `git fetch --unshallow`"
        )
    })
}
