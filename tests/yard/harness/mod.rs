//! A yard in a scratch folder, with an empty environment and no way to find this machine's own agents.

pub mod model;
mod nats_server;
mod repo;
mod stream;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal};
pub use serde_json::{Value, json};

pub use self::nats_server::NatsServer;
pub use self::repo::Repo;
pub use self::stream::Stream;

/// Only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Yard {
    pub root: tempfile::TempDir,
    pub environment: BTreeMap<String, String>,
    /// The program and its leading arguments.
    pub program: Vec<String>,
    pub url: String,
    /// What the server printed on starting.
    pub started: Value,
    server: Option<Server>,
}

struct Server {
    process: Child,
    /// Its stdout and stderr.
    lines: Receiver<String>,
}

impl Yard {
    /// Not yet started. Its managers wait, as Claude Code is missing.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("yardarm-test-").tempdir().unwrap();
        let at = |name: &str| root.path().join(name).to_str().unwrap().to_owned();
        for folder in ["home", "tmp"] {
            std::fs::create_dir(at(folder)).unwrap();
        }
        let environment = [
            ("PATH", "/usr/local/bin:/usr/bin:/bin".into()),
            ("HOME", at("home")),
            ("TMPDIR", at("tmp")),
            ("YARDARM_DATA_DIR", at("data")),
            ("YARDARM_LOCAL_SLOTS", "4".into()),
            ("CLAUDE_BIN", at("claude")),
        ];
        let environment = environment.map(|(name, value)| (name.to_owned(), value)).into();
        let program = vec![env!("CARGO_BIN_EXE_yardarm").into()];
        Self { root, environment, program, url: String::new(), started: Value::Null, server: None }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.environment.insert(name.into(), value.to_string());
        self
    }

    /// With the pinned Claude Code, a made-up key and a scripted model.
    pub fn with_claude(self, model: &model::Model) -> Self {
        self.with("CLAUDE_BIN", pinned_claude().display())
            .with("ANTHROPIC_BASE_URL", &model.url)
            .with("ANTHROPIC_API_KEY", "made-up-key-for-tests")
            .with("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", 1)
    }

    /// Puts a shell script where Claude Code is looked for, to act out what the real one cannot be made to.
    pub fn install_stand_in(&self, script: &str) {
        // Written by another process: a file that this one has had open can be "busy" in its other children.
        let mut install = Command::new("sh");
        install
            .args(["-c", "cat > \"$0.new\" && chmod +x \"$0.new\" && mv \"$0.new\" \"$0\""])
            .arg(self.path("claude"));
        let mut install = install.stdin(Stdio::piped()).spawn().unwrap();
        install.stdin.take().unwrap().write_all(format!("#!/bin/sh\n{script}").as_bytes()).unwrap();
        assert!(install.wait().unwrap().success());
    }

    /// Started, with a project `app` that has no repo.
    pub fn running(mut self) -> Self {
        self.start();
        self.ok(&["project", "add", "app"]);
        self
    }

    /// Its store is in this yard's scratch folder, so a second call takes up where the first left off.
    pub fn nats(&self, config: &str) -> NatsServer {
        NatsServer::start(&self.path("nats"), config)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn data(&self, name: &str) -> PathBuf {
        Path::new(&self.environment["YARDARM_DATA_DIR"]).join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).args(arguments).env_clear().envs(&self.environment);
        command.current_dir(self.root.path()).stdin(Stdio::null());
        command
    }

    pub fn start(&mut self) {
        self.spawn(&["serve"]);
        self.await_ready();
    }

    pub fn spawn(&mut self, arguments: &[&str]) {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut command = self.command(arguments);
        command
            .args(["--json", "--port", "0", "--host", "127.0.0.1"])
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).for_each(|line| drop(sender.send(line)))
        });
        self.server = Some(Server { process: command.spawn().unwrap(), lines });
    }

    pub fn await_ready(&mut self) {
        let line = self.await_output(|line| line.starts_with('{'));
        self.note_ready(&line);
    }

    pub fn note_ready(&mut self, line: &str) {
        self.started = serde_json::from_str(line).unwrap();
        self.url = self.started["url"].as_str().unwrap_or_else(|| panic!("{line}")).into();
    }

    /// The server's next line that is wanted.
    pub fn await_output(&self, wanted: impl Fn(&str) -> bool) -> String {
        loop {
            match self.next_output(PATIENCE).expect("the server never said it") {
                line if wanted(&line) => return line,
                line => eprintln!("server: {line}"),
            }
        }
    }

    pub fn next_output(&self, patience: Duration) -> Option<String> {
        self.server.as_ref().unwrap().lines.recv_timeout(patience).ok()
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().unwrap().process.id()
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.process.kill().unwrap();
            server.process.wait().unwrap();
            server.lines.try_iter().for_each(|line| eprintln!("server: {line}"));
        }
    }

    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start();
    }

    /// Waits for the server to exit by itself, and returns its error.
    pub fn await_failure(&mut self) -> String {
        let error = self.await_output(|line| line.starts_with("{\"error\""));
        assert_eq!(self.server.take().unwrap().process.wait().unwrap().code(), Some(1));
        error
    }

    /// SIGTERM. Returns its last words.
    pub fn shut_down(&mut self) -> Value {
        signal(self.pid(), Signal::TERM);
        let last_words = self.await_output(|line| line.contains("\"stopped\""));
        assert!(self.server.take().unwrap().process.wait().unwrap().success());
        serde_json::from_str(&last_words).unwrap()
    }

    pub fn run(&self, arguments: &[&str], stdin: &[u8]) -> Output {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin);
        child.wait_with_output().unwrap()
    }

    fn json(&self, arguments: &[&str], stdin: &[u8], code: i32) -> Value {
        let output = self.run(&[&["--json"], arguments].concat(), stdin);
        let said = String::from_utf8_lossy(&[&*output.stdout, &*output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(code), "{arguments:?}: {said}");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{arguments:?}: {said}"))
    }

    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Value {
        self.json(arguments, b"", 0)
    }

    pub fn ok_with_stdin(&self, arguments: &[&str], stdin: &str) -> Value {
        self.json(arguments, stdin.as_bytes(), 0)
    }

    /// The error of a command that must be refused.
    pub fn refused(&self, arguments: &[&str]) -> Value {
        self.json(arguments, b"", 1)["error"].take()
    }

    pub fn new_task(&self, agent: &str, prompt: &str) -> String {
        text(&self.ok_with_stdin(&["task", "new", "app", "-", "--agent", agent], prompt)["id"]).into()
    }

    pub fn shell(&self, script: &str) -> String {
        self.new_task("shell", script)
    }

    pub fn task(&self, id: &str) -> Value {
        self.get(&format!("/api/tasks/{id}"))
    }

    pub fn wait(&self, id: &str) -> Value {
        self.ok(&["task", "wait", id, "--timeout", &PATIENCE.as_secs().to_string()])
    }

    pub fn lines(&self, chat: &str) -> Vec<Value> {
        list(self.get(&format!("/api/chats/{chat}/lines?limit=1000")))
    }

    pub fn texts(&self, chat: &str, kind: &str) -> Vec<String> {
        self.lines(chat).iter().filter(|line| line["kind"] == kind).map(|line| text(&line["text"]).into()).collect()
    }

    /// All that a shell task has printed.
    pub fn output(&self, task: &str) -> String {
        let lines = list(self.ok(&["task", "log", task]));
        lines.iter().filter(|line| line["kind"] == "output").map(|line| text(&line["text"])).collect()
    }

    /// Looks again after each event of the yard's stream.
    #[track_caller]
    pub fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        let mut stream = Stream::open(self, None);
        loop {
            match look() {
                Some(found) => return found,
                None => stream.skip_to_latest(),
            }
        }
    }

    #[track_caller]
    pub fn until_task(&self, id: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        self.until(|| Some(self.task(id)).filter(&is_ready))
    }

    #[track_caller]
    pub fn until_printed(&self, task: &str, wanted: &str) -> String {
        self.until(|| Some(self.output(task)).filter(|output| output.contains(wanted)))
    }

    pub fn token(&self) -> String {
        std::fs::read_to_string(self.data("owner.token")).unwrap()
    }

    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        let client = Client::builder().tls_certs_only([]).no_proxy().redirect(reqwest::redirect::Policy::none());
        client.timeout(PATIENCE).build().unwrap().request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(self.token())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request(Method::GET, path).send().unwrap().error_for_status().unwrap().json().unwrap()
    }

    pub fn position(&self) -> u64 {
        self.get("/api/yard")["position"].as_u64().unwrap()
    }

    /// A named pipe, at which a script waits with `cat` until the test opens it.
    pub fn gate(&self, name: &str) -> Gate {
        assert!(Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
        Gate(self.path(name))
    }

    pub fn runner_of(&self, chat: &str) -> u32 {
        let folder = self.data("chats").join(chat).into_os_string();
        let is_it = |process: &sysinfo::Process| process.cmd().get(1..) == Some(&["run".into(), folder.clone()]);
        processes(is_it).pop().expect("it has a runner")
    }
}

impl Drop for Yard {
    /// Ends what this yard started: its server, and processes that name its own scratch folder.
    fn drop(&mut self) {
        self.kill();
        let root = self.root.path().to_str().unwrap();
        let names_root = |word: &std::ffi::OsString| word.to_string_lossy().contains(root);
        processes(|it| it.cmd().iter().chain(it.environ()).any(names_root))
            .into_iter()
            .for_each(|pid| signal(pid, Signal::KILL));
    }
}

pub struct Gate(PathBuf);

impl Gate {
    /// Waits until a script is at the gate.
    pub fn open(&self) {
        std::fs::write(&self.0, "").unwrap();
    }
}

impl std::fmt::Display for Gate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "cat {}", self.0.display())
    }
}

pub fn pinned_claude() -> PathBuf {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/node_modules/@anthropic-ai");
    let packages = std::fs::read_dir(packages).expect("run `./yard test`, which installs the pinned CLIs");
    packages.map(|package| package.unwrap().path().join("claude")).find(|binary| binary.is_file()).unwrap()
}

fn processes(wanted: impl Fn(&sysinfo::Process) -> bool) -> Vec<u32> {
    use sysinfo::UpdateKind::Always;
    let mut system = sysinfo::System::new().unwrap();
    let details = sysinfo::ProcessRefreshKind::nothing().without_tasks().with_cmd(Always).with_environ(Always);
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::All, true, details);
    let living = system.processes().values().filter(|it| it.status() != sysinfo::ProcessStatus::Zombie);
    living.filter(|it| wanted(it)).map(|it| it.pid().as_u32()).collect()
}

pub fn is_alive(pid: u32) -> bool {
    !processes(|process| process.pid().as_u32() == pid).is_empty()
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn list(value: Value) -> Vec<Value> {
    serde_json::from_value(value).unwrap()
}
