//! The server process: one yard, kept running behind one listener.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use yardarm_events::limits::RESTART_BACKOFF;
use yardarm_events::log::LogError;

use crate::access::{Trust, password};
use crate::data_dir::{ServerFile, write_private};
use crate::http::{self, Site};
use crate::yard::{Home, RESTART_ASKED_FOR, Yard};

pub struct Server {
    /// Each with a label. The first is the one for this computer.
    pub urls: Vec<(&'static str, String)>,
    yard: watch::Receiver<Arc<Yard>>,
    serving: AbortOnDropHandle<()>,
    keeper: AbortOnDropHandle<anyhow::Error>,
}

impl Server {
    /// Ready when it returns. With no `host` it listens on the network only if there is a password.
    pub async fn start(home: Home, host: Option<IpAddr>, port: u16) -> anyhow::Result<Self> {
        let new_password = "Make a strong one with `yardarm password`";
        let password = password::configured(&home.environment).map_err(|rule| anyhow!("{rule}. {new_password}"))?;
        let password = password.map(str::to_owned);
        let host = host.unwrap_or(if password.is_some() { [0, 0, 0, 0] } else { [127, 0, 0, 1] }.into());
        ensure!(
            host.is_loopback() || password.is_some(),
            "Other devices can reach {host}, so it needs a password. {new_password}"
        );
        let address = SocketAddr::new(host, port);
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("Could not listen on {address}; try another --port"))?;
        let trust = Trust::new(listener.local_addr()?, &home.environment)?;
        let urls = trust.urls.clone();

        let home = Arc::new(home);
        let (current, yard) = watch::channel(Yard::start(home.clone()).await?);
        let site = Arc::new(Site { yard: yard.clone(), trust, password, throttle: Default::default() });
        let service = http::router(site).into_make_service_with_connect_info::<SocketAddr>();
        // Small replies and stream events should not wait to fill a packet.
        let serving = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), service);
        let serving = AbortOnDropHandle::new(tokio::spawn(async { drop(serving.await) }));
        let keeper = AbortOnDropHandle::new(tokio::spawn(keep_running(current)));

        let file = ServerFile { url: urls[0].1.clone(), pid: std::process::id() };
        write_private(&home.data.server_file(), serde_json::to_vec(&file)?)?;
        Ok(Self { urls, yard, serving, keeper })
    }

    pub fn yard(&self) -> Arc<Yard> {
        self.yard.borrow().clone()
    }

    /// Returns only if the yard cannot go on, as when another server has taken it over.
    pub async fn given_up(&mut self) -> anyhow::Error {
        (&mut self.keeper).await.unwrap_or_else(Into::into)
    }

    /// Agents run on, and the next server picks their turns back up.
    pub async fn stop(self) {
        let yard = self.yard();
        let _ = std::fs::remove_file(yard.home.data.server_file());
        drop((self.serving, self.keeper));
        yard.stop().await;
    }
}

/// After a failed commit, throws the yard away and runs start-up again, for as long as that takes.
async fn keep_running(current: watch::Sender<Arc<Yard>>) -> anyhow::Error {
    loop {
        let (failed, mut last_problem) = (current.borrow().clone(), String::new());
        let reason = failed.log.stopped().await;
        failed.stop().await;
        if *reason.0 != *RESTART_ASKED_FOR {
            tracing::error!("{reason}; starting again from the log");
            tokio::time::sleep(RESTART_BACKOFF).await;
        }
        let yard = loop {
            match Yard::start(failed.home.clone()).await {
                Ok(yard) => break yard,
                Err(error) if error.downcast_ref::<LogError>().is_some_and(|error| !error.may_pass()) => return error,
                Err(error) if format!("{error:#}") == last_problem => {}
                Err(error) => {
                    last_problem = format!("{error:#}");
                    tracing::error!("{last_problem}");
                }
            }
            tokio::time::sleep(RESTART_BACKOFF).await;
        };
        current.send_replace(yard);
        failed.home.starts.send_modify(|starts| *starts += 1);
        tracing::info!("the yard is running again");
    }
}
