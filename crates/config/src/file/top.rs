//! The keys at the top of a config file.

use super::agent::{Hook, Permissions, Servers, servers};
use super::history::{Retention, Summary};
use super::key_bindings::{Chords, CommandName};
use super::lsp::{LanguageServers, language_servers};
use super::providers::Provider;
use super::sandbox::{ConfiguredMode, Sandbox};
use super::table::{Tables, table};
use super::tasks::Tasks;
use super::tree::{Commands, Memory, Service, Workers};
use super::values::{Address, Span, plainly_named, variant_names};
use super::worktree::Worktree;
use domain::Effort;
use proto::front::Theme;
use std::collections::BTreeMap;
use std::num::NonZeroU8;

table! {
    #[schemars(title = "skein's config.toml")]
    struct File {
        /// provider/model
        model: Option<String> => anyone,
        /// The model for titles and summaries
        small_model: Option<String> => anyone,
        /// The model that stands in while another is down or out of quota
        fallback_model: Option<String> => anyone,
        /// The agent that a new session has
        #[schemars(extend("default" = "build"))]
        agent: Option<String> => anyone,
        /// How hard the model thinks
        #[schemars(schema_with = "variant_names::<Effort>")]
        effort: Option<Effort> => anyone,
        /// Where to look for local servers
        local_servers: Option<Vec<Address>> => user_only,
        /// Where context sizes and prices are fetched from
        catalogue_url: Option<Address> => user_only,
        /// Certificate authorities to trust besides the system's
        ca_file: Option<String> => user_only,

        /// Messages shown in full; 0 never collapses
        #[schemars(extend("default" = 40))]
        transcript_window: Option<u32> => anyone,
        /// auto asks the terminal
        #[schemars(schema_with = "variant_names::<Theme>", extend("default" = "auto"))]
        theme: Option<Theme> => anyone,
        /// Rows for each notch of the wheel
        #[schemars(extend("default" = 3))]
        scroll_speed: Option<NonZeroU8> => anyone,
        /// Take clicks and the wheel
        #[schemars(extend("default" = true))]
        mouse: Option<bool> => anyone,
        /// Edit the prompt with vim's keys
        #[schemars(extend("default" = false))]
        vim: Option<bool> => anyone,
        /// Notify when a turn ends or needs you
        #[schemars(extend("default" = true))]
        notify: Option<bool> => anyone,
        // A project must not choose which key approves a command.
        /// For each command: a key, a list of keys, or "none"
        #[schemars(with = "BTreeMap<String, Chords>")]
        keys: BTreeMap<CommandName, Chords> => user_only,

        // The record of the user's trust lists these four in this order.
        /// By name
        providers: Tables<Provider> => anyone,
        /// For each tool: an action, or one for each pattern
        permission: Permissions => trusted,
        /// Commands that format or check a file, which is in $FILE
        after_edit: Vec<Hook> => trusted,
        /// MCP servers
        #[serde(deserialize_with = "servers")]
        mcp: Servers => trusted,

        /// What runs unasked: nothing, edits, or edits and commands in the sandbox
        #[schemars(schema_with = "variant_names::<ConfiguredMode>", extend("default" = "ask"))]
        approval: Option<ConfiguredMode> => trusted,
        /// What a sandboxed command may reach
        sandbox: Sandbox => anyone,
        /// How a task's worktree is prepared and checked
        worktree: Worktree => anyone,

        /// Language servers, which report the errors that an edit has made
        #[serde(deserialize_with = "language_servers")]
        lsp: LanguageServers => trusted,

        /// Hold off sleep while a loop runs
        #[schemars(extend("default" = false))]
        keep_awake: Option<bool> => anyone,
        /// How long a loop waits for an approval
        #[schemars(extend("default" = "10m"))]
        approval_timeout: Option<Span> => anyone,
        /// Run when a task or a loop needs you, fails or ends; it gets $SKEIN_TITLE and $SKEIN_STATE
        notify_command: Option<String> => trusted,
        /// Titles and summaries of sessions
        summary: Summary => anyone,

        // One tree serves every project.
        /// The limits of each of skein's own processes
        workers: Workers => user_only,
        /// The limits of the commands that the model runs
        commands: Commands => user_only,
        /// How much of the machine skein may use
        memory: Memory => user_only,
        /// Your own programs, under supervision
        #[serde(deserialize_with = "plainly_named")]
        services: BTreeMap<String, Service> => user_only,
        /// What many tasks may take together
        tasks: Tasks => user_only,
        /// How long history is kept
        retention: Retention => user_only,
        /// What is taken over from opencode
        opencode: Opencode => user_only,
        /// What is taken over from Claude Code
        claude: Claude => user_only,
    }
}

table! {
    struct Opencode {
        /// Read opencode's config underneath this one
        #[schemars(extend("default" = true))]
        config: Option<bool> => user_only,
        /// Allow whatever no rule speaks of, as opencode does
        #[schemars(extend("default" = false))]
        allow_all: Option<bool> => user_only,
    }
}

table! {
    struct Claude {
        /// Read Claude Code's files, yours and a project's
        #[schemars(extend("default" = true))]
        config: Option<bool> => user_only,
    }
}

impl File {
    pub(crate) fn reads_claude(&self) -> bool {
        self.claude.config.unwrap_or(true)
    }

    pub(crate) fn reads_opencode(&self) -> bool {
        self.opencode.config.unwrap_or(true)
    }
}
