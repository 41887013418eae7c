//! One bare mirror per repo. Checkouts borrow its objects, so the owner's own copy is never worked in.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;
use dashmap::DashMap;
use tokio::sync::Mutex;
use yardarm_events::Checkout;

use super::{Git, find_base};

pub struct Mirrors {
    folder: PathBuf,
    /// By repo. Holding the lock is the right to fetch.
    fetches: DashMap<String, Arc<Mutex<Option<Fetched>>>>,
}

#[derive(Clone)]
struct Fetched {
    began: Instant,
    wanted: Option<String>,
    branch: String,
    commit: Option<String>,
}

impl Mirrors {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, fetches: DashMap::new() }
    }

    /// Brings the mirror's base branch up to date, and says where a new branch starts.
    pub async fn plan_checkout(&self, repo: &str, wanted: Option<&str>, branch: String) -> anyhow::Result<Checkout> {
        let asked = Instant::now();
        let slot = self.fetches.entry(repo.to_owned()).or_default().clone();
        let mut last = slot.lock().await;
        // Tasks that start together share one fetch.
        let fetched = match last.take_if(|last| last.began >= asked && last.wanted.as_deref() == wanted) {
            Some(fresh) => fresh,
            None => self.fetch(repo, wanted).await?,
        };
        *last = Some(fetched.clone());
        Ok(Checkout { branch, base_branch: fetched.branch, base_commit: fetched.commit })
    }

    /// The checkout appears whole or not at all. `pushed` is where an earlier, lost checkout had got to.
    pub async fn check_out(
        &self,
        repo: &str,
        plan: &Checkout,
        pushed: Option<&str>,
        workdir: &Path,
    ) -> anyhow::Result<()> {
        self.ensure(repo, plan).await?;
        let staging = tempfile::Builder::new().prefix("checkout-").tempdir_in(workdir.with_file_name(""))?;
        let git = || Git::at(staging.path());
        // The mirror is there to be read. Commits go back through the yard.
        let no_push = "remote.origin.pushurl=the-yard-pushes-this-branch-for-you";
        git().run(["clone", "--quiet", "--shared", "--no-checkout", "-c", no_push, &self.path_text(repo), "."]).await?;
        // A branch that was merged and deleted leaves only the base to start from.
        let has_branch = pushed.is_some() && git().run(["fetch", "--quiet", repo, &plan.branch]).await.is_ok();
        match pushed.filter(|_| has_branch).or(plan.base_commit.as_deref()) {
            Some(start) => git().run(["checkout", "--quiet", "-B", &plan.branch, start]).await?,
            None => git().run(["symbolic-ref", "HEAD", &format!("refs/heads/{}", plan.branch)]).await?,
        };
        // Commits carry the author that the owner's own would, and can be made even where there is none.
        let owners_config = if repo.starts_with('/') { Path::new(repo) } else { staging.path() };
        for (key, fallback) in [("user.name", "Yardarm agent"), ("user.email", "agent@yardarm.invalid")] {
            let configured = Git::at(owners_config).run(["config", key]).await;
            git().run(["config", key, configured.as_deref().unwrap_or(fallback)]).await?;
        }
        Ok(std::fs::rename(staging.keep(), workdir)?)
    }

    /// Pushes a bundle's commits as the task's branch. It never forces, and repeating it changes nothing.
    pub async fn push(&self, repo: &str, checkout: &Checkout, bundle: &Path, head: &str) -> anyhow::Result<()> {
        ensure!(
            bundle.symlink_metadata().is_ok_and(|file| file.is_file()),
            "the runner has not handed these commits over"
        );
        // If the project's repo was changed, a bundle from another history will not unpack, so none leaks.
        self.ensure(repo, checkout).await?;
        // Unpacked apart from the mirror, which holds only what the project's repo has.
        let staging = tempfile::Builder::new().prefix("push-").tempdir_in(&self.folder)?;
        let git = || Git::at(staging.path());
        git().run(["clone", "--quiet", "--bare", "--shared", &self.path_text(repo), "."]).await?;
        git().run(["bundle", "unbundle", &bundle.to_string_lossy()]).await?;
        let lock = lock(bundle.with_file_name("push.lock")).await?;
        git().holding(&lock)?.run(["push", "--quiet", repo, &format!("{head}:refs/heads/{}", checkout.branch)]).await?;
        Ok(())
    }

    /// A restored yard has no mirrors, and nor has a repo that a project was just pointed at.
    async fn ensure(&self, repo: &str, checkout: &Checkout) -> anyhow::Result<()> {
        if !self.path(repo).exists() {
            self.plan_checkout(repo, Some(&checkout.base_branch), String::new()).await?;
        }
        Ok(())
    }

    async fn fetch(&self, repo: &str, wanted: Option<&str>) -> anyhow::Result<Fetched> {
        let (began, mirror) = (Instant::now(), self.path(repo));
        let base = find_base(repo, wanted).await?;
        std::fs::create_dir_all(&mirror)?;
        let lock = lock(mirror.with_extension("lock")).await?;
        let git = || Git::at(&mirror).holding(&lock);
        if !mirror.join("objects").exists() {
            git()?.run(["init", "--quiet", "--bare"]).await?;
        }
        let (target, mut commit) = (format!("refs/heads/{}", base.branch), None);
        if let Some(source) = base.source {
            let refspec = format!("+{source}:{target}");
            git()?.run(["fetch", "--quiet", "--update-shallow", "--no-auto-gc", repo, &refspec]).await?;
            let fetched = git()?.run(["rev-parse", &target]).await?;
            // Checkouts borrow this commit's objects, which must outlast a rewritten base branch.
            git()?.run(["update-ref", &format!("refs/pins/{fetched}"), &fetched]).await?;
            commit = Some(fetched);
        }
        git()?.run(["symbolic-ref", "HEAD", &target]).await?;
        Ok(Fetched { began, wanted: wanted.map(str::to_owned), branch: base.branch, commit })
    }

    fn path(&self, repo: &str) -> PathBuf {
        self.folder.join(format!("{}.git", &blake3::hash(repo.as_bytes()).to_hex()[..16]))
    }

    fn path_text(&self, repo: &str) -> String {
        self.path(repo).to_string_lossy().into()
    }
}

/// Unlocks when dropped, even if git has left a helper running that inherited the file.
struct Lock(File);

impl std::ops::Deref for Lock {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

async fn lock(path: PathBuf) -> anyhow::Result<Lock> {
    let file = File::options().create(true).read(true).append(true).open(path)?;
    Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| Lock(file))).await??)
}
