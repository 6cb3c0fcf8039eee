//! The permissions that a shell command needs: one for each program, and those for each path that it names or reaches.

use super::paths::Target;
use super::permissions::{self, PathUse, Permission};
use super::programs::is_in;
use super::reach::directories::Directories;
use super::reach::globs;
use super::reach::searches::{self, Search};
use super::readers::{self, Reading};
use super::shell::{self, Effect};
use super::words::Word;
use super::{Policy, variables};
use crate::files::real;
use domain::setup::Action;
use std::path::{Path, PathBuf};

/// macOS has no longer path, so a longer word is text.
const PATH_BYTES_MAX: usize = 1024;

/// `start` is the directory that the command is to run in, if the call names one.
pub(super) fn permissions(policy: &Policy<'_>, command: &str, start: Option<&Path>) -> Vec<Permission> {
    let anchors = &policy.rules.anchors;
    let effects = shell::effects(command, anchors.user_home.as_deref().and_then(Path::to_str));
    let mut gatherer = Gatherer {
        policy,
        directories: Directories::new(&anchors.directory),
        glob_looks_left: globs::LOOKS_MAX,
        search_looks_left: searches::LOOKS_MAX,
        writes_files: effects.iter().any(|effect| matches!(effect, Effect::Write(_))),
        is_cd_plain: false,
        is_understood: true,
        all: Vec::new(),
    };
    if let Some(start) = start.filter(|start| real(start) != anchors.directory) {
        gatherer.add_paths(PathUse::Read, &[start.into()]);
        gatherer.directories = Directories::new(&real(start));
    }
    for effect in effects {
        gatherer.add(effect);
    }
    if !gatherer.is_understood {
        gatherer.all.push(Permission::opaque_command(command));
    }
    gatherer.all
}

struct Gatherer<'a> {
    policy: &'a Policy<'a>,
    directories: Directories,
    glob_looks_left: usize,
    search_looks_left: usize,
    /// Some part of the command writes a file, so the disk may not stay as it is seen here.
    writes_files: bool,
    /// The latest `cd` has no option and no second operand, either of which could make it fail.
    is_cd_plain: bool,
    is_understood: bool,
    all: Vec<Permission>,
}

impl Gatherer<'_> {
    fn add(&mut self, effect: Effect) {
        match effect {
            Effect::Run(words) => self.add_program(&words),
            Effect::Lasts if self.is_cd_plain => self.directories.has_entered(),
            Effect::Lasts => {}
            Effect::Write(target) => self.add_paths(PathUse::Edit, &self.directories.resolve(&target)),
            Effect::Read(target) => self.add_paths(PathUse::Read, &self.directories.resolve(&target)),
            Effect::Unknown => self.is_understood = false,
        }
    }

    fn add_paths(&mut self, path_use: PathUse, paths: &[PathBuf]) {
        for path in paths {
            self.all.extend(permissions::of_path(self.policy, path_use, &Target::new(path)));
        }
    }

    /// The permissions for what may be no path at all. The `build` of `cargo build` does not list the folder `build`.
    fn of_guess(&self, path: &Path) -> Vec<Permission> {
        permissions::of_path(self.policy, PathUse::Read, &Target { is_folder: false, ..Target::new(path) })
    }

    fn add_program(&mut self, words: &[Word]) {
        let texts: Vec<String> = words.iter().map(|word| word.text.clone()).collect();
        let (assignments, command) = words.split_at(variables::count(&texts));
        let at = self.all.len();
        let may_match_options = self.add_globs(command);
        let reading = readers::reading(command).filter(|_| !may_match_options);
        let reading = reading.filter(|reading| !self.may_run_projects_code(command, reading));
        let only_reads = reading.is_some() && variables::are_harmless(&texts);

        for set in assignments {
            self.add_guess(variables::assignment(set.guess()).unwrap_or_default().1);
        }
        let doubt = match &reading {
            Some(reading) => self.add_reading(reading),
            None => self.add_arguments(command),
        };
        let permission = Permission {
            default: if only_reads && doubt.is_none() { Action::Allow } else { Action::Ask },
            may_change: !only_reads,
            remark: doubt,
            ..Permission::program(texts)
        };
        self.all.insert(at, permission);

        // Without quotes, the shell cuts the name of its directory at each space.
        let has_space = |directory: &PathBuf| directory.to_string_lossy().contains(char::is_whitespace);
        if words.iter().any(Word::names_working_directory) && self.directories.possible.iter().any(has_space) {
            self.is_understood = false;
        }
        if let [program, arguments @ ..] = command
            && is_in("cd pushd", &program.text)
        {
            self.change_directory(arguments);
        }
    }

    fn change_directory(&mut self, arguments: &[Word]) {
        let home = self.policy.rules.anchors.user_home.clone().unwrap_or_default();
        let home = Word::plain(&home.to_string_lossy());
        let to = arguments.iter().find(|word| !word.text.starts_with('-')).unwrap_or(&home);
        let is_looked_up = self.policy.grant.variable("CDPATH").is_some() && !to.guess().starts_with(['/', '.']);
        self.is_cd_plain = arguments.len() <= 1;
        self.is_understood &= to.value.is_some() && !to.is_glob && !is_looked_up;
        self.is_understood &= self.directories.may_enter(to.guess());
        self.add_paths(PathUse::Read, &self.directories.entered.clone());
    }

    /// Adds what each glob matches. Returns whether the program may take one of those names for an option.
    fn add_globs(&mut self, words: &[Word]) -> bool {
        let mut may_match_options = false;
        for word in words.iter().filter(|word| word.is_glob) {
            let may_begin_with_dash = word.guess().starts_with(['*', '?', '[', '-']);
            may_match_options |= may_begin_with_dash && self.writes_files;
            for directory in self.directories.possible.clone() {
                for path in self.matches(&directory, word) {
                    let name = path.strip_prefix(&directory).unwrap_or(&path);
                    may_match_options |= may_begin_with_dash && name.to_string_lossy().starts_with('-');
                    self.all.extend(self.of_guess(&path));
                }
            }
        }
        may_match_options
    }

    fn matches(&mut self, directory: &Path, glob: &Word) -> Vec<PathBuf> {
        let found = globs::matches(directory, &directory.join(glob.guess()), &mut self.glob_looks_left);
        self.is_understood &= found.is_some();
        found.unwrap_or_default()
    }

    /// Whether a program that only reads could be made to run something by files that anyone may have put here.
    fn may_run_projects_code(&self, command: &[Word], reading: &Reading) -> bool {
        let program = &command[0].text;
        let path = self.policy.grant.variable("PATH").unwrap_or("/");
        let mut relative = path.split(':').filter(|folder| !folder.starts_with('/'));
        if relative.any(|folder| self.directories.resolve(folder).iter().any(|folder| folder.join(program).exists())) {
            return true;
        }
        // git takes any folder with a `HEAD` for a repository, and runs what the `config` beside that names.
        let may_pass_for_repository = |folder: &PathBuf| {
            let folder = crate::files::real(folder);
            let mut below_root = folder.ancestors().take_while(|above| !host::files::is_repository(above));
            below_root.any(|above| self.writes_files || above.join("HEAD").exists())
        };
        program == "git" && self.directories.resolve(&reading.folder).iter().any(may_pass_for_repository)
    }

    /// Adds each argument that may be a path, of a program of which little or nothing is known.
    fn add_arguments(&mut self, command: &[Word]) -> Option<String> {
        for word in command.iter().skip(1) {
            match word.guess().split_once('=') {
                Some((option, value)) if option.starts_with('-') => self.add_guess(value),
                _ => self.add_guess(word.guess()),
            }
        }
        readers::possible_search(command).and_then(|search| self.add_search("", &search))
    }

    fn add_guess(&mut self, word: &str) {
        // The shell leaves the tilde in `--file=~/a`, but many programs expand it.
        let in_home = word.strip_prefix("~/").zip(self.policy.rules.anchors.user_home.as_ref());
        let paths = in_home.map_or_else(|| self.directories.resolve(word), |(rest, home)| vec![home.join(rest)]);
        for path in paths.iter().filter(|path| may_be_path(word, path)) {
            self.all.extend(self.of_guess(path));
        }
    }

    /// Adds what a program that only reads would read. Returns why it should be asked about all the same, if it should.
    fn add_reading(&mut self, reading: &Reading) -> Option<String> {
        for folder in self.directories.resolve(&reading.folder) {
            if !reading.folder.is_empty() {
                self.add_paths(PathUse::Read, std::slice::from_ref(&folder));
            }
            for file in &reading.files {
                let path = folder.join(file);
                if may_be_path(file, &path) {
                    self.add_paths(PathUse::Read, &[path]);
                }
            }
            for name in &reading.possible_files {
                let path = folder.join(name);
                if may_be_path(name, &path) {
                    self.all.extend(self.of_guess(&path));
                }
            }
            for name in &reading.repository_files {
                let folder = crate::files::real(&folder);
                let root =
                    host::files::repository(&folder).filter(|_| !name.starts_with("./") && !name.starts_with("../"));
                self.all.extend(self.of_guess(&root.unwrap_or(&folder).join(name)));
            }
            // A name that is only printed may be piped to a program that reads the file, so the `read` rules are heard.
            for path in reading.printed.iter().map(|text| folder.join(text)).filter(|path| path.is_file()) {
                self.all.extend(self.of_guess(&path).into_iter().take(1));
            }
        }
        reading.search.as_ref().and_then(|search| self.add_search(&reading.folder, search))
    }

    fn add_search(&mut self, folder: &str, search: &Search) -> Option<String> {
        let mut doubt = None;
        for folder in self.directories.resolve(folder) {
            let mut roots = Vec::new();
            for root in &search.roots {
                roots.push(folder.join(root.guess()));
                if root.is_glob {
                    roots.extend(self.matches(&folder, root));
                }
            }
            let found = searches::look(self.policy, search, &folder, &roots, &mut self.search_looks_left);
            self.all.extend(found.permissions);
            doubt = doubt.or(found.doubt);
        }
        doubt
    }
}

/// A word such as `/api/users` is no path, unless something is there.
fn may_be_path(word: &str, resolved: &Path) -> bool {
    let is_somewhere = resolved.ancestors().any(|above| above.parent().is_some() && above.symlink_metadata().is_ok());
    let is_root = word.starts_with('/') && super::paths::tidy(resolved).parent().is_none();
    is_root || (is_somewhere && word != "/dev/null" && (word.len() < PATH_BYTES_MAX || resolved.exists()))
}
