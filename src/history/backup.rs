//! A backup is a tar file of the log and the keys. Everything else is derived, or is git's.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use yardarm_events::log::{Head, Reader, verify};

use crate::data_dir::DataDir;

const FILES: [&str; 3] = ["secrets.key", "owner.token", "log.db"];

/// The yard may be running.
pub async fn save(data: &DataDir, reader: &Reader, to: &Path) -> anyhow::Result<Head> {
    let staging = tempfile::tempdir_in(data.path())?;
    let log = staging.path().join("log.db");
    reader.copy_to(&log).await?;
    let head = verified(&log).await?;

    let folder = std::path::absolute(to)?.with_file_name("");
    let file = tempfile::NamedTempFile::new_in(&folder)
        .with_context(|| format!("{} cannot be written to", folder.display()))?;
    let mut archive = tar::Builder::new(file);
    for (name, path) in FILES.into_iter().zip([data.secrets_key(), data.owner_token(), log]) {
        // A yard that was imported and never started has no keys yet.
        if path.exists() {
            archive.append_path_with_name(path, name)?;
        }
    }
    let file = archive.into_inner()?;
    file.as_file().sync_all()?;
    file.persist_noclobber(to)
        .map_err(|refused| refused.error)
        .with_context(|| format!("{} was not written", to.display()))?;
    Ok(head)
}

/// The data folder must be locked, and have no log.
pub async fn restore(data: &DataDir, from: &Path) -> anyhow::Result<Head> {
    let staging = tempfile::tempdir_in(data.path())?;
    let unpack = || -> anyhow::Result<()> {
        for entry in tar::Archive::new(File::open(from)?).entries()? {
            let mut entry = entry?;
            let name = FILES
                .into_iter()
                .find(|name| *entry.path_bytes() == *name.as_bytes())
                .context("it holds other files")?;
            let mut file = tempfile::NamedTempFile::new_in(&staging)?;
            ensure!(std::io::copy(&mut entry, &mut file)? == entry.size(), "it is cut short");
            file.persist(staging.path().join(name))?.sync_all()?;
        }
        ensure!(staging.path().join("log.db").exists(), "it holds no log");
        Ok(())
    };
    unpack().with_context(|| format!("{} cannot be read as a Yardarm backup", from.display()))?;
    let head = verified(&staging.path().join("log.db")).await?;
    // The log goes last: until it is there, the folder still counts as empty.
    for name in FILES.into_iter().filter(|name| staging.path().join(name).exists()) {
        std::fs::rename(staging.path().join(name), data.path().join(name))?;
    }
    File::open(data.path())?.sync_all()?;
    Ok(head)
}

async fn verified(log: &Path) -> anyhow::Result<Head> {
    let reader = Reader::open(log).await?;
    let head = verify::whole_log(&reader, drop).await;
    reader.close().await;
    Ok(head??)
}
