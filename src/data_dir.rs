//! The data folder and what lies where in it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use yardarm_events::ChatId;
use yardarm_events::limits::DATA_FOLDER_LOCK_WAIT;

#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

/// The contents of `server.json`.
#[derive(Serialize, Deserialize)]
pub struct ServerFile {
    pub url: String,
    pub pid: u32,
}

impl DataDir {
    pub fn at(path: &Path) -> anyhow::Result<Self> {
        // A `.env` file has no shell to expand the tilde.
        let under_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
        let path = std::path::absolute(under_home().as_deref().unwrap_or(path))?;
        anyhow::ensure!(path.to_str().is_some(), "The data folder's path, {}, is not valid UTF-8", path.display());
        Ok(Self(path))
    }

    pub fn of_user() -> anyhow::Result<Self> {
        let home = || std::env::home_dir().map(|home| home.join(".local/share"));
        let base = std::env::var_os("XDG_DATA_HOME").filter(|path| !path.is_empty()).map(PathBuf::from).or_else(home);
        Self::at(&base.context("There is no home folder; set YARDARM_DATA_DIR")?.join("yardarm"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log.db")
    }

    pub fn views(&self) -> PathBuf {
        self.0.join("views.db")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots.db")
    }

    pub fn owner_token(&self) -> PathBuf {
        self.0.join("owner.token")
    }

    pub fn secrets_key(&self) -> PathBuf {
        self.0.join("secrets.key")
    }

    pub fn env_file(&self) -> PathBuf {
        self.0.join(".env")
    }

    pub fn server_file(&self) -> PathBuf {
        self.0.join("server.json")
    }

    pub fn mirrors(&self) -> PathBuf {
        self.0.join("mirrors")
    }

    /// Has an empty file for each chat that may have a runner.
    pub fn runners(&self) -> PathBuf {
        self.0.join("runners")
    }

    /// Views that were built apart, and take the place of the others at the next start-up.
    pub fn rebuilt_views(&self) -> PathBuf {
        self.0.join("views-rebuilt.db")
    }

    /// Holds a chat's runner, journal and agent session.
    pub fn chat(&self, chat: ChatId) -> PathBuf {
        self.0.join(format!("chats/{chat}"))
    }

    /// Where a chat's agent works: a task's checkout.
    pub fn workdir(&self, chat: ChatId) -> PathBuf {
        self.0.join(format!("chats/{chat}/work"))
    }

    /// A killed server leaves its file behind, and its port may be anyone's by now. So the lock decides.
    pub fn running_server(&self) -> Option<ServerFile> {
        File::open(self.0.join("server.lock")).ok()?.try_lock_shared().err()?;
        serde_json::from_slice(&fs::read(self.server_file()).ok()?).ok()
    }

    /// The folder is this process's for as long as the file stays open. The system frees it on any exit.
    pub async fn lock(&self) -> anyhow::Result<File> {
        let lock = self.wait_for_lock().await?;
        let _ = fs::remove_file(self.server_file());
        Ok(lock)
    }

    async fn wait_for_lock(&self) -> anyhow::Result<File> {
        create_private_folder(&self.0).with_context(|| format!("could not create {}", self.0.display()))?;
        let file = File::create(self.0.join("server.lock"))?;
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => tracing::info!("waiting for the server that has this data folder to stop"),
        }
        let (sender, locked) = tokio::sync::oneshot::channel();
        // A plain thread, because the runtime would wait at exit for a blocking task.
        std::thread::spawn(move || sender.send(file.lock().map(|()| file)));
        if let Ok(locked) = tokio::time::timeout(DATA_FOLDER_LOCK_WAIT, locked).await {
            return Ok(locked??);
        }
        let other = self.running_server().map(|it| format!(" (pid {}, at {})", it.pid, it.url)).unwrap_or_default();
        bail!("Another server{other} is using {}; stop it, or set YARDARM_DATA_DIR", self.0.display())
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Replaces a file in one step, readable by this user alone, and durably.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(contents.as_ref())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// 256 random bits in hex.
pub fn random_token() -> String {
    blake3::Hash::from_bytes(rand::random()).to_string()
}

/// The token in this file, which is made on first use.
pub fn token_in(path: &Path) -> anyhow::Result<String> {
    if !path.exists() {
        write_private(path, random_token())?;
    }
    let token = fs::read_to_string(path)?.trim().to_owned();
    anyhow::ensure!(!token.is_empty(), "{} is empty; restore it, or delete it to have a new one made", path.display());
    Ok(token)
}
