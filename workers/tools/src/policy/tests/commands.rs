//! The parts of a command, and the rules that speak of them.

use super::{Ruling, Scene};
use domain::setup::Action::{Allow, Ask, Deny};
use domain::{Approval, Constraint, Switch};

fn scene() -> Scene {
    let mut scene = Scene::with(&["src/a", ".env", "../passwd", "out -> ..", "dangling -> ../absent"]);
    scene.set_rules(&[
        "allow bash git *",
        "allow bash cd *",
        "allow bash head *",
        "allow bash cat *",
        "allow bash find *",
        "allow bash env *",
        "deny bash rm *",
        "ask bash git push *",
        "allow edit d*",
        "deny bash git clean *",
        "allow bash git -C mine push *",
    ]);
    scene
}

fn planning() -> Scene {
    let mut scene = scene();
    scene.grant.loan.agent.is_read_only = true;
    scene
}

#[test]
fn every_part_of_a_command_is_judged() {
    scene().check(
        Ask,
        &[
            "git log && touch x",
            "git log $(touch x)",
            "git log `touch x`",
            "git log > x",
            "git log &> x",
            "git log <(touch x)",
            "git log\ntouch x",
            "PAGER=evil git log",
            "git push",
            "find . -exec touch {} +",
            "env touch x",
            "$X log",
            "git log 'open",
            "cat $HOME/x",
            "cat <<E\n`touch x`\nE",
            "git {push,x}",
            "f() { git log; }",
            "git >/dev/null push",
        ],
    );
    scene().check(
        Deny,
        &[
            "env rm x",
            "(rm x)",
            "git log | xargs -I {} rm {}",
            "/bin/rm x",
            "\\rm x",
            "r'm' x",
            "A=1 rm x",
            "sh -c 'rm x'",
            "eval \"rm x\"",
            "sudo -u me rm x",
            "echo \"$(rm x)\"",
            "find . -exec rm {} \\;",
            "find . -delete",
            "for f in a; do rm $f; done",
            "r\\\nm x",
            "git log # \\\nrm x",
            "time env bash -lc 'rm x'",
        ],
    );
}

#[test]
fn a_stricter_rule_reaches_past_options_and_a_longer_one_that_allows_still_wins() {
    scene()
        .check(Ask, &["git -C src push", "git --no-pager -c a=b push x", "git --git-dir=x push", "env git -C . push"]);
    scene().check(Allow, &["git -C src log push", "git log --grep push", "git -C mine push"]);
    scene().check(Deny, &["git -C . clean -f", "sudo -u me /usr/bin/git -C . clean", "A=1 git -C . clean"]);
    scene().check(Deny, &[&format!("sudo -u me {}rm x", "-n ".repeat(29))]);
}

#[test]
fn quotes_and_harmless_redirects_ask_nothing() {
    scene().check(
        Allow,
        &[
            "cd src && git log --grep \"a;b\" 2>/dev/null | head",
            "git",
            "git log --grep '/api/x > y' 2>&1",
            "git log > done.txt",
        ],
    );
}

#[test]
fn what_leads_out_of_the_project_or_holds_secrets_asks() {
    scene().check(
        Ask,
        &[
            "@read /etc/passwd",
            "@read ../x",
            "@read out/passwd",
            "@read .env",
            "@write dangling",
            "@write docs/../.git/hooks/x",
            "cat .env",
            "cat .e*",
            "cat out/passwd",
            "cd .. && git log",
            "cat < /etc/passwd",
            "cd src && cat ../../x",
        ],
    );
    scene().check(Allow, &["@read src/../src/a", "@read .env.example", "@write docs/new/a", "cat src/*"]);
}

#[test]
fn a_read_only_agent_reads_freely_and_changes_nothing() {
    planning().check(Allow, &["ls src | wc -l", "git diff", "find . -name a"]);
    planning().check(
        Deny,
        &[
            "git commit",
            "find . -exec cat {} +",
            "ls > docs",
            "@write docs/a",
            "sort -o a b",
            "sort --compress=x a",
            "git diff --output=a",
            "cat $X",
        ],
    );
}

#[test]
fn a_variable_rides_on_a_rule_only_if_that_names_it_or_it_is_harmless() {
    let mut scene = Scene::with(&["src/a"]);
    scene.set_rules(&["allow bash pytest *", "allow bash black *", "allow bash MODE=* make *", "allow bash env *"]);
    scene.check(Allow, &["PYTHONPATH=src pytest -q", "CI=1 NO_COLOR=1 black .", "MODE=a CI=1 make x", "LC_ALL=C ls"]);
    scene.check(Allow, &["PYTHONPATH=\"$PWD/src\" pytest", "MODE='a b' make", "env CI=1 pytest"]);
    let dangerous = "LD_PRELOAD PATH GIT_DIR GIT_EXTERNAL_DIFF PAGER BASH_ENV NODE_OPTIONS NOT_YET_INVENTED";
    for name in dangerous.split(' ') {
        for command in ["X pytest", "X ls", "env X pytest", "MODE=a X make", "X MODE=a make", "X; ls", "export X; ls"] {
            scene.check(Ask, &[&command.replace('X', &format!("{name}=src"))]);
        }
    }
    scene.check(Ask, &["PYTHONPATH=src black .", "PYTHONPATH=../x pytest", "make", "MODE=a touch make x"]);
    scene.check(Ask, &["CI=$KEY pytest", "CI=$(ls) pytest", "CI+=1 pytest", "'PYTHONPATH=src/a' pytest"]);

    scene.set_rules(&["allow bash *", "ask bash git push *", "deny bash LD_PRELOAD=*", "allow bash A=1 git *"]);
    scene.check(Ask, &["PATH=src ls", "A=1 git push", "A=1 git -C . push"]);
    scene.check(Deny, &["LD_PRELOAD=x ls", "CI=1 LD_PRELOAD=x ls", "env LD_PRELOAD=x ls"]);
    scene.set_rules(&["allow bash *"]).check(Allow, &["PATH=src ls"]);
}

#[test]
fn always_is_offered_with_the_variables_and_then_covers_no_others() {
    let scene = Scene::with(&[]);
    let table = [
        ("PYTHONPATH=src pytest -q", "PYTHONPATH=src pytest *"),
        ("CFLAGS=\"-O2 -g\" make all", "CFLAGS='-O2 -g' make all *"),
        ("A=* python x.py", "A=\\* python x.py"),
    ];
    for (command, pattern) in table {
        let Ruling::Ask(question) = scene.judge(command) else { panic!("{command}") };
        assert_eq!(question.always, scene.parse(&[&format!("allow bash {pattern}")]));
        host::approvals::write(&scene.home, scene.grant.project(), &scene.grant.profile.directory, &question.always)
            .unwrap();
        scene.check(Allow, &[command]);
        scene.check(Ask, &[&format!("LD_PRELOAD=x {command}")]);
    }
}

#[test]
fn always_is_not_offered_where_its_rule_would_be_read_as_another_command() {
    let scene = Scene::with(&[]);
    for command in [r#"A="it's \" rm" make"#, r#"A=1 " make""#] {
        let Ruling::Ask(question) = scene.judge(command) else { panic!("{command}") };
        assert_eq!(question.always, [], "{command}");
    }
}

#[test]
fn a_constraint_only_takes_away_and_no_mode_or_answer_settles_a_doubt() {
    let mut scene = Scene::with(&["a"]);
    scene.set_rules(&["allow bash git log *", "allow edit *"]);
    let rules = scene.parse(&["deny bash *", "allow bash git diff *", "allow bash touch *", "deny read ./a"]);
    let switches = vec![Switch { tool: "write".into(), is_on: false }];
    scene.grant.loan.agent.constraints = vec![Constraint { switches, ..Constraint::of_rules("a file", rules) }];
    scene.check(Allow, &["git diff --stat"]);
    scene.check(Ask, &["touch b"]);
    scene.check(Deny, &["git log", "git diff $X", "A=1 git diff", "@write b", "@read a"]);

    let doubt = Constraint { is_doubt: true, ..Constraint::of_rules("a file", scene.parse(&["ask bash ls *"])) };
    scene.grant.loan.agent.constraints = vec![doubt];
    scene.grant.profile.approval = Approval::Allow;
    host::approvals::write(
        &scene.home,
        scene.grant.project(),
        &scene.grant.profile.directory,
        &scene.parse(&["allow bash ls *"]),
    )
    .unwrap();
    scene.check(Allow, &["touch b"]);
    assert!(matches!(scene.judge("ls"), Ruling::Ask(question) if question.always.is_empty()));
}
