//! What runs unasked because it only reads, and all that looks like that and is not.

use super::Scene;
use domain::setup::Action::{Allow, Ask, Deny};

/// Each line of a table is a command, or several with ` ¦ ` between.
fn commands(table: &str) -> Vec<&str> {
    table.lines().flat_map(|line| line.split(" ¦ ")).map(str::trim).filter(|command| !command.is_empty()).collect()
}

fn scene() -> Scene {
    let files = ["a.txt", "src/a.rs", "src/deep/er/b.rs", ".env", "../outside", "out -> ..", "far -> src/deep/er"];
    let scene = Scene::with(&files);
    std::fs::write(scene.path(".gitignore"), ".env\nout\n").unwrap();
    scene
}

const READING: &str = r#"
    ls ¦ ls -la src ¦ ls src/*.rs ¦ pwd ¦ uniq a.txt 2>&1 ¦ cat a.txt | tail -1 ¦ head -n 20 a.txt ¦ wc -l src/*.rs | sort -rn | head
    cd src && ls -R ¦ cd ROOT/project && cat a.txt ¦ cat "$PWD/a.txt" ¦ cat $HOME/project/a.txt ¦ cat ~/project/a.txt
    ls; echo "status=$?" ¦ ls | cat; echo ${PIPESTATUS[0]} ¦ echo "files: $(ls | wc -l)" ¦ echo $HOME ¦ echo .. /etc
    printf '%s\n' "$(pwd)" ¦ ls x 2>&1 || true ¦ ls x 2>/dev/null ¦ ls &>/dev/null ¦ sleep 1 && cat a.txt ¦ date +%F
    [ -f a.txt ] && echo yes ¦ [ ! -d src ] || ls ¦ [[ -f a.txt && -d src ]] ¦ test -e src ¦ ls; [ $? -eq 0 ]
    if [ -f a.txt ]; then cat a.txt; else echo no; fi ¦ command -v rm ¦ which cargo ¦ type cargo
    sed -n 1,20p a.txt ¦ sed -n '1,5p;10q' a.txt ¦ sed -n '/^fn /,/^}/p' src/a.rs ¦ sed -n -e '$p' -e '3{p;q}' a.txt
    sed -E 's/[[:space:]]+/ /g' a.txt ¦ sed 's|/usr|w x|' a.txt ¦ nl -ba a.txt | sed -n '10,+5p'
    grep -rn "process.env" src ¦ grep -rn foo . --include='*.rs' ¦ grep -r --include=*.rs foo ¦ grep -E "a$|/usr" a.txt
    grep -r --exclude=.env foo . ¦ grep -A3 -e '.*' a.txt ¦ grep -c -- -x a.txt ¦ grep -Rn foo src
    rg foo ¦ rg -n --hidden -g '*.rs' foo ¦ rg -t rust 'fn \w+' src ¦ rg --files | head ¦ rg -uu foo src
    find . -name '*.rs' -not -path '*/.git/*' ¦ find src -type f \( -name a -o -name .env \) -print ¦ tree -L 2 -I target
    cut -d / -f 1 a.txt | sort | uniq -c ¦ tr / _ < a.txt ¦ du -sh src ¦ file a.txt ¦ stat a.txt ¦ jq -r .env.name a.txt
    cat src/{a,b}.rs ¦ grep -r foo --exclude={.env,x} ¦ [ -z "$(git status -s)" ] || exit 1 ¦ git remote get-url origin
    diff -u a.txt src/a.rs ¦ diff <(git show HEAD:a.txt) a.txt
    git status ¦ git status -sb ¦ git --no-pager log --oneline -5 ¦ git log -n 3 --format='%h: %s' -- src ¦ git -C src diff
    git diff --stat HEAD~1 ¦ git diff --cached -U0 ¦ git show HEAD:src/a.rs ¦ git log @{u}..HEAD ¦ git log -p -Sfoo
    git grep -n foo -- '*.rs' ¦ git blame -L 1,5 a.txt ¦ git branch ¦ git branch -avv ¦ git branch --show-current
    git branch --list 'x*' ¦ git tag -l 'v*' ¦ git remote -v ¦ git stash list ¦ git ls-files | wc -l ¦ git reflog -5
    git rev-parse --abbrev-ref HEAD ¦ git rev-list --count HEAD ¦ git worktree list ¦ git describe --tags"#;

/// These may write, or run another program.
const CHANGING: &str = r#"
    ./ls ¦ /bin/ls ¦ src/../cat a.txt ¦ env ¦ printenv KEY ¦ set ¦ echo $KEY ¦ echo "${KEY}" ¦ cat <<< $KEY ¦ (( KEY ))
    sed -i s/a/b/ a.txt ¦ sed -ni p a.txt ¦ sed --in-pl p a.txt ¦ sed -n p a.txt -i ¦ sed -f a.txt ¦ sed 'w x' -e p
    sed 'w x' a.txt ¦ sed -n '1p;W x' ¦ sed 1e a.txt ¦ sed 's/a/b/e' ¦ sed 's/a/b/gw x' ¦ sed '1r .env' ¦ sed -e p -e 'R x'
    sed 's/[/]/p/w x' ¦ sed 's/[]/]/;p;/w x' ¦ sed '/a/{w x' ¦ sed -n s/a*/b/p
    rg --pre sh foo ¦ rg --pre=sh foo ¦ rg -z foo ¦ rg -nz foo ¦ rg --hostname-bin=x foo
    find . -exec cat {} + ¦ find . -execdir ls \; ¦ find . -ok ls \; ¦ find . -fprint x ¦ find . -fls x ¦ find -L .
    sort -o x a.txt ¦ sort -ro x ¦ sort --out=x ¦ sort --compress-program=x ¦ sort --files0-from=a.txt ¦ sort -t -- -o x
    uniq a.txt x ¦ uniq src/* ¦ tree -o x ¦ tree -R ¦ file -C ¦ date -s now ¦ date 0101 ¦ jq env ¦ jq -n '$ENV.KEY'
    printf -v PATH x ¦ printf %n PATH ¦ test -v 'a[$(x)]' ¦ [[ KEY -eq 1 ]] ¦ [ a > x ] ¦ command ls ¦ ls | xargs cat
    cat $(echo .env) ¦ git diff `echo --output=x` ¦ cat < "$(echo .env)" ¦ cat {.env,"a"} ¦ sort {-o,x} ¦ {ls,x} ¦ [ -z $(ls) ] ¦ cat ~root/x ¦ cd "$(echo /)"
    git -c core.pager=x log ¦ git --exec-path=. log ¦ git --git-dir=x log ¦ git -p log ¦ git log --output=x ¦ git log --help
    git diff --ext-diff ¦ git diff --ext ¦ git diff --no-index a b ¦ git show --textconv ¦ git log --grep -- --output=x
    git grep -O foo ¦ git grep -nOsh foo ¦ git grep --open=sh foo ¦ git grep --no-index foo ¦ git blame --contents a b
    git branch x ¦ git branch -v x ¦ git branch -D x ¦ git branch --format --list x ¦ git tag x ¦ git tag -d x
    git stash ¦ git stash pop ¦ git remote add a b ¦ git reflog expire --all ¦ git config a.b c ¦ git worktree prune
    [ -n <<< //(touch x) ] ¦ ls > x ¦ ls >&x ¦ GIT_DIR=x git log"#;

/// These read what is outside the project, or may hold secrets.
const PRYING: &str = r#"
    cat ../outside ¦ cat out/outside ¦ cat $HOME/outside ¦ cat "${HOME}"/outside ¦ cat ~/outside ¦ ls / ¦ ls // ¦ ls ..
    cat .env ¦ cat .e""nv ¦ cat .e* ¦ head -1 < .env ¦ sed -n p .env ¦ grep -f .env a.txt ¦ grep -f.env a.txt ¦ jq . .env
    grep -nf../outside a.txt ¦ grep --file=.env a.txt ¦ grep -e a .env ¦ diff .env a.txt ¦ find .. -name x ¦ [ -f ../outside ]
    grep -r KEY ¦ grep -rn KEY . ¦ grep -r --context 3 KEY ¦ grep -r --include='.e*' KEY ¦ grep -r --exclude=a --include=b KEY ¦ grep -R --include=x KEY
    rg -uu KEY ¦ rg --hidden --no-ignore KEY ¦ rg -g '*' KEY ¦ rg KEY .env ¦ diff . src
    git show HEAD:.env ¦ git show :0:.env ¦ git log -L1,2:.env ¦ git blame .env ¦ git -C .. log ¦ git diff ../outside a.txt
    cat {.env,a} ¦ cat .{,e}nv ¦ cat ~/{a,outside} ¦ cd .. && ls ¦ cd far && cd ../.. && cat outside ¦ cd src && cat ../.env"#;

#[test]
fn what_only_reads_the_project_is_asked_about_in_no_agent() {
    let mut scene = scene();
    for is_read_only in [false, true] {
        scene.grant.loan.agent.is_read_only = is_read_only;
        scene.check(Allow, &commands(READING));
        scene.check(Ask, &commands(PRYING));
        scene.check(if is_read_only { Deny } else { Ask }, &commands(CHANGING));
    }
}

#[test]
fn a_rule_still_decides_about_a_reader() {
    let mut scene = scene();
    scene.set_rules(&["ask bash git log *", "deny bash ls *", "allow bash grep *", "allow bash cd *"]);
    scene.check(Ask, &["git --no-pager log", "grep a .env", "cd src a; cat ../outside", "cat <<E .env\nE"]);
    scene.check(Deny, &["cd src && LC_ALL=C ls"]);
    scene.check(Allow, &["grep -r KEY ."]);
    scene.set_rules(&["deny bash rm *", "allow bash grep *", "deny sensitive *"]).check(Deny, &["grep -r KEY ."]);
    scene.check(Allow, &["command -v rm"]);
}

#[test]
fn no_file_of_the_project_turns_a_reader_into_something_else() {
    let mut scene = Scene::with(&["a", "odd/--pre=sh", "odd/a", "bare/HEAD", "bare/refs/x", "bin/wc"]);
    scene.set_rules(&["allow edit *"]);
    scene.check(Allow, &["rg a *", "cd odd && rg a ./*", "git -C odd status", "wc a", "git diff > patch"]);
    scene.check(Ask, &["cd odd && rg a *", "git -C bare status", "cd bare/refs && git log"]);
    std::fs::create_dir(scene.path("bare/.git")).unwrap();
    scene.check(Ask, &["git -C bare status"]);
    scene.check(Ask, &["echo > ./-i; sed -n p *", "echo > odd/HEAD; git -C odd status"]);
    scene.grant.loan.env.extend([("PATH".into(), "bin:/usr/bin".into()), ("CDPATH".into(), "/".into())]);
    scene.check(Ask, &["wc a", "cd etc && ls"]);
    scene.check(Allow, &["cat a", "cd ./odd && ls"]);
}
