//! What the lexer needs to know of each language.

use crate::Class;

pub(crate) struct Language {
    /// Names and file extensions.
    names: &'static str,
    pub(crate) comments: &'static [&'static str],
    /// The first that fits is taken, so a longer opener comes before its own beginning.
    pub(crate) spans: &'static [Span],
    /// These begin a string that ends on the same line.
    pub(crate) quotes: &'static str,
    pub(crate) dialect: Dialect,
    pub(crate) keywords: &'static str,
}

/// Names the syntax that a pair of fixed marks cannot describe.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Plain,
    /// It has raw strings such as `r#"…"#`.
    Rust,
    /// It has raw strings such as `R"x(…)x"`.
    Cpp,
    /// It has regular expressions between slashes.
    JavaScript,
    /// It has here-documents, and a backslash escapes a quote anywhere.
    Shell,
    /// It has here-documents whose names are in capitals.
    Ruby,
    /// Its here-documents begin with `<<<`.
    Php,
}

/// A comment or a string that may span lines.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) opener: &'static str,
    pub(crate) closer: &'static str,
    pub(crate) class: Class,
    pub(crate) inside: Inside,
}

/// What can keep a closer from ending its span.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inside {
    Nothing,
    Backslashes,
    Nesting,
    /// The closer counts only on a line of its own.
    HereDocument,
}

const fn comment(opener: &'static str, closer: &'static str) -> Span {
    Span { opener, closer, class: Class::Comment, inside: Inside::Nothing }
}

const fn nesting(opener: &'static str, closer: &'static str) -> Span {
    Span { inside: Inside::Nesting, ..comment(opener, closer) }
}

const fn raw(opener: &'static str, closer: &'static str) -> Span {
    Span { opener, closer, class: Class::Literal, inside: Inside::Nothing }
}

const fn string(quote: &'static str) -> Span {
    Span { inside: Inside::Backslashes, ..raw(quote, quote) }
}

const BLOCK: Span = comment("/*", "*/");
const NESTING_BLOCK: Span = nesting("/*", "*/");
const TRIPLE: Span = string("\"\"\"");
const RAW_TRIPLE: Span = raw("\"\"\"", "\"\"\"");

const fn like_c(names: &'static str, keywords: &'static str) -> Language {
    Language { names, comments: &["//"], spans: &[BLOCK], quotes: "\"'", dialect: Dialect::Plain, keywords }
}

const fn like_shell(names: &'static str, keywords: &'static str) -> Language {
    Language { comments: &["#"], spans: &[], ..like_c(names, keywords) }
}

const LIKE_JAVA: &str = "abstract async await boolean break case catch class const continue def default defer do double \
    else enum extends extension final finally fn for foreach fun func function guard if implements import in int \
    interface let namespace new object override package private protected protocol pub public return static struct \
    super switch this throw throws try using val var void when while";
const LIKE_RUBY: &str = "begin case class def defmodule defp do else elsif end ensure fn for function if in module my \
    require rescue return self sub then unless until use when while yield";
const LIKE_SHELL: &str = "case do done elif else esac export fi for function if in local return set then until while";
const LIKE_LUA: &str = "and case class data do else elseif end for function if import in instance let local module not \
    of or return then type where while";

const LANGUAGES: &[Language] = &[
    Language {
        spans: &[NESTING_BLOCK, string("\"")],
        quotes: "",
        dialect: Dialect::Rust,
        ..like_c(
            "rust rs",
            "as async await break const continue crate dyn else enum extern fn for if impl in let loop match mod move \
             mut pub ref return self static struct super trait type unsafe use where while",
        )
    },
    Language {
        spans: &[BLOCK, string("`")],
        dialect: Dialect::JavaScript,
        ..like_c(
            "javascript js jsx mjs cjs typescript ts tsx",
            "as async await break case catch class const continue default delete do else enum export extends finally \
             for from function if implements import in instanceof interface let new of private public readonly return \
             static switch this throw try type typeof var void while yield",
        )
    },
    Language {
        spans: &[BLOCK, raw("`", "`")],
        ..like_c(
            "go golang",
            "break case chan const continue default defer else for func go goto if import interface map package range \
             return select struct switch type var",
        )
    },
    Language {
        dialect: Dialect::Cpp,
        ..like_c(
            "c h cpp c++ cc hpp cxx objc m cuda cu",
            "auto bool break case catch char class const constexpr continue default define delete do double else endif enum \
         extern float for goto if ifdef ifndef include inline int long namespace new private public return short sizeof \
         static struct switch template this throw try typedef typename union unsigned using virtual void while",
        )
    },
    Language { spans: &[BLOCK, TRIPLE, string("'''")], ..like_c("java dart groovy gradle", LIKE_JAVA) },
    Language { spans: &[NESTING_BLOCK, RAW_TRIPLE], ..like_c("kotlin kt kts scala swift", LIKE_JAVA) },
    Language { spans: &[BLOCK, RAW_TRIPLE, raw("@\"", "\"")], ..like_c("csharp cs c#", LIKE_JAVA) },
    Language { dialect: Dialect::Php, ..like_c("php", LIKE_JAVA) },
    like_c("zig proto", LIKE_JAVA),
    Language {
        spans: &[TRIPLE, string("'''")],
        ..like_shell(
            "python py pyi",
            "and as assert async await break case class continue def del elif else except finally for from global if \
             import in is lambda match nonlocal not or pass raise return try while with yield",
        )
    },
    Language {
        spans: &[comment("=begin", "=end")],
        dialect: Dialect::Ruby,
        ..like_shell("ruby rb perl pl", LIKE_RUBY)
    },
    Language { spans: &[TRIPLE], ..like_shell("elixir ex exs r", LIKE_RUBY) },
    Language { spans: &[nesting("#=", "=#"), TRIPLE], ..like_shell("julia jl", LIKE_RUBY) },
    Language {
        spans: &[string("\""), raw("'", "'")],
        quotes: "",
        dialect: Dialect::Shell,
        ..like_shell("sh bash zsh", LIKE_SHELL)
    },
    like_shell("fish shell console make makefile mk", LIKE_SHELL),
    like_shell("dockerfile docker", "ADD ARG AS CMD COPY ENTRYPOINT ENV EXPOSE FROM RUN USER VOLUME WORKDIR"),
    Language { spans: &[TRIPLE, raw("'''", "'''")], ..like_shell("toml", "") },
    Language { spans: &[BLOCK], dialect: Dialect::Ruby, ..like_shell("hcl tf", "") },
    like_shell("yaml yml ini conf env nix", ""),
    like_c("json jsonc json5 jsonl", ""),
    Language { comments: &[], ..like_c("css scss less", "import media important") },
    Language { comments: &[], spans: &[comment("<!--", "-->")], quotes: "\"", ..like_c("html xml svg vue", "") },
    Language {
        comments: &["--"],
        ..like_c(
            "sql",
            "ALTER AND AS BY CREATE DELETE DROP FROM GROUP HAVING IN INDEX INSERT INTO JOIN KEY LEFT LIMIT NOT ON OR \
             ORDER PRIMARY SELECT SET TABLE UPDATE VALUES WHERE WITH alter and as by create delete drop from group \
             having in insert into join left limit not on or order select set table update values where with",
        )
    },
    Language { comments: &["--"], spans: &[comment("--[[", "]]"), raw("[[", "]]")], ..like_c("lua", LIKE_LUA) },
    Language { comments: &["--"], spans: &[nesting("{-", "-}")], quotes: "\"", ..like_c("haskell hs elm", LIKE_LUA) },
];

/// `name` is what follows a fence, or a file's name.
pub(crate) fn named(name: &str) -> Option<&'static Language> {
    let known = |name: &str| {
        let word = name.rsplit(['.', '/']).next()?;
        LANGUAGES.iter().find(|language| language.names.split(' ').any(|known| known.eq_ignore_ascii_case(word)))
    };
    // A file's name may have spaces, and a fence may have options after its language.
    known(name).or_else(|| known(name.split([' ', ',', '{']).next()?))
}
