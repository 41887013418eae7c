//! System calls that differ between Linux and macOS.

use std::io;
use std::path::{Path, PathBuf};

pub use platform::adopt_orphans;

/// Runs `use_it` with an address for a socket in `folder`, however long that folder's path is.
pub fn with_socket_path<T>(folder: &Path, name: &str, use_it: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let handle = std::fs::File::open(folder)?;
    use_it(platform::short_path(folder, &handle).join(name))
}

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::AsRawFd;

    use super::*;

    /// Makes this process the parent of any descendant whose own parent exits.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
    }

    /// A socket's address holds only 108 bytes.
    pub fn short_path(_: &Path, handle: &std::fs::File) -> PathBuf {
        format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::*;

    /// There are no subreapers here, so orphans are found by their environment alone.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    pub fn short_path(folder: &Path, _: &std::fs::File) -> PathBuf {
        folder.to_owned()
    }
}
