//! What cannot be read: skein's own files, the usual credentials and sockets, and whatever the user adds.

use super::git::Repository;
use super::surroundings::Surroundings;
use super::trail::{End, Trail};
use super::{Access, Policy, is_within};
use host::{Home, Service};
use std::path::{Path, PathBuf};

#[rustfmt::skip]
const CREDENTIALS: &[&str] = &[
    // Keys, passwords and what was typed.
    "~/.ssh", "~/.gnupg", "$GNUPGHOME", "~/.password-store", "$PASSWORD_STORE_DIR", "~/.netrc", "~/.pgpass", "~/.my.cnf",
    "~/.pki", "~/.1password", "$XDG_CONFIG_HOME/op", "$XDG_CONFIG_HOME/sops", "$XDG_DATA_HOME/keyrings",
    "$XDG_DATA_HOME/kwalletd", "~/.vault-token", "~/.bash_history", "~/.zsh_history", "~/.Xauthority",
    // Forges and registries.
    "~/.git-credentials", "~/.git-credential-cache", "$XDG_CONFIG_HOME/git/credentials", "$XDG_CACHE_HOME/git/credential",
    "$XDG_CONFIG_HOME/gh", "$GH_CONFIG_DIR", "$XDG_CONFIG_HOME/glab-cli", "$CARGO_HOME/credentials.toml",
    "$CARGO_HOME/credentials", "~/.pypirc", "~/.gem/credentials", "$XDG_CACHE_HOME/huggingface/token",
    // Clouds and containers.
    "~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "~/.azure", "$XDG_CONFIG_HOME/gcloud", "$CLOUDSDK_CONFIG",
    "$GOOGLE_APPLICATION_CREDENTIALS", "~/.kube", "$KUBECONFIG", "~/.oci", "~/.terraform.d/credentials.tfrc.json",
    "$XDG_CONFIG_HOME/doctl", "$XDG_CONFIG_HOME/rclone", "~/.docker", "$DOCKER_CONFIG", "~/.colima", "~/.lima",
    "~/.orbstack", "$XDG_CONFIG_HOME/containers/auth.json",
    // Browsers and mail.
    "~/.mozilla", "~/.thunderbird", "$XDG_CONFIG_HOME/mozilla", "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium", "$XDG_CONFIG_HOME/BraveSoftware", "$XDG_CONFIG_HOME/microsoft-edge",
    "$XDG_CONFIG_HOME/vivaldi", "~/snap/firefox", "~/snap/chromium", "~/.var/app",
    // Other agents, and the usual home of skein if this is another.
    "~/.claude", "~/.claude.json", "$CLAUDE_CONFIG_DIR", "~/.codex", "$CODEX_HOME", "~/.gemini", "~/.cursor",
    "~/.copilot", "$XDG_CONFIG_HOME/github-copilot", "$XDG_CONFIG_HOME/opencode", "$XDG_DATA_HOME/opencode",
    "$XDG_CONFIG_HOME/skein", "$XDG_DATA_HOME/skein", "$XDG_STATE_HOME/skein",
    // The sockets of the machine's services and the user's agents.
    "$XDG_RUNTIME_DIR", "$SSH_AUTH_SOCK",
];

#[cfg(not(target_os = "macos"))]
const OF_THIS_SYSTEM: &[&str] =
    &["/run", "/var/snap/lxd/common/lxd", "/var/lib/lxd", "/var/lib/incus", "/nix/var/nix/daemon-socket", "/mnt/wslg"];

#[cfg(target_os = "macos")]
const OF_THIS_SYSTEM: &[&str] = &[
    "~/Library/Keychains",
    "~/Library/Cookies",
    "~/Library/Mail",
    "~/Library/Messages",
    "~/Library/Safari",
    "~/Library/Application Support/Arc",
    "~/Library/Application Support/BraveSoftware",
    "~/Library/Application Support/Claude",
    "~/Library/Application Support/Firefox",
    "~/Library/Application Support/Google/Chrome",
    "~/Library/Application Support/Microsoft Edge",
];

/// A build needs these, though they may be inside `/tmp` or `/run`.
#[rustfmt::skip]
const NEEDED: &[&str] = &[
    "~", "$CARGO_HOME", "$RUSTUP_HOME", "$GOPATH", "$GOROOT", "$JAVA_HOME", "$VIRTUAL_ENV", "$CONDA_PREFIX",
    "$GRADLE_USER_HOME", "$SSL_CERT_FILE", "/run/media", "/run/current-system", "/run/opengl-driver",
];

/// Builds need these, so each is hidden only if it holds a secret.
const BUILD_SETTINGS: &[&str] =
    &["~/.npmrc", "~/.yarnrc.yml", "~/.m2/settings.xml", "$GRADLE_USER_HOME/gradle.properties"];

/// Such a file is a few lines.
const BUILD_SETTINGS_BYTES_MAX: u64 = 64 << 10;

impl Policy {
    pub(super) fn hide_secrets(&mut self, home: &Home, around: &Surroundings<'_>, repository: Option<&Repository>) {
        let config = home.config_file();
        let sockets = home.socket(Service::Session).ok();
        let own = [config.parent(), Some(home.data()), Some(home.state()), sockets.as_deref().and_then(Path::parent)];
        for folder in own.into_iter().flatten() {
            let trail = around.trail(folder);
            if trail.real == self.workspace {
                let folder = folder.display();
                self.refusal = Some(format!("{folder} is skein's own, which a sandbox hides; work in another folder"));
            }
            self.own.push(trail.real.clone());
            self.hide_trail(trail);
        }
        // The config and the hooks may be links into a repository of dotfiles.
        self.hide_if_there(around.trail(&config));
        self.hide_if_there(around.trail(&config.with_file_name("hooks.json")));
        for path in CREDENTIALS.iter().chain(OF_THIS_SYSTEM).filter_map(|text| around.expand(text)) {
            self.hide_if_there(around.trail(&path));
        }
        for path in BUILD_SETTINGS.iter().filter_map(|text| around.expand(text)).filter(|path| holds_token(path)) {
            self.hide_if_there(around.trail(&path));
        }

        self.show_what_is_needed(home, around, repository);
        for text in &around.grant.loan.setup.sandbox.hide {
            self.hide_configured(text, around);
        }
    }

    /// Hides more paths, such as those that `read` rules deny. This blocks.
    pub fn hide(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let trail = Trail::follow(&self.workspace, &path);
            self.hide_for_user(trail);
        }
    }

    /// Adds to [`Self::problems`].
    pub fn add_problem(&mut self, sentence: String) {
        self.problems.push(sentence);
    }

    fn hide_configured(&mut self, text: &str, around: &Surroundings<'_>) {
        let mut refuse = |why| self.problems.push(format!("sandbox.hide {text:?} is not honoured: {why}"));
        let Some(path) = around.expand(text).filter(|_| !text.is_empty()) else {
            return refuse("it names no path, or a variable that is not set");
        };
        if text.contains(['*', '?']) && !around.trail(&path).exists() {
            return refuse("it takes no patterns; name a folder, or deny the pattern in a `read` rule");
        }
        let starts = if path.is_absolute() { 1 } else { usize::MAX };
        for folder in around.up_to_project().take(starts) {
            self.hide_for_user(around.trail(&folder.join(&path)));
        }
    }

    fn hide_for_user(&mut self, trail: Trail) {
        if trail.real == self.workspace || trail.real.parent().is_none() {
            self.problems
                .push(format!("{} is not hidden, since no command could run without it", trail.real.display()));
        } else {
            self.hide_trail(trail);
        }
    }

    fn hide_if_there(&mut self, trail: Trail) {
        // A variable may name a device, as in KUBECONFIG=/dev/null, and the user may have chosen to work in such a folder.
        let is_usable =
            trail.real != self.workspace && !trail.real.starts_with("/dev") && trail.real.parent().is_some();
        if is_usable && !matches!(trail.end, End::Missing(_)) {
            self.hide_trail(trail);
        }
    }

    fn hide_trail(&mut self, trail: Trail) {
        let path = match trail.end {
            // A command may have closed the folder, and the next could open it again.
            End::Barred(folder) if self.is_writable(&folder) => folder,
            End::Barred(_) => return,
            _ => trail.real,
        };
        for way in trail.links.iter().map(PathBuf::as_path).chain(path.parent()) {
            self.pin(way);
        }
        let spared: Vec<_> = self.essential.iter().filter(|own| own.starts_with(&path) && **own != path).collect();
        let is_lost = |other: &Path| is_within(other, &path) && !spared.iter().any(|own| other.starts_with(own));
        for lost in self.rules.iter().filter(|(other, access)| **access == Access::Writable && is_lost(other)) {
            self.problems.push(format!("{} is not writable, since {} is hidden", lost.0.display(), path.display()));
        }
        self.rules.retain(|other, _| !is_lost(other));
        self.private.retain(|(other, _)| !is_lost(other));
        self.missing_folders.retain(|other| !is_lost(other));
        self.rules.insert(path, Access::Hidden);
    }

    fn show_what_is_needed(&mut self, home: &Home, around: &Surroundings<'_>, repository: Option<&Repository>) {
        let project = std::iter::once(around.project()).chain(repository.and_then(Repository::shared_directory));
        for path in NEEDED.iter().filter_map(|text| around.expand(text)).chain(project.map(Into::into)) {
            if self.is_out_of_sight(&path) {
                self.show(around.trail(&path));
            }
        }
        self.keep_programs_in_sight(around);

        // The model is pointed to these.
        let output = around.trail(&home.output());
        if !output.exists() {
            self.missing_folders.push(output.real.clone());
        }
        self.rules.insert(output.real, Access::ReadOnly);
        for skill in &around.grant.loan.setup.skills {
            let is_library = |folder: &&Path| folder.ends_with("skills") || folder.ends_with("skill");
            for folder in skill.path.ancestors().skip(1).take(2).find(is_library).into_iter().chain(skill.path.parent())
            {
                self.show(around.trail(folder));
            }
        }
    }

    /// Version managers put links in `/run` and `/tmp`, and those in `PATH`.
    fn keep_programs_in_sight(&mut self, around: &Surroundings<'_>) {
        let mut folders = Vec::new();
        let mut has_changed = false;
        for folder in std::env::split_paths(around.grant.variable("PATH").unwrap_or_default()) {
            if !self.is_out_of_sight(&folder) {
                folders.push(folder);
                continue;
            }
            let trail = around.trail(&folder);
            has_changed |= trail.real != folder;
            folders.push(trail.real.clone());
            self.show(trail);
        }
        self.search_path = std::env::join_paths(folders).ok().filter(|_| has_changed);
    }

    fn is_out_of_sight(&self, path: &Path) -> bool {
        let is_replaced = |(place, _): &(PathBuf, _)| {
            is_within(path, place) && !path.ancestors().take_while(|above| above != place).any(|it| self.is_shown(it))
        };
        self.ruling(path) == Access::Hidden || self.private.iter().any(is_replaced)
    }

    /// Makes a path readable that is inside something hidden or replaced. What is hidden by name stays so.
    fn show(&mut self, trail: Trail) {
        let has_rule = self.rules.contains_key(&trail.real) || self.private.iter().any(|own| own.0 == trail.real);
        let is_doubtful = trail.links.iter().any(|link| self.has_writable_above(link));
        if trail.exists() && !has_rule && !is_doubtful && self.is_out_of_sight(&trail.real) {
            self.rules.insert(trail.real, Access::ReadOnly);
        }
    }
}

/// Without a token the file only says which registry to use, and builds need that.
fn holds_token(file: &Path) -> bool {
    let text = host::files::decode(&host::files::read_capped(file, BUILD_SETTINGS_BYTES_MAX).unwrap_or_default());
    let names_secret = |line: &str| ["_auth", "authident", "token", "password"].iter().any(|sign| line.contains(sign));
    text.to_lowercase().lines().any(|line| names_secret(line) && !line.contains("${"))
}
