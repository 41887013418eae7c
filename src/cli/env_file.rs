//! The `.env` file: reading it, and keeping the password in it.

use std::io::{ErrorKind, IsTerminal};
use std::path::Path;

use anyhow::{Context as _, bail};
use clap::{Args, Subcommand};
use serde_json::json;
use yardarm_actors::Cause;

use super::Context;
use crate::Environment;
use crate::access::password;
use crate::data_dir::{create_private_folder, write_private};

#[derive(Args)]
pub struct PasswordArguments {
    #[command(subcommand)]
    action: Option<PasswordAction>,
    /// Replace a password without asking
    #[arg(long)]
    force: bool,
}

#[derive(Subcommand)]
enum PasswordAction {
    /// Say whether the configured password passes the rule; it is never printed
    Check,
}

/// The process's variables over the file's. An empty one counts as unset.
pub fn environment(file: &Path) -> anyhow::Result<Environment> {
    let mut environment = parse(&read(file)?).with_context(|| format!("{} cannot be used", file.display()))?;
    let own =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    environment.extend(own.filter(|(_, value)| !value.is_empty()));
    environment.retain(|_, value| !value.is_empty());
    Ok(environment)
}

fn read(file: &Path) -> anyhow::Result<String> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => Ok(read
            .with_context(|| format!("{} cannot be read as UTF-8", file.display()))?
            .replace('\u{feff}', "")
            .replace("\r\n", "\n")
            .replace('\r', "\n")),
    }
}

/// Line by line, so that an error can give the line's number. Its text may be a secret.
fn parse(text: &str) -> anyhow::Result<Environment> {
    let mut environment = Environment::new();
    for (number, line) in (1..).zip(text.lines()) {
        let Some(variable) = dotenvy::from_read_iter(line.trim().as_bytes()).next() else { continue };
        let Ok((name, value)) = variable else {
            bail!("line {number} is not NAME=value; put a value that has spaces or quotes in 'single quotes'");
        };
        // `$word` would be replaced by a variable, or by nothing, and a password would silently change.
        let written = line.split_once('=').map_or("", |(_, written)| written.trim());
        let written = written.split(" #").next().unwrap_or_default();
        if !written.starts_with('\'') && written.replace("\\$", "").replace("${", "").contains('$') {
            bail!("line {number} has a $; put the value in 'single quotes', or write ${{NAME}} for a variable");
        }
        environment.insert(name, value);
    }
    Ok(environment)
}

pub fn password(context: &Context, arguments: PasswordArguments) -> anyhow::Result<()> {
    let (file, new_one) = (&context.env_file, "Make a strong one with `yardarm password`.");
    if arguments.action.is_some() {
        let configured = password::configured(&context.environment);
        let configured = configured.map_err(|rule| Cause::InvalidInput.because(format!("{rule}."), new_one))?;
        configured.ok_or_else(|| Cause::NotFound.because(format!("{} holds no password.", file.display()), new_one))?;
        context.output.print(&json!({ "passes": true }), |_| "The password passes.".into());
        return Ok(());
    }

    let old = read(file)?;
    let has_one = parse(&old)?.get(password::VARIABLE).is_some_and(|password| !password.is_empty());
    if has_one && !arguments.force && !confirm(&format!("{} has a password. Replace it?", file.display()))? {
        return Err(Cause::AlreadyExists
            .because("The password was left as it is.", "To replace it, add --force.")
            .into());
    }
    let password = password::generate(&context.environment);
    let kept = old.lines().filter(|line| !parse(line).is_ok_and(|line| line.contains_key(password::VARIABLE)));
    let kept: String = kept.flat_map(|line| [line, "\n"]).collect();
    create_private_folder(&std::path::absolute(file)?.with_file_name(""))?;
    write_private(file, format!("{kept}{}={password}\n", password::VARIABLE))?;
    context.output.print(&json!({ "password": password, "file": file }), |_| {
        format!("{password}\n\nSaved in {}. Restart the yard, and it opens to your other devices.", file.display())
    });
    Ok(())
}

fn confirm(question: &str) -> std::io::Result<bool> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("{question} [y/N] ");
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(answer.trim().to_lowercase().starts_with('y'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_as_people_save_them_read_alike() {
        let clean = parse("A=one\nB='two $ #2 é'\n").unwrap();
        for text in [
            "A=one\r\nB='two $ #2 é'\r\n",
            "  A = one  \n\n# note\nexport B='two $ #2 é' # costs $1",
            "A=\"one\"\nB=\"two \\$ #2 é\"",
        ] {
            assert_eq!(parse(text).unwrap(), clean, "{text}");
        }
    }

    #[test]
    fn an_unclear_line_is_named_and_not_shown() {
        for line in ["B=hunter2 and more", "B=hunter2$tail", "B='hunter2", "hunter2 !"] {
            let error = parse(&format!("A=1\n{line}\n")).unwrap_err().to_string();
            assert!(error.starts_with("line 2 ") && !error.contains("hunter2"), "{error}");
        }
    }
}
