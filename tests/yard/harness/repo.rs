use std::path::PathBuf;
use std::process::Command;

use super::Yard;

/// One of the owner's git repos.
pub struct Repo(pub PathBuf);

impl Repo {
    pub fn empty(yard: &Yard, name: &str, branch: &str) -> Self {
        let repo = Self(yard.path(name));
        std::fs::create_dir(&repo.0).unwrap();
        repo.git(&["init", "-q", "-b", branch]);
        repo
    }

    pub fn new(yard: &Yard, name: &str, branch: &str) -> Self {
        let repo = Self::empty(yard, name, branch);
        repo.commit("README.md", name);
        repo
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }

    pub fn commit(&self, file: &str, contents: &str) {
        std::fs::write(self.0.join(file), contents).unwrap();
        self.git(&["add", file]);
        self.git(&["commit", "-qm", file]);
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir(&self.0);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "safe.directory=*"]);
        let output = git.args(arguments).output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// A file as it is on a task's branch.
    #[track_caller]
    pub fn file_of(&self, task: &super::Value, file: &str) -> String {
        self.git(&["show", &format!("{}:{file}", super::text(&task["branch"]))])
    }
}
