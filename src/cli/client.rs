//! Calls operations over REST, at the routes that the operation table gives.

use std::time::{Duration, Instant};

use anyhow::Context;
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use url::Url;
use yardarm_actors::{Cause, Rejection};

use crate::Environment;
use crate::data_dir::{DataDir, random_token};
use crate::operations::OPERATIONS;

/// How long a call that was cut off keeps trying, so that it outlasts a restart.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(100);

pub struct Client {
    http: reqwest::Client,
    data: DataDir,
    named_url: Option<String>,
    token: String,
}

impl Client {
    pub fn new(data: &DataDir, environment: &Environment) -> anyhow::Result<Self> {
        let named_url = environment.get("YARDARM_URL").cloned();
        let mut http = reqwest::Client::builder();
        if !named_url.as_ref().is_some_and(|url| url.starts_with("https:")) {
            // Loading the system's certificates would take longer than the call, and a proxy would see the token.
            http = http.tls_certs_only([]).no_proxy();
        }
        let mut client = Self { http: http.build()?, data: data.clone(), named_url, token: String::new() };
        client.url()?;
        client.token = match environment.get("YARDARM_TOKEN") {
            Some(token) => token.clone(),
            None => {
                std::fs::read_to_string(data.owner_token()).context("owner.token cannot be read; set YARDARM_TOKEN")?
            }
        };
        Ok(client)
    }

    /// Looked up each time, because a restarted server may have another port.
    pub fn url(&self) -> anyhow::Result<Url> {
        let url = self.named_url.clone().or_else(|| Some(self.data.running_server()?.url)).ok_or_else(|| {
            let reason = format!("No yard is running on {}.", self.data.path().display());
            Cause::Unavailable
                .because(reason, "Start one with `yardarm serve`, or set YARDARM_DATA_DIR or YARDARM_URL.")
        })?;
        Url::parse(&url).with_context(|| format!("{url} is not a URL"))
    }

    /// Nulls at the top of `input` are left out.
    pub async fn call(&self, name: &str, input: Value) -> anyhow::Result<Value> {
        let operation = OPERATIONS.iter().find(|operation| operation.name == name).expect("the CLI names operations");
        let (method, route) = operation.route.clone().expect("the owner's operations have routes");
        let Value::Object(mut fields) = input else { unreachable!("inputs are objects") };
        fields.retain(|_, value| !value.is_null());
        let mut fill = |segment: &str| match segment.strip_prefix('{') {
            Some(name) => fields.remove(name.trim_end_matches('}')).and_then(|it| it.as_str().map(str::to_owned)),
            None => Some(segment.to_owned()),
        };
        let path: Vec<String> =
            route[1..].split('/').map(&mut fill).collect::<Option<_>>().expect("path fields are given");
        anyhow::ensure!(
            path.iter().all(|it| !["", ".", ".."].contains(&&**it)),
            Cause::NotFound.because("That is no name or id.", "")
        );

        let key = random_token();
        let shape = |request: RequestBuilder| match method {
            Method::GET => request.query(&fields),
            _ => request.header("idempotency-key", &key).json(&fields),
        };
        let mut cut_off = None::<Instant>;
        loop {
            let attempt = async { anyhow::Ok(self.send(method.clone(), &path, shape).await?.json().await?) };
            let error = match attempt.await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            let lost = error.downcast_ref::<reqwest::Error>();
            let is_down = error.downcast_ref::<Rejection>().is_some_and(|it| it.cause == Cause::Unavailable);
            // A server that was never reached is not waited for.
            let may_return =
                if cut_off.is_some() { lost.is_some() || is_down } else { lost.is_some_and(|it| !it.is_connect()) };
            if !may_return || cut_off.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                let fix = "Check that it is running, and that YARDARM_URL is right if you have set it.";
                let unreachable =
                    || Cause::Unavailable.because(format!("The yard cannot be reached: {}.", error.root_cause()), fix);
                return Err(if lost.is_some() { unreachable().into() } else { error });
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Hands each event after a position to `handle`, until the stream ends.
    pub async fn follow(&self, after: &Value, mut handle: impl FnMut(Value)) -> anyhow::Result<()> {
        let mut response =
            self.send(Method::GET, &["stream".into()], |request| request.query(&[("after", after)])).await?;
        let mut unread = Vec::new();
        while let Some(chunk) = response.chunk().await.context("The yard has stopped")? {
            unread.extend(chunk);
            let whole = unread.iter().rposition(|byte| *byte == b'\n').unwrap_or(0);
            let lines = unread.drain(..whole);
            let data = lines.as_slice().split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
            data.filter_map(|data| serde_json::from_slice(data).ok()).for_each(&mut handle);
        }
        Ok(())
    }

    async fn send(
        &self,
        method: Method,
        path: &[String],
        shape: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> anyhow::Result<Response> {
        let mut url = self.url()?;
        url.path_segments_mut()
            .ok()
            .context("YARDARM_URL must begin with http:// or https://")?
            .pop_if_empty()
            .push("api")
            .extend(path);
        let response = shape(self.http.request(method, url).bearer_auth(self.token.trim())).send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: Value = serde_json::from_slice(&response.bytes().await?).unwrap_or_default();
        let foreign = |_| {
            Cause::Internal.because(format!("The server answered {status}."), "Check that YARDARM_URL names a yard.")
        };
        Err(serde_json::from_value(body["error"].clone()).unwrap_or_else(foreign).into())
    }
}
