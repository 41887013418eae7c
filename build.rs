//! Builds the web app, so that the binary can carry it.
//!
//! `YARDARM_WEB_DIST` names a build that already exists, and then Node is not needed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const SOURCES: [&str; 7] =
    ["package.json", "package-lock.json", "index.html", "tsconfig.json", "vite.config.ts", "public", "src"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-env-changed=YARDARM_WEB_DIST");
    let files = match env::var_os("YARDARM_WEB_DIST") {
        Some(built) => {
            println!("cargo::rerun-if-changed={}", built.display());
            fs::canonicalize(built)?
        }
        None => build(&PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("web"))?,
    };
    println!("cargo::rustc-env=YARDARM_WEB_FILES={}", files.display());
    Ok(())
}

/// Works on a copy, because a build must leave its source folder as it is.
fn build(copy: &Path) -> io::Result<PathBuf> {
    let (lock, installed_lock) = (fs::read("web/package-lock.json")?, copy.join("installed-lock.json"));
    let _ = fs::remove_dir_all(copy.join("src"));
    for source in SOURCES {
        println!("cargo::rerun-if-changed=web/{source}");
        copy_all(&Path::new("web").join(source), &copy.join(source))?;
    }
    if fs::read(&installed_lock).ok().as_ref() != Some(&lock) {
        npm(copy, &["ci", "--include=dev", "--ignore-scripts"]);
        fs::write(installed_lock, lock)?;
    }
    npm(copy, &["run", "build"]);
    Ok(copy.join("dist"))
}

fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|it| copy_all(&it.path(), &to.join(it.file_name()))));
    }
    fs::create_dir_all(to.with_file_name(""))?;
    fs::copy(from, to).map(drop)
}

fn npm(folder: &Path, arguments: &[&str]) {
    let status = Command::new("npm").args(arguments).current_dir(folder).stdout(io::stderr()).status();
    let status = status.expect("building the web app needs Node.js 20.19 or later, with npm on PATH");
    assert!(status.success(), "npm {} failed", arguments.join(" "));
}
