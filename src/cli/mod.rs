//! The `yardarm` command. Most commands are thin clients of the server.

mod automation;
mod chat;
mod client;
mod demo;
mod doctor;
mod env_file;
mod log;
mod output;
mod project;
mod serve;
mod task;
mod yard;

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;
use clap::{Parser, Subcommand};

use self::client::Client;
use self::output::Output;
use crate::Environment;
use crate::agents::scripted;
use crate::data_dir::DataDir;

/// One chat that runs a yard of coding agents.
#[derive(Parser)]
#[command(name = "yardarm", version, after_help = "Start with `yardarm demo`, which needs no keys.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Where the yard keeps its data [default: ~/.local/share/yardarm]
    #[arg(long, global = true, env = "YARDARM_DATA_DIR", value_name = "FOLDER", help_heading = "Global options")]
    data_dir: Option<PathBuf>,
    /// Keys and settings to read [default: .env in the data folder]
    #[arg(long, global = true, env = "YARDARM_ENV_FILE", value_name = "FILE", help_heading = "Global options")]
    env_file: Option<PathBuf>,
    /// Keep the log in JetStream on these servers [default: NATS_URL]
    #[arg(long, global = true, value_name = "URL", help_heading = "Global options")]
    nats: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Try a yard whose agents are scripted; it needs no keys
    Demo(serve::Listen),
    /// Run the yard
    Serve {
        #[command(flatten)]
        listen: serve::Listen,
        /// Follow the JetStream log, and take over when its leader goes quiet
        #[arg(long)]
        standby: bool,
    },
    /// Make a link that signs a browser in, and open it
    Open,
    /// Say what is missing and how to fix it
    Doctor,
    /// Make or check the password that opens the yard to other devices
    Password(env_file::PasswordArguments),
    /// Send a message to the Coordinator, or to a project's Captain
    Say(chat::Say),
    /// Print the Coordinator's chat, or a Captain's
    Transcript(chat::Transcript),
    /// Add, list, edit and delete projects
    #[command(subcommand)]
    Project(project::Command),
    /// Start, follow and guide tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Show what the yard is doing
    Status,
    /// Start no more turns; running ones finish
    Pause,
    /// Release the brake
    Resume,
    /// Stop every running turn and pause, or stop one manager's turn
    Stop(yard::Stop),
    /// Read and change settings
    #[command(subcommand)]
    Config(yard::Config),
    /// Make, list and revoke API tokens
    #[command(subcommand)]
    Token(automation::Token),
    /// Print public events as they happen
    Watch(automation::Watch),
    /// Export, verify, replay, erase and move the log
    #[command(subcommand)]
    Log(log::Command),
    /// Save the log and the keys to a new file; the yard may be running
    Backup { file: PathBuf },
    /// Make a yard from a backup, in a data folder that has none
    Restore { file: PathBuf },
    #[command(name = scripted::SUBCOMMAND, hide = true)]
    ScriptedAgent {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
}

/// What every command starts from.
struct Context {
    output: Output,
    data: DataDir,
    /// Whether the caller chose the data folder.
    data_was_named: bool,
    env_file: PathBuf,
    /// The process's variables, over those in the file.
    environment: Environment,
}

impl Context {
    fn new(cli: &Cli) -> anyhow::Result<Self> {
        // A file that is named may name the data folder; otherwise the data folder holds the file.
        let named_file = cli.env_file.as_deref().map(env_file::environment).transpose()?;
        let named_data =
            cli.data_dir.clone().or_else(|| named_file.as_ref()?.get("YARDARM_DATA_DIR").map(PathBuf::from));
        let data = named_data.as_deref().map_or_else(DataDir::of_user, DataDir::at)?;
        let env_file = cli.env_file.clone().unwrap_or_else(|| data.env_file());
        let mut environment = named_file.map_or_else(|| env_file::environment(&env_file), Ok)?;
        environment.extend(cli.nats.clone().map(|urls| (crate::nats::LOG_URL.into(), urls)));
        Ok(Self { output: Output::new(cli.json), data, data_was_named: named_data.is_some(), env_file, environment })
    }

    fn client(&self) -> anyhow::Result<Client> {
        Client::new(&self.data, &self.environment)
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let output = Output::new(cli.json);
    let mut runtime = match cli.command {
        Command::Serve { .. } | Command::Demo(_) | Command::Log(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().expect("the system has threads to spare");
    let outcome = runtime.block_on(run(cli));
    runtime.shutdown_background();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<Reported>() => ExitCode::FAILURE,
        Err(error) => {
            output.error(crate::operations::Failure::from(error).0);
            ExitCode::FAILURE
        }
    }
}

async fn run(cli: Cli) -> anyhow::Result<()> {
    if let Command::ScriptedAgent { arguments } = &cli.command {
        return scripted::main(arguments).await;
    }
    let context = Context::new(&cli)?;
    match cli.command {
        Command::Demo(listen) => demo::run(context, listen, cli.nats.is_some()).await,
        Command::Serve { listen, standby } => serve::run(context, listen, standby).await,
        Command::Token(command) => automation::token(&context, command).await,
        Command::Watch(watch) => automation::watch(&context, watch).await,
        Command::Log(command) => log::run(&context, command).await,
        Command::Backup { file } => log::backup(&context, &file).await,
        Command::Restore { file } => log::restore(&context, &file).await,
        Command::Open => yard::open(&context).await,
        Command::Doctor => doctor::run(&context).await,
        Command::Password(arguments) => env_file::password(&context, arguments),
        Command::Say(say) => chat::say(&context, say).await,
        Command::Transcript(transcript) => chat::transcript(&context, transcript).await,
        Command::Project(command) => project::run(&context, command).await,
        Command::Task(command) => task::run(&context, command).await,
        Command::Status => yard::show(&context, "get_yard").await,
        Command::Pause => yard::show(&context, "pause_yard").await,
        Command::Resume => yard::show(&context, "resume_yard").await,
        Command::Stop(stop) => yard::stop(&context, stop).await,
        Command::Config(config) => yard::config(&context, config).await,
        Command::ScriptedAgent { .. } => unreachable!("handled above"),
    }
}

/// A failure that the command's own output has already explained.
#[derive(Debug)]
struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("see above")
    }
}

impl std::error::Error for Reported {}

/// A text argument, or stdin if it is `-`.
fn text(argument: String) -> anyhow::Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut text = String::new();
    let limit = yardarm_events::limits::REQUEST_BYTES as u64;
    std::io::stdin().take(limit).read_to_string(&mut text).context("stdin could not be read as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
