//! A project's repo: where it is, and which branch tasks start from.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use url::Url;

use super::Git;

/// What a default branch is usually called.
const TRUNK_NAMES: [&str; 5] = ["main", "master", "trunk", "develop", "default"];

#[derive(Clone)]
pub struct Base {
    pub branch: String,
    /// The ref to fetch. None in a repo that has no commits.
    pub source: Option<String>,
}

/// The one spelling of a repo that the yard stores: a URL, or the absolute path of the repo's top folder.
pub async fn locate(given: &str) -> anyhow::Result<String> {
    ensure!(!given.starts_with('-') && !given.contains(char::is_control), "that is neither a path nor a URL");
    if let Some(path) = local_path(given)? {
        ensure!(path.is_dir(), "there is no folder {}", path.display());
        let format = Git::at(&path).run(["rev-parse", "--show-object-format"]).await?;
        ensure!(format == "sha1", "repos with {format} object names are not supported");
        let path = path.parent().filter(|_| path.ends_with(".git")).unwrap_or(&path).to_owned();
        let top = match Git::at(&path).run(["rev-parse", "--show-toplevel"]).await {
            Ok(top) => top,
            Err(_) => Git::at(&path).run(["rev-parse", "--absolute-git-dir"]).await?,
        };
        return Ok(top);
    }
    if given.contains("://") {
        let url = Url::parse(given)?;
        ensure!(
            ["https", "http", "ssh", "git", "file"].contains(&url.scheme()),
            "{} URLs are not supported",
            url.scheme()
        );
        // A bare user name in an HTTP URL is how forges take tokens.
        let has_login = url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty());
        ensure!(!has_login, "the URL holds a login, which would be stored; use a git credential helper instead");
    } else {
        let is_ssh = given.split_once(':').is_some_and(|(host, path)| !host.contains('/') && !path.starts_with(':'));
        ensure!(is_ssh, "{given} is neither an absolute path nor a URL");
    }
    Ok(given.trim_end_matches('/').to_owned())
}

fn local_path(given: &str) -> anyhow::Result<Option<PathBuf>> {
    Ok(match given.strip_prefix("~/") {
        Some(rest) => Some(std::env::home_dir().context("there is no home folder")?.join(rest)),
        None => given.starts_with('/').then(|| given.into()),
    })
}

/// The wanted branch, or else the repo's true default.
pub async fn find_base(repo: &str, wanted: Option<&str>) -> anyhow::Result<Base> {
    let Refs { names, default } =
        if repo.starts_with('/') { local_refs(repo).await? } else { remote_refs(repo).await? };
    let branch = wanted.map(str::to_owned).or(default);
    if names.is_empty() {
        return Ok(Base { branch: branch.unwrap_or("main".into()), source: None });
    }
    let branch = branch.context("the repo names no default branch; set the project's base branch")?;
    let candidates = [format!("refs/heads/{branch}"), format!("refs/remotes/origin/{branch}")];
    match candidates.into_iter().find(|candidate| names.contains(candidate)) {
        Some(source) => Ok(Base { branch, source: Some(source) }),
        None => bail!("the repo has no branch {branch}"),
    }
}

struct Refs {
    names: Vec<String>,
    default: Option<String>,
}

async fn remote_refs(repo: &str) -> anyhow::Result<Refs> {
    let listing = Git::at(Path::new("/")).run(["ls-remote", "--symref", repo, "HEAD", "refs/heads/*"]).await?;
    let rows = || listing.lines().filter_map(|line| line.split_once('\t'));
    let names: Vec<String> =
        rows().filter(|(_, name)| name.starts_with("refs/heads/")).map(|row| row.1.into()).collect();
    let head =
        rows().filter(|(_, name)| *name == "HEAD").find_map(|(target, _)| target.strip_prefix("ref: refs/heads/"));
    Ok(Refs { default: head.map(str::to_owned).or_else(|| usual_name(&names)), names })
}

/// In a working copy HEAD is only what the owner has checked out, so it counts for less than in a bare repo.
async fn local_refs(repo: &str) -> anyhow::Result<Refs> {
    let git = || Git::at(Path::new(repo));
    let format = "--format=%(refname) %(symref)";
    let (listing, head, is_bare) = tokio::join!(
        git().run(["for-each-ref", "--sort=-committerdate", format, "refs/heads", "refs/remotes/origin"]),
        git().run(["branch", "--show-current"]),
        git().run(["rev-parse", "--is-bare-repository"]),
    );
    let (listing, head, is_bare) = (listing?, head?, is_bare? == "true");
    let names: Vec<String> = listing.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect();
    let upstream = listing.lines().find_map(|line| line.strip_prefix("refs/remotes/origin/HEAD refs/remotes/origin/"));
    let head = Some(head)
        .filter(|head| names.contains(&format!("refs/heads/{head}")) || (names.is_empty() && !head.is_empty()));
    let head_is_default = is_bare || head.as_ref().is_some_and(|head| TRUNK_NAMES.contains(&&**head));
    let default = upstream.map(str::to_owned).or(head.clone().filter(|_| head_is_default));
    Ok(Refs { default: default.or_else(|| usual_name(&names)).or(head), names })
}

/// The first of these refs that is a branch with a usual name.
fn usual_name(names: &[String]) -> Option<String> {
    let mut branches = names.iter().filter_map(|name| name.strip_prefix("refs/heads/"));
    branches.find(|branch| TRUNK_NAMES.contains(branch)).map(str::to_owned)
}
