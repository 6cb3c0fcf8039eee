//! A rule names the same files however it and the call are spelled, and wherever skein is started.

use super::Scene;
use crate::policy::denied_paths;
use domain::setup::Action::{Allow, Ask, Deny};
use domain::setup::{Rule, RuleSource};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

fn scene() -> Scene {
    Scene::with(&[
        "secrets/key",
        "secrets/deep/key",
        "secrets-not/key",
        "site.pem",
        "sub/more/site.pem",
        "sub/open",
        "alias -> secrets",
        "../private/key",
        "../door -> project",
    ])
}

/// Ways to write the project's own folder before a name, in a rule and in a call.
const PROJECT_IN_RULE: [&str; 9] =
    ["", "./", ".//", "sub/../", "ROOT/project/", "~/project/", "$HOME/project/", "${HOME}//project/", "~/door/"];
const PROJECT_IN_CALL: [&str; 5] = ["ROOT/project/", "~/project/./", "ROOT//door/", "~/private/../project/", "UP"];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn all_spellings_of_one_path_get_one_verdict(
        rule_start in select(&PROJECT_IN_RULE[..]),
        rule_end in select(&["", "/", "/*", "/**", "//**/*", "/./*"][..]),
        call_start in select(&PROJECT_IN_CALL[..]),
        folder in select(&["secrets", "alias", "secrets/deep/..", "sub/..//secrets"][..]),
        file in select(&["key", "deep/key", "new"][..]),
        started_in in select(&["", "sub", "sub/more", "secrets"][..]),
        action in select(&[Allow, Ask, Deny][..]),
    ) {
        let mut scene = scene();
        scene.start_in(started_in);
        let otherwise = if action == Allow { Ask } else { Allow };
        let rule = Rule::new("edit", scene.fill(&format!("{rule_start}secrets{rule_end}")), action);
        let source = RuleSource::projects(&scene.path(".skein/config.toml"));
        scene.set_rules(&["allow external_directory *"]);
        scene.setup().rules.extend(source.mark(vec![Rule::new("edit", "*", otherwise), rule]));

        let up = "../".repeat(std::path::Path::new(started_in).iter().count());
        let project = call_start.replace("UP", &up);
        prop_assert_eq!(scene.action(&format!("@write {project}{folder}/{file}")), action);
        prop_assert_eq!(scene.action(&format!("@write {project}secrets-not/key")), otherwise);
    }
}

#[test]
fn a_users_restriction_holds_from_any_folder_of_the_repository() {
    let mut scene = scene();
    for started_in in ["", "sub", "sub/more"] {
        scene.start_in(started_in);
        for pattern in ["secrets/*", "./secrets", "alias/", "**/secrets/**", "**/secrets", "../project/secrets/*"] {
            scene.set_rules(&[&format!("deny read {pattern}"), "allow external_directory *"]);
            scene.check(Deny, &["@read ~/project/secrets/key", "@read ~/project/secrets", "cat $HOME/door/alias/key"]);
            scene.check(Allow, &["@read ~/project/secrets-not/key", "@read ~/project/sub/open"]);
        }
        for rule in ["deny read **/*.pem", "deny read *.{key,pem}", "deny read ${HOME}/**/{site,a}.pem"] {
            scene.set_rules(&[rule]);
            scene.check(Deny, &["@read ~/project/site.pem", "@read ~/project/sub/more/site.pem", "@read ~/a.pem"]);
        }
    }
    scene.set_rules(&["deny external_directory ~/private"]).check(Deny, &["cat \"$HOME\"/private/*", "cd ~/private"]);
    scene.set_rules(&["allow sensitive ./.env"]).check(Allow, &["@read .env"]);
}

#[test]
fn a_link_takes_nothing_from_a_denial_and_adds_nothing_to_an_allowance() {
    let mut scene = scene();
    for link in ["secrets/way -> ../sub/open", "docs -> sub", "notes/way -> ../site.pem", "../to.pem -> private/key"] {
        scene.add(link);
    }
    scene.set_rules(&["deny read secrets/*", "deny read *.pem", "allow edit docs/*", "allow edit notes/*"]);
    scene.check(Deny, &["@read secrets/way", "@read alias/way", "@read ~/to.pem"]);
    scene.check(Ask, &["@write docs/open", "@write sub/open", "@write notes/way"]);
    scene.check(Allow, &["@read sub/open", "@write notes/new"]);
}

#[test]
fn no_rule_reaches_further_than_it_says() {
    let mut scene = scene();
    scene.set_rules(&["allow edit *.md", "allow edit README", "deny read *project*", "deny read secrets/*"]);
    scene.check(Ask, &["@write a.md/run.sh", "@write README/run.sh"]);
    scene.check(Allow, &["@write sub/a.md", "@read sub/open", "ls *", "grep secrets sub/open"]);
    scene.check(Ask, &["cargo test secrets"]);

    scene.set_rules(&["allow edit secrets/*", "allow external_directory *"]).start_in("sub");
    scene.check(Ask, &["@write ../secrets/key"]);
    scene.check(Allow, &["@write secrets/key"]);
    scene.set_rules(&["allow * *", "ask sensitive *"]).check(Ask, &["@write ../.git/hooks/x"]);
}

#[test]
fn the_closer_rule_decides_however_each_is_spelled() {
    let mut scene = scene();
    scene.set_rules(&["ask edit ROOT/project/*", "allow edit sub/*", "ask edit ~/project/sub/more"]);
    scene.check(Allow, &["@write sub/open"]);
    scene.check(Ask, &["@write site.pem", "@write sub/more/a"]);
    scene.set_rules(&["allow edit *.md", "ask edit sub/more/*"]).start_in("sub/more");
    scene.check(Ask, &["@write a.md"]);
}

#[test]
fn a_command_that_goes_through_folders_meets_the_rules_for_what_is_in_them() {
    let mut scene = scene();
    scene.add("links/way -> ../secrets");
    let reaching = [
        "grep -r a",
        "grep -rn a . --include=key",
        "grep -r a s*",
        "grep -R a links",
        "grep --recursive --label=x a .",
        "/usr/bin/grep -r a .",
        "env A=1 grep -r a",
        "rg a",
        "cat {secrets,sub}/key",
        "cd sub && rg a ..",
        "diff -r . sub",
        "cp -r . copy",
        "tar czf a.tgz .",
        "git show HEAD:secrets/key",
        "echo secrets/key | xargs cat",
    ];
    scene.set_rules(&["allow bash *", "deny read ./secrets/*"]).check(Deny, &reaching);
    scene.check(
        Allow,
        &["grep -r a sub links", "grep -r --exclude-dir=secrets a .", "rg -g '!secrets' a", "cp -r sub ."],
    );
    scene.set_rules(&["allow bash *", "ask read ./secrets/*"]).check(Ask, &reaching);
    scene.set_rules(&["allow * *", "deny external_directory ~/private/*"]).check(Deny, &["grep -r a ~"]);
}

#[test]
fn a_folder_too_large_to_look_through_is_taken_to_hold_what_a_rule_names() {
    use crate::policy::reach::searches::{Names, Scope, Search, look};
    let mut scene = scene();
    let search = Search { roots: Vec::new(), scope: Scope::All(Names::default()), follows_links: false };
    for (pattern, wanted) in [("**/*.absent", Deny), ("sub/absent", Deny), ("secrets/*", Allow), ("~/private", Allow)] {
        scene.set_rules(&[&format!("deny read {pattern}")]);
        let policy = crate::policy::Policy::of(&scene.home, &scene.grant);
        let found = look(&policy, &search, &scene.path(""), &[scene.path("sub")], &mut 2);
        assert!(found.doubt.is_some());
        assert_eq!(policy.findings(&found.permissions)[0].action, wanted, "{pattern}");
    }
}

#[test]
fn denials_become_paths_or_say_that_they_cannot() {
    let mut scene = scene();
    let check = |scene: &Scene, names: &[&str], gaps: usize| {
        let denied = denied_paths(&scene.home, &scene.grant);
        assert_eq!(denied.paths, names.iter().map(|name| scene.path(name)).collect::<Vec<_>>());
        assert_eq!(denied.gaps.len(), gaps, "{:?}", denied.gaps);
    };
    check(scene.set_rules(&["ask read secrets/*", "deny edit *"]), &[], 0);
    check(
        scene.set_rules(&["deny read alias/*", "deny read ~/private", "deny read absent"]),
        &["../private", "secrets"],
        0,
    );
    check(scene.set_rules(&["deny read **/*.pem"]), &["site.pem", "sub/more/site.pem"], 1);
    check(scene.set_rules(&["deny read ~/pri*/key"]), &["../private/key"], 0);
    check(scene.set_rules(&["deny read *"]), &[], 1);

    scene.set_rules(&[]);
    scene.setup().inherited = scene.parse(&["deny read secrets/*", "allow read secrets/key"]);
    check(&scene, &["secrets/deep/key"], 0);

    for number in 0..300 {
        scene.add(&format!("many/{number}.key"));
    }
    scene.set_rules(&["deny read many/*.key", "deny read ~/private/"]).setup().inherited.clear();
    let denied = denied_paths(&scene.home, &scene.grant);
    assert!(denied.paths.len() == 256 && denied.paths.contains(&scene.path("../private")));
    assert!(matches!(&denied.gaps[..], [gap] if gap.contains("`read many/*.key`")), "{:?}", denied.gaps);
}
