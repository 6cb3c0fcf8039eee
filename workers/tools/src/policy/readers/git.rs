//! The uses of git that only read.

use super::options::{Options, Parsed};
use super::{Reading, search, values};
use crate::policy::programs::is_in;
use crate::policy::reach::searches::{Names, Scope, Search};
use crate::policy::words::Word;

/// What `log`, `show`, `diff` and their like share. A value in a word of its own is taken for an operand.
const HISTORY: Options = Options {
    letters: "0123456789abEFgimpPrRsuwWzn?B?C?G?L?M?S?U?",
    names: "abbrev abbrev-commit after all all-match ancestry-path author before boundary branches cached check cherry \
        cherry-mark cherry-pick color color-moved color-words committer compact-summary count date date-order decorate \
        diff-algorithm diff-filter dirstat exit-code extended-regexp find-copies find-renames first-parent fixed-strings \
        follow format full-history function-context graph grep histogram ignore-all-space ignore-blank-lines \
        ignore-cr-at-eol ignore-space-at-eol ignore-space-change invert-grep left-right max-count max-parents merge-base \
        merges min-parents minimal name-only name-status no-abbrev no-color no-decorate no-ext-diff no-merges no-patch \
        no-prefix no-renames no-textconv no-walk not numstat oneline parents patch patience pretty quiet raw \
        regexp-ignore-case relative relative-date remotes reverse shortstat simplify-by-decoration since skip source \
        staged stat summary tags topo-order unified until word-diff",
};

/// With one of these, the lines of files are shown. With one of the next, `diff` shows none unless it has both.
const SHOWING_LINES: &str = "p u m L U W patch unified word-diff color-words function-context check";
const SHOWING_NAMES: &str = "s stat numstat shortstat name-only name-status summary compact-summary quiet no-patch raw";

const STATUS: Options = Options {
    letters: "bsvzu?",
    names: "ahead-behind branch ignored long porcelain short show-stash untracked-files verbose",
};

const GREP: Options = Options {
    letters: "0123456789acEFGhHiIlLnopPqvwWzA:B:C:e:m:",
    names: "all-match and break cached color column count extended-regexp files-with-matches files-without-match \
        fixed-strings full-name function-context heading ignore-case invert-match line-number name-only no-color not \
        only-matching or perl-regexp quiet show-function word-regexp after-context: before-context: context: max-count: \
        max-depth:",
};

const BLAME: Options = Options { letters: "ceflnpstwC?M?L:", names: "date line-porcelain porcelain show-email since" };

const BRANCH: Options = Options {
    letters: "arv",
    names: "all color contains list merged no-color no-contains no-merged points-at remotes show-current verbose format: sort:",
};
const TAG: Options =
    Options { letters: "ln?", names: "contains list merged no-contains no-merged points-at format: sort:" };

/// With one of these, an operand of `branch` or `tag` chooses what is listed. Otherwise it is a name to create.
const LISTING: &str = "l list contains no-contains merged no-merged points-at";

/// These show names, ids and counts. None of them has any of the options below for something that writes or runs.
const LOOKUPS: &str =
    "ls-files ls-tree rev-parse describe shortlog merge-base show-ref for-each-ref check-ignore count-objects name-rev";
const LOOKUP: Options = Options {
    letters: "0123456789acdehilmnoqrstuvz",
    names: "abbrev abbrev-ref absolute-git-dir after all always before cached contains count deleted directory dirty email \
        error-unmatch exact-match exclude-standard fork-point format full-name full-tree git-common-dir git-dir heads \
        ignored is-ancestor is-bare-repository is-inside-work-tree is-shallow-repository long match merged modified \
        name-only no-merges numbered others quiet short show-cdup show-prefix show-toplevel since sort stage summary \
        symbolic-full-name tags unmerged until verbose verify",
};

const CAT_FILE: Options = Options { letters: "epst", names: "" };

pub(super) fn reading(arguments: &[Word]) -> Option<Reading> {
    let mut folder = std::path::PathBuf::new();
    let mut rest = arguments;
    let (action, arguments) = loop {
        rest = match rest {
            [option, to, rest @ ..] if option.guess() == "-C" && !to.is_glob => {
                folder.push(to.guess());
                rest
            }
            [option, rest @ ..] if is_in("--no-pager -P --no-optional-locks", option.guess()) => rest,
            [action, arguments @ ..] => break (action.guess(), arguments),
            [] => return None,
        }
    };
    // An option that takes a value may swallow `--`, and what follows is then an option after all.
    let mut after_dashes = arguments.iter().map(Word::guess).skip_while(|word| *word != "--").skip(1);
    if after_dashes.any(|word| word.starts_with('-')) {
        return None;
    }
    Some(Reading { folder: folder.to_string_lossy().into(), ..of_action(action, arguments)? })
}

fn of_action(action: &str, arguments: &[Word]) -> Option<Reading> {
    let first = arguments.first().map(Word::guess);
    let only = |words: &str| arguments.iter().all(|word| is_in(words, word.guess())).then(Reading::default);
    match action {
        "log" | "show" | "diff" | "rev-list" => history(action, arguments),
        "stash" if is_in("list show", first?) => history("log", &arguments[1..]),
        "reflog" if first.is_none_or(|word| word == "show" || word.starts_with('-')) => history("log", arguments)
            .filter(|_| !arguments.iter().any(|word| is_in("expire delete drop", word.guess()))),
        "status" => {
            let parsed = STATUS.parse(arguments)?;
            let search = parsed.has("v verbose").then(|| tracked(Scope::History, Vec::new()));
            Some(Reading { search, ..of_revisions(&parsed.operands) })
        }
        "grep" => grep(arguments),
        "blame" => Some(of_revisions(&BLAME.parse(arguments)?.operands)),
        "branch" => listing(&BRANCH.parse(arguments)?),
        "tag" => listing(&TAG.parse(arguments)?),
        "cat-file" => {
            let search = Some(tracked(Scope::History, Vec::new()));
            Some(Reading { search, ..of_revisions(&CAT_FILE.parse(arguments)?.operands) })
        }
        "remote" if first == Some("get-url") => LOOKUP.parse(&arguments[1..]).map(|_| Reading::default()),
        "remote" => only("-v --verbose"),
        "worktree" if first? == "list" => only("list --porcelain -v"),
        "version" | "--version" => only(""),
        _ if is_in(LOOKUPS, action) => Some(of_revisions(&LOOKUP.parse(arguments)?.operands)),
        _ => None,
    }
}

fn tracked(scope: Scope, roots: Vec<Word>) -> Search {
    Search { roots, scope, follows_links: false }
}

/// Each word may be a path, or a revision with a path after a colon.
fn of_revisions(words: &[&Word]) -> Reading {
    let possible_files = values(words.iter().copied());
    let repository_files = possible_files.iter().flat_map(|word| after_colons(word)).collect();
    Reading { possible_files, repository_files, ..Reading::default() }
}

/// `HEAD:a`, `:0:a` and `-L 1,2:a` each name the file `a`. A word with more colons than those is text.
fn after_colons(word: &str) -> impl Iterator<Item = String> {
    let ends = word.match_indices(':').take(3).map(|(at, _)| word[at + 1..].trim_start_matches('/'));
    ends.filter(|path| !path.is_empty()).map(String::from)
}

fn history(action: &str, arguments: &[Word]) -> Option<Reading> {
    let parsed = HISTORY.parse(arguments)?;
    // Given two paths of which one seems to leave the repository, `diff` compares files that git does not track.
    let may_leave = |word: &&Word| word.guess().starts_with('/') || word.guess().split('/').any(|name| name == "..");
    if action == "diff" && parsed.operands.len() == 2 && parsed.operands.iter().any(may_leave) {
        let roots = parsed.operands.iter().copied().cloned().collect();
        let search = Search { roots, scope: Scope::All(Names::default()), follows_links: false };
        return Some(Reading { search: Some(search), ..of_revisions(&parsed.operands) });
    }
    let mut reading = of_revisions(&parsed.operands);
    reading.possible_files.extend(parsed.values("L").into_iter().flat_map(after_colons));
    let shows_lines = action == "show" || parsed.has(SHOWING_LINES) || (action == "diff" && !parsed.has(SHOWING_NAMES));
    if shows_lines {
        // Paths narrow what is shown, but not where a content is named by its id, or a file is followed to an old name.
        let (revisions, paths) = parsed.operands.split_at(parsed.before_dashes.unwrap_or(0));
        let may_be_id = |word: &&Word| word.guess().bytes().all(|byte| byte.is_ascii_hexdigit());
        let are_paths = parsed.before_dashes.is_some() || (action == "diff" && !parsed.has("S G"));
        let is_narrowed = are_paths && !revisions.iter().any(may_be_id) && !parsed.has("follow L");
        let roots = paths.iter().filter(|_| is_narrowed).copied().cloned().collect();
        reading.search = Some(tracked(Scope::History, roots));
    }
    Some(reading)
}

fn grep(arguments: &[Word]) -> Option<Reading> {
    let parsed = GREP.parse(arguments)?;
    let search = Some(tracked(Scope::Tracked, search::roots(&parsed)));
    Some(Reading { search, ..of_revisions(parsed.operands.get(search::first_file(&parsed)..)?) })
}

fn listing(parsed: &Parsed<'_>) -> Option<Reading> {
    (parsed.operands.is_empty() || parsed.has(LISTING)).then(Reading::default)
}
