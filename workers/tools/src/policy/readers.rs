//! The programs that only read, and what a use of one of them reads. Nothing here looks at the disk.
//!
//! Invariant: these run unasked with the user's full rights. So where a program has any option that writes or runs
//! something, its harmless options are listed, and a use with another one is not taken for reading.

mod git;
mod options;
mod scripts;
mod search;

pub(super) use search::possible_search;

use super::programs::is_in;
use super::reach::searches::Search;
use super::words::Word;
use options::{Options, Parsed};

/// These open no file, whatever their arguments.
const WITHOUT_FILES: &str = "true false : exit pwd whoami id uname nproc basename dirname tr seq sleep which type";

/// These read the files that they are given, and have no option that does anything else.
const WITH_FILES: &str = "cat head tail nl tac rev stat df realpath readlink cmp comm paste fold od md5sum sha1sum sha256sum \
    shasum cksum";

const LS: Options = Options {
    letters: "1aAbBcCdfFgGhiklmnopqQrRsStuUvxX",
    names: "all almost-all color classify directory full-time group-directories-first human-readable inode recursive \
        reverse size sort time time-style ignore hide",
};
const WC: Options = Options { letters: "clmwL", names: "bytes chars lines words max-line-length" };
const DU: Options = Options {
    letters: "abchkmsxd:",
    names: "all apparent-size bytes human-readable summarize total max-depth: exclude:",
};
const CUT: Options = Options {
    letters: "nszb:c:d:f:",
    names: "complement only-delimited bytes: characters: delimiter: fields: output-delimiter:",
};
const SORT: Options = Options {
    letters: "bcdfghiMnrRsuVzk:t:",
    names: "human-numeric-sort ignore-case numeric-sort reverse stable unique version-sort key: field-separator:",
};
const UNIQ: Options = Options { letters: "cdiuf:s:", names: "count ignore-case repeated unique" };
const COLUMN: Options = Options { letters: "txc:s:", names: "table" };
const TREE: Options = Options { letters: "adfFhinpsCDL:I:P:", names: "dirsfirst du gitignore noreport prune charset:" };
const FILE: Options = Options { letters: "bhiL", names: "brief mime mime-type mime-encoding" };
const DATE: Options = Options { letters: "uRI?", names: "utc iso-8601 rfc-3339" };

/// The tests of `find` that take a value, and then those that take none.
const FIND_VALUED: &str = "-name -iname -path -ipath -wholename -regex -iregex -regextype -lname -type -maxdepth -mindepth -size \
    -mtime -mmin -atime -ctime -newermt -perm -user -group -links -printf";
const FIND_BARE: &str =
    "-print -print0 -ls -prune -quit -empty -executable -readable -writable -depth -xdev -not -o -or -a -and ! ( )";

/// The operators of `test` that look at a file, that compare numbers, and the others that are harmless.
const TEST_FILES: &str = "-e -f -d -s -r -w -x -L -h";
const TEST_NUMBERS: &str = "-eq -ne -lt -le -gt -ge";
const TEST_OTHERS: &str = "-n -z -a -o";

#[derive(Default)]
pub(super) struct Reading {
    /// Where the program works, from the shell's directory. The other paths start here.
    pub(super) folder: String,
    pub(super) files: Vec<String>,
    /// Words that may as well be a revision, or the value of an option.
    pub(super) possible_files: Vec<String>,
    /// Paths as git takes them after `HEAD:`, from the root of the repository.
    pub(super) repository_files: Vec<String>,
    /// Words that the program only prints.
    pub(super) printed: Vec<String>,
    pub(super) search: Option<Search>,
}

impl Reading {
    fn of_files<'a>(files: impl IntoIterator<Item = &'a Word>) -> Self {
        Self { files: values(files), ..Self::default() }
    }

    /// The operands from this one on are files, and so are the values of some options.
    fn of_operands(parsed: &Parsed<'_>, first: usize) -> Self {
        let mut reading = Self::of_files(parsed.operands.iter().skip(first).copied());
        reading.files.extend_from_slice(&parsed.files);
        reading.possible_files.clone_from(&parsed.late_values);
        reading
    }
}

fn values<'a>(words: impl IntoIterator<Item = &'a Word>) -> Vec<String> {
    words.into_iter().map(|word| word.guess().into()).collect()
}

/// What a program reads, or `None` if it may do more than read. A program that is named by a path may be anything.
pub(super) fn reading(words: &[Word]) -> Option<Reading> {
    let (program, arguments) = words.split_first()?;
    let program = program.value.as_deref()?;
    if program == "echo" || (program == "printf" && scripts::is_plain_format(arguments.first()?)) {
        return Some(Reading { printed: values(arguments), ..Reading::default() });
    }
    // A word that is not known may turn out to be any option, or any file.
    if arguments.iter().any(|word| word.value.is_none()) {
        return None;
    }
    let with_options = |options: Options| Some(Reading::of_operands(&options.parse(arguments)?, 0));
    match program {
        _ if is_in(WITHOUT_FILES, program) => Some(Reading::default()),
        _ if is_in(WITH_FILES, program) => Some(Reading::of_files(arguments)),
        "ls" => with_options(LS),
        "wc" => with_options(WC),
        "du" => with_options(DU),
        "cut" => with_options(CUT),
        "sort" => with_options(SORT),
        "column" => with_options(COLUMN),
        "tree" => tree(arguments),
        "file" => with_options(FILE),
        "uniq" => uniq(arguments),
        // Any other operand sets the clock.
        "date" => {
            DATE.parse(arguments)?.operands.iter().all(|word| word.guess().starts_with('+')).then(Reading::default)
        }
        "cd" => (arguments.len() == 1 && !arguments[0].guess().starts_with('-')).then(Reading::default),
        "command" => (is_in("-v -V", arguments.first()?.guess())).then(Reading::default),
        "test" | "[" | "[[" => test(arguments),
        "find" => find(arguments),
        "sed" => scripts::sed(arguments),
        "jq" => scripts::jq(arguments),
        "grep" | "egrep" | "fgrep" => search::grep(arguments),
        "rg" => search::ripgrep(arguments),
        "diff" => search::diff(arguments),
        "git" => git::reading(arguments),
        _ => None,
    }
}

/// It takes an option's value from the next word, so the letters after that option are options too, and `-o` writes.
fn tree(arguments: &[Word]) -> Option<Reading> {
    let parsed = TREE.parse(arguments)?;
    let has_letters_after = |word: &Word| {
        let letters = word.guess().strip_prefix('-').filter(|letters| !letters.starts_with('-')).unwrap_or_default();
        letters.split_once(['L', 'I', 'P']).is_some_and(|(_, after)| after.contains(char::is_alphabetic))
    };
    (!arguments.iter().any(has_letters_after)).then(|| Reading::of_operands(&parsed, 0))
}

/// A second operand is written to.
fn uniq(arguments: &[Word]) -> Option<Reading> {
    let parsed = UNIQ.parse(arguments)?;
    let has_one_at_most = parsed.operands.len() <= 1 && !parsed.operands.iter().any(|word| word.is_glob);
    (has_one_at_most && !parsed.has_late_option).then(|| Reading::of_operands(&parsed, 0))
}

fn find(arguments: &[Word]) -> Option<Reading> {
    let starts = arguments.iter().take_while(|word| !word.guess().starts_with(['-', '!', '('])).count();
    let mut reading = Reading::of_files(&arguments[..starts]);
    let mut rest = arguments[starts..].iter().map(Word::guess);
    while let Some(word) = rest.next() {
        if word == "-newer" {
            reading.files.push(rest.next()?.into());
        } else if is_in(FIND_VALUED, word) {
            rest.next()?;
        } else if !is_in(FIND_BARE, word) {
            return None;
        }
    }
    Some(reading)
}

/// `-v`, and a comparison of what is no number, evaluate their operands, which can run a command or show a variable.
fn test(arguments: &[Word]) -> Option<Reading> {
    let words = values(arguments);
    let is_number = |at: Option<usize>| at.and_then(|at| words.get(at)).is_some_and(|word| word.parse::<u64>().is_ok());
    let mut reading = Reading::default();
    for (at, word) in words.iter().enumerate() {
        if is_in(TEST_FILES, word) {
            reading.possible_files.push(words.get(at + 1)?.clone());
        } else if is_in(TEST_NUMBERS, word) {
            if !is_number(at.checked_sub(1)) || !is_number(Some(at + 1)) {
                return None;
            }
        } else if word.starts_with('-') && !is_in(TEST_OTHERS, word) {
            return None;
        }
    }
    Some(reading)
}
