//! The programs that read whole folders: `grep`, `rg` and `diff`, and those that copy or pack them.

use super::Reading;
use super::options::{Options, Parsed};
use crate::policy::programs::{is_in, name};
use crate::policy::reach::searches::{Names, Scope, Search};
use crate::policy::words::Word;

const GREP: Options = Options {
    letters: "0123456789abcEFGhHiIlLnoPqrRsvwxzA:B:C:e:m:f<",
    names: "color colour count extended-regexp files-with-matches files-without-match fixed-strings ignore-case \
        invert-match line-buffered line-number line-regexp no-filename no-messages null only-matching perl-regexp quiet \
        recursive text with-filename word-regexp after-context: before-context: binary-files: context: exclude: \
        exclude-dir: include: max-count: regexp: file<",
};

const RIPGREP: Options = Options {
    letters: "0abcFHiIlLnNopPqsSuUvwxA:B:C:d:e:g:m:M:r:t:T:f<",
    names: "case-sensitive column count count-matches files files-with-matches files-without-match fixed-strings follow \
        heading hidden ignore-case invert-match json line-number line-regexp multiline multiline-dotall no-filename \
        no-heading no-ignore no-ignore-vcs no-line-number no-messages null only-matching pcre2 pretty quiet smart-case \
        stats text trim type-list version vimgrep with-filename word-regexp after-context: before-context: color: \
        context: glob: max-columns: max-count: max-depth: max-filesize: regexp: replace: sort: sortr: type: type-not: file<",
};

const DIFF: Options = Options {
    letters: "abBciNpqrsuwyU:x:",
    names: "brief color ignore-all-space ignore-blank-lines ignore-space-change new-file recursive side-by-side \
        strip-trailing-cr suppress-common-lines unified exclude:",
};

/// The first operand is the pattern, unless an option gives that.
pub(super) fn first_file(parsed: &Parsed<'_>) -> usize {
    usize::from(!parsed.has("e regexp f file files"))
}

/// Where a search starts. With no operand for that, it is the directory.
pub(super) fn roots(parsed: &Parsed<'_>) -> Vec<Word> {
    let first = first_file(parsed);
    let mut roots: Vec<Word> = parsed.operands.iter().skip(first).copied().cloned().collect();
    if roots.is_empty() {
        roots.push(Word::plain("."));
    }
    // A pattern that the shell expands may become several words, of which all but the first are roots.
    roots.extend(parsed.operands.iter().take(first).filter(|pattern| pattern.is_glob).copied().cloned());
    roots
}

pub(super) fn grep(arguments: &[Word]) -> Option<Reading> {
    let parsed = GREP.parse(arguments)?;
    // To some greps the number is optional, and a word that is none is then the pattern.
    if parsed.values("C context").iter().any(|lines| lines.parse::<u64>().is_err()) {
        return None;
    }
    let mut reading = Reading::of_operands(&parsed, first_file(&parsed));
    if parsed.has("r R recursive") {
        let scope = Scope::All(names(&parsed));
        reading.search = Some(Search { roots: roots(&parsed), scope, follows_links: parsed.has("R") });
    }
    Some(reading)
}

/// What grep's options leave out for certain. Where they both include and exclude files, their order counts.
fn names(parsed: &Parsed<'_>) -> Names {
    let is_simple = |pattern: &&str| !pattern.contains(['?', '[', '\\', '/']);
    let simple = |option| parsed.values(option).into_iter().filter(is_simple).map(String::from).collect();
    let mut names = Names { skipped_folders: simple("exclude-dir"), ..Names::default() };
    if !parsed.has("include") {
        names.skipped_files = simple("exclude");
    } else if !parsed.has("exclude") && parsed.values("include").iter().all(is_simple) {
        names.only = simple("include");
    }
    names
}

pub(super) fn ripgrep(arguments: &[Word]) -> Option<Reading> {
    let parsed = RIPGREP.parse(arguments)?;
    let mut reading = Reading::of_operands(&parsed, first_file(&parsed));
    reading.possible_files.clear();
    let follows_links = parsed.has("L follow");
    if parsed.has("files type-list version") && !follows_links {
        return Some(reading);
    }
    let owned = |list| parsed.values(list).into_iter().map(String::from).collect();
    let scope = if parsed.has("u no-ignore no-ignore-vcs") {
        Scope::All(Names::default())
    } else {
        Scope::Unignored { has_hidden: parsed.has("hidden"), globs: owned("g glob"), types: owned("t type") }
    };
    reading.search = Some(Search { roots: roots(&parsed), scope, follows_links });
    Some(reading)
}

/// Even without `-r`, it compares the files of two folders.
pub(super) fn diff(arguments: &[Word]) -> Option<Reading> {
    let parsed = DIFF.parse(arguments)?;
    let roots = parsed.operands.iter().copied().cloned().collect();
    let search = Search { roots, scope: Scope::All(Names::default()), follows_links: true };
    Some(Reading { search: Some(search), ..Reading::of_operands(&parsed, 0) })
}

/// The folders that a command which is no plain reader may read all of. A denial must hold for those too.
pub(in crate::policy) fn possible_search(command: &[Word]) -> Option<Search> {
    let (program, arguments) = command.split_first()?;
    let program = name(&program.text);
    // `/usr/bin/grep` is not trusted to only read, but it most likely searches as `grep` does.
    let by_name = [&[Word::plain(program)], arguments].concat();
    if let Some(reading) = super::reading(&by_name).filter(|reading| reading.folder.is_empty()) {
        return reading.search;
    }

    let (options, mut roots): (Vec<Word>, Vec<Word>) =
        arguments.iter().cloned().partition(|word| word.text.starts_with('-'));
    let recurses = options.iter().any(|option| match option.text.strip_prefix("--") {
        Some(long) => ["rec", "dir", "der", "arc"].iter().any(|start| long.starts_with(start)),
        None => option.text.contains(['r', 'R', 'a', 'd']),
    });
    let is_git_grep = program == "git" && roots.iter().take(2).any(|word| word.text == "grep");
    let packs = |first: &Word| first.text == "--create" || (!first.text.starts_with("--") && first.text.contains('c'));
    if is_in("rg ag ack", program) || is_git_grep || (is_in("grep egrep fgrep", program) && recurses) {
        // It is not known which operands are the values of options, and so whether any is a root.
        roots.push(Word::plain("."));
    } else if is_in("cp rsync scp", program) && recurses {
        // The last is where the copy goes.
        roots.pop();
    } else if !(program == "diff" || (program == "zip" && recurses) || (program == "tar" && packs(arguments.first()?)))
    {
        return None;
    }
    Some(Search { roots, scope: Scope::All(Names::default()), follows_links: false })
}
