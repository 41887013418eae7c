use std::path::Path;

use crate::harness::*;

const COMMIT: &str = "echo work >> work.txt && git add . && git commit -qm work";

fn started() -> Yard {
    let mut yard = Yard::new();
    yard.start();
    yard
}

fn run_in(yard: &Yard, project: &str, script: &str) -> Value {
    yard.wait(text(&yard.ok(&["task", "new", project, script, "--agent", "shell"])["id"]))
}

#[test]
fn tasks_start_from_the_true_default_branch() {
    let yard = started();
    let master = Repo::new(&yard, "master", "master");
    let trunk = Repo::new(&yard, "trunk", "main");
    trunk.git(&["checkout", "-qb", "trunk"]);
    trunk.commit("newer", "");
    // The owner is on a feature branch, in a clone and in a repo with no remote.
    trunk.git(&["clone", "-q", ".", "../clone"]);
    trunk.git(&["clone", "-q", "--bare", ".", "../bare.git"]);
    trunk.git(&["clone", "-q", "--depth=1", &format!("file://{}", trunk.path()), "../shallow"]);
    let (clone, lone) = (Repo(yard.path("clone")), Repo::new(&yard, "lone", "main"));
    clone.git(&["branch", "main", "origin/main"]);
    for repo in [&clone, &lone] {
        repo.git(&["checkout", "-qb", "feature"]);
        repo.commit("unfinished", "");
    }

    let (bare, shallow) = (Repo(yard.path("bare.git")), Repo(yard.path("shallow")));
    let url = format!("file://{}", bare.path());
    for (location, repo, base) in [
        (master.path(), &master, "master"),
        (trunk.path(), &trunk, "trunk"),
        ("clone", &clone, "trunk"),
        ("./lone/", &lone, "main"),
        (shallow.path(), &shallow, "trunk"),
        (&url, &bare, "trunk"),
    ] {
        let project = yard.ok(&["project", "add", location, "--repo", location]);
        let task = run_in(&yard, text(&project["id"]), COMMIT);
        assert_eq!((&task["base_branch"], &task["push_problem"]), (&json!(base), &Value::Null), "{location}: {task}");
        assert_eq!(repo.git(&["rev-parse", &format!("{}^", text(&task["branch"]))]), repo.git(&["rev-parse", base]));
    }
}

#[test]
fn the_owners_checkout_is_left_alone_and_no_push_is_forced() {
    let yard = started();
    let repo = Repo::new(&yard, "repo", "main");
    repo.git(&["config", "user.email", "owner@example.invalid"]);
    std::fs::write(repo.0.join("README.md"), "uncommitted").unwrap();
    yard.ok(&["project", "add", "app", "--repo", repo.path()]);
    assert_eq!(run_in(&yard, "app", "cat README.md")["reply"], "repo");
    assert_eq!(repo.git(&["branch", "--format=%(refname:short)"]), "main");

    // Commits on a branch of the agent's own making come back too.
    let task = run_in(&yard, "app", &format!("git checkout -qb mine && {COMMIT} && ! git push -q origin HEAD"));
    let (id, branch) = (text(&task["id"]), text(&task["branch"]));
    assert_eq!(
        repo.git(&["log", "-1", "--format=%H %ae", branch]),
        format!("{} owner@example.invalid", text(&task["pushed_commit"]))
    );
    yard.ok(&["task", "send", id, "git commit --amend -qm rewritten"]);
    assert!(text(&yard.wait(id)["push_problem"]).contains("rejected"));
    assert_eq!(repo.git(&["log", "-1", "--format=%s", branch]), "work");
    assert_eq!(repo.git(&["status", "--porcelain", "--branch"]), "## main\n M README.md");

    // A checkout that has been deleted is made again from what was pushed.
    std::fs::remove_dir_all(text(&task["workdir"])).unwrap();
    yard.ok(&["task", "send", id, COMMIT]);
    assert_eq!(repo.file_of(&yard.wait(id), "work.txt"), "work\nwork");
}

#[test]
fn a_repo_may_be_empty_or_absent_and_a_vanished_one_fails_the_task() {
    let yard = started();
    let repo = Repo::empty(&yard, "repo", "main");
    yard.ok(&["project", "add", "empty", "--repo", repo.path()]);
    assert_eq!(repo.file_of(&run_in(&yard, "empty", COMMIT), "work.txt"), "work");

    yard.ok(&["project", "add", "plain"]);
    let task = run_in(&yard, "plain", "pwd; ls -A");
    assert_eq!((&task["reply"], &task["branch"]), (&task["workdir"], &Value::Null));

    std::fs::rename(&repo.0, yard.path("moved")).unwrap();
    let task = run_in(&yard, "empty", "true");
    assert!(task["error"]["cause"] == "setup" && text(&task["error"]["reason"]).contains(repo.path()), "{task}");
}

#[test]
fn a_project_is_renamed_edited_and_deleted() {
    let yard = Yard::new().running();
    let repo = Repo::new(&yard, "repo", "main");
    repo.git(&["branch", "release"]);
    yard.ok(&["project", "edit", "app", "--repo", repo.path(), "--base-branch", "release"]);
    yard.ok(&["project", "rename", "APP", "Shop"]);
    let task = run_in(&yard, "shop", "echo unsaved > draft");
    assert_eq!((&task["project"], &task["base_branch"]), (&json!("Shop"), &json!("release")));

    let position = yard.position();
    for (arguments, cause) in [
        (&["project", "add", "shop"][..], "already_exists"),
        (&["project", "add", "twin", "--repo", repo.path()], "already_exists"),
        (&["project", "add", " "], "invalid_input"),
        (&["project", "add", "x", "--repo", "/no/such/folder"], "invalid_input"),
        (&["project", "add", "x", "--repo", "home"], "invalid_input"),
        (&["project", "add", "x", "--repo", "owner/name"], "invalid_input"),
        (&["project", "add", "x", "--repo", "ext::sh -c true"], "invalid_input"),
        (&["project", "add", "x", "--repo", "https://me:token@127.0.0.1:1/x.git"], "invalid_input"),
        (&["project", "edit", "shop", "--base-branch", "nope"], "invalid_input"),
        (&["project", "edit", "shop", "--env", "1 2=3"], "invalid_input"),
        (&["project", "show", "app"], "not_found"),
    ] {
        assert_eq!(yard.refused(arguments)["cause"], cause, "{arguments:?}");
    }
    assert_eq!(
        crate::log::query(
            &yard.data("log.db"),
            &format!("SELECT kind FROM events WHERE position > {position} AND stream = 'registry'")
        ),
        [""; 0]
    );

    let id = text(&task["id"]);
    yard.ok(&["task", "send", id, "tail -f /dev/null"]);
    assert_eq!(yard.refused(&["project", "delete", "shop"])["cause"], "wrong_state");
    yard.ok(&["task", "stop", id]);
    yard.wait(id);
    yard.ok(&["project", "delete", "shop"]);
    assert_eq!(
        (yard.ok(&["task", "list"]), yard.refused(&["task", "show", id])["cause"].take()),
        (json!([]), json!("not_found"))
    );
    assert!(Path::new(text(&task["workdir"])).join("draft").exists());
    yard.ok(&["project", "add", "shop", "--repo", repo.path()]);
}

#[test]
fn a_task_gets_its_projects_secrets_and_nothing_stores_them() {
    const SECRET: &str = "planted-secret-4f9c1e";
    let mut yard = Yard::new().with("UNRELATED_TOKEN", "the-servers-own-token").with("FROM_SHELL", "short").running();
    let project = yard.ok(&["project", "edit", "app", "--env", &format!("API_KEY={SECRET}"), "--env", "FROM_SHELL"]);
    assert_eq!(project["variables"], json!(["API_KEY", "FROM_SHELL"]));
    yard.crash_and_restart();

    let script = format!("test $API_KEY = {SECRET} && echo $FROM_SHELL $API_KEY; env | cut -d= -f1 | sort | xargs");
    let id = yard.shell(&script);
    let reply = yard.wait(&id)["reply"].take();
    assert!(text(&reply).starts_with("short [secret API_KEY]"), "{reply}");
    assert!(
        text(&reply)
            .replace(" SHLVL _", "")
            .replace(" SHLVL", "")
            .contains("API_KEY FROM_SHELL HOME PATH PWD TMPDIR YARDARM_RUNNER YARDARM_TASK"),
        "{reply}"
    );
    yard.ok(&["say", &format!("The key is {SECRET}")]);
    let found =
        std::process::Command::new("grep").args(["-rl", "-D", "skip", SECRET]).arg(yard.data("")).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8(found.stdout).unwrap()), (Some(1), String::new()));

    yard.ok(&["project", "add", "other"]);
    assert_eq!(run_in(&yard, "other", "echo ${API_KEY:-unset}")["reply"], "unset");
    // A value can be an ordinary word too, and a script elsewhere must still do what it says.
    assert_eq!(run_in(&yard, "other", &format!("printf {SECRET} | wc -c"))["reply"], SECRET.len().to_string());
    assert_eq!(yard.refused(&["project", "edit", "app", "--env", "ANTHROPIC_API_KEY=x"])["cause"], "invalid_input");
    yard.ok(&["project", "edit", "app", "--unset", "API_KEY"]);
    assert_eq!(run_in(&yard, "app", "echo ${API_KEY:-unset}")["reply"], "unset");

    yard.kill();
    std::fs::remove_file(yard.data("secrets.key")).unwrap();
    yard.start();
    assert!(
        text(&run_in(&yard, "app", "true")["error"]["reason"])
            .contains("FROM_SHELL was sealed under another secrets.key")
    );
}
