//! A real `nats-server` with JetStream, on loopback.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

pub struct NatsServer {
    pub port: u16,
    process: Child,
}

impl NatsServer {
    /// `config` is added to the server's file. It listens on a free port unless that names one.
    pub fn start(folder: &Path, config: &str) -> Self {
        std::fs::create_dir_all(folder).unwrap();
        let file = folder.join("nats.conf");
        std::fs::write(&file, format!("host: 127.0.0.1\nport: -1\njetstream {{ store_dir: {folder:?} }}\n{config}"))
            .unwrap();
        let mut command = Command::new("nats-server");
        command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/usr/sbin:/opt/homebrew/bin").arg("-c").arg(file);
        let mut process =
            command.stderr(Stdio::piped()).spawn().expect("run `./yard test`, which installs nats-server");
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let opening = Vec::from_iter(lines.by_ref().take_while(|line| !line.contains("Server is ready")));
        let port = opening.iter().find_map(|line| line.split_once("client connections on 127.0.0.1:")?.1.parse().ok());
        std::thread::spawn(move || lines.for_each(drop));
        Self { port: port.unwrap_or_else(|| panic!("{opening:#?}")), process }
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
