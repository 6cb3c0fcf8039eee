//! The built-in tools, each in a module that is named as the model calls it.
//!
//! A doc comment on an argument is its description in the schema, so the model reads it in every request.

/// Hands the list of built-in tools to another macro. Models are offered them in this order.
#[macro_export]
macro_rules! with_tools {
    ($receiver:ident) => {
        $receiver! {
            bash::Bash,
            read::Read,
            write::Write,
            edit::Edit,
            apply_patch::ApplyPatch,
            grep::Grep,
            glob::Glob,
            job::Job,
            todowrite::TodoWrite,
            question::Question,
            webfetch::WebFetch,
            recall::Recall,
            task::Task,
            skill::Skill,
            toolsearch::ToolSearch,
        }
    };
}

macro_rules! declare_modules {
    ($($module:ident::$tool:ident,)*) => {
        $(
            pub mod $module;
            pub use $module::$tool;
        )*
    };
}

with_tools!(declare_modules);
