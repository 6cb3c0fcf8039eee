//! The commands of the interface, each with its name, its default keys and its title.

use crate::Chord;

macro_rules! commands {
    ($($command:ident $name:literal $keys:literal $title:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Command { $($command),* }

        impl Command {
            /// These are in the order of the palette.
            pub const ALL: &[Self] = &[$(Self::$command),*];

            /// As written after a slash, and under `[keys]`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$command => $name),* }
            }

            pub fn title(self) -> &'static str {
                match self { $(Self::$command => $title),* }
            }

            pub fn default_keys(self) -> impl Iterator<Item = Chord> {
                match self { $(Self::$command => $keys),* }.split_whitespace().filter_map(|key| key.parse().ok())
            }
        }
    };
}

commands! {
    New "new" "" "Start a new session"
    Sessions "sessions" "ctrl+s" "Open, rename, fork or delete a session"
    Board "board" "ctrl+t" "Show every task, and what needs you"
    Spawn "spawn" "" "Start a task in a worktree of its own"
    Model "model" "alt+m" "Switch the model"
    Connect "connect" "" "Give a provider its key, or sign in"
    Effort "effort" "" "Set how hard the model thinks"
    Approval "approval" "alt+a" "Choose what runs unasked: ask, edits, auto or yes"
    Compact "compact" "" "Summarise the context; add what it should keep"
    Context "context" "" "Show what fills the context"
    Jobs "jobs" "" "List this session's background jobs"
    Undo "undo" "" "Take back the last turn and its changes"
    Redo "redo" "" "Bring back what was undone"
    Diff "diff" "" "Review all that this session has changed"
    Rewind "rewind" "" "Go back to before any prompt"
    Agent "agent" "shift+tab" "Switch to the next agent, or a named one"
    CarryOut "carry-out" "alt+g" "Carry out the plan here"
    CarryOutAsTask "carry-out-task" "alt+w" "Give the plan to a task in a worktree of its own"
    Aside "btw" "" "Ask a side question, which the turn does not see"
    Loop "loop" "" "Repeat a prompt; or pause, resume, stop"
    Move "move" "" "Take this session to another directory"
    Search "search" "ctrl+f" "Search this session"
    Copy "copy" "alt+c" "Copy the selected message, or the last answer"
    CopyCode "copy-code" "alt+k" "Copy one of its code blocks"
    Editor "editor" "ctrl+g" "Write the prompt in $EDITOR"
    History "history" "ctrl+r" "Search your earlier prompts"
    PasteImage "paste-image" "ctrl+v alt+v" "Attach the image on the clipboard"
    Unfold "unfold" "alt+o" "Show the pastes in the prompt in full"
    Open "open" "ctrl+o" "Open or close the selected message, or all of them"
    Rename "rename" "" "Rename this session"
    Fork "fork" "" "Go on in a copy, up to the selected message"
    Theme "theme" "" "Switch between light and dark"
    Help "help" "f1" "Show every key"
    Detach "detach" "ctrl+d" "Leave, and let the turn go on"
    Quit "quit" "" "Interrupt the turn and leave"
    Interrupt "interrupt" "esc" "Interrupt the turn"
    PreviousPrompt "previous-prompt" "alt+up ctrl+up" "Go to the previous prompt"
    NextPrompt "next-prompt" "alt+down ctrl+down" "Go to the next prompt"
    PreviousMessage "previous-message" "shift+up" "Select the previous message"
    NextMessage "next-message" "shift+down" "Select the next message"
    PageUp "page-up" "pgup" "Scroll up"
    PageDown "page-down" "pgdn" "Scroll down"
    Top "top" "ctrl+home alt+<" "Go to the start"
    Bottom "bottom" "ctrl+end alt+>" "Go to the end"
    Allow "allow" "alt+y" "Allow the call that is shown"
    Deny "deny" "alt+n" "Deny the call that is shown"
    Send "send" "enter" "Send the prompt"
    Steer "steer" "alt+s" "Send the prompt into the running turn"
    Newline "newline" "ctrl+j shift+enter alt+enter" "Add a line to the prompt"
    Palette "palette" "ctrl+p" "List the commands"
    Repaint "repaint" "ctrl+l" "Repaint the screen"
    Suspend "suspend" "ctrl+z" "Suspend to the shell"
}

impl Command {
    pub fn named(name: &str) -> Option<Self> {
        let name = if name == "exit" { "quit" } else { name };
        Self::ALL.iter().copied().find(|command| command.name() == name)
    }
}
