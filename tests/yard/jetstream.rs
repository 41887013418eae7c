//! A yard whose log is in a real `nats-server`.

use reqwest::Method;
use rustix::process::Signal;

use crate::crash::board;
use crate::harness::*;

fn on_nats() -> (Yard, NatsServer) {
    let yard = Yard::new();
    let nats = yard.nats("");
    (yard.with("NATS_URL", nats.url()).running(), nats)
}

/// Another machine's: it shares nothing but the NATS URL and the key.
fn elsewhere(original: &Yard, host: Option<&str>) -> Yard {
    let mut yard = Yard::new().with("NATS_URL", &original.environment["NATS_URL"]);
    yard.environment.extend(host.map(|host| ("YARDARM_HOST_ID".into(), host.into())));
    std::fs::create_dir(yard.data("")).unwrap();
    std::fs::copy(original.data("secrets.key"), yard.data("secrets.key")).unwrap();
    yard
}

fn stand_by(yard: &mut Yard) {
    yard.spawn(&["serve", "--standby"]);
    yard.await_output(|line| line.contains("standing by"));
}

fn projects(yard: &Yard) -> Vec<String> {
    list(yard.ok(&["project", "list"])).iter().map(|project| text(&project["name"]).into()).collect()
}

#[test]
fn a_new_machine_restores_the_yard_from_nats_and_the_key() {
    let (mut yard, _nats) = on_nats();
    yard.ok(&["project", "edit", "app", "--env", "KEY=kept-in-the-stream"]);
    // Larger than a NATS message can be.
    let long = format!("echo printed # {}", "long ".repeat(400_000));
    let id = yard.shell(&long);
    yard.wait(&id);
    yard.ok(&["pause"]);
    let queued = yard.shell("echo $KEY | wc -c");
    let mut other = elsewhere(&yard, Some("other"));
    assert!(text(&other.refused(&["serve", "--port", "0"])["reason"]).contains("--standby"));
    let lines = yard.lines(&id);
    yard.kill();

    other.start();
    assert!(other.lines(&id) == lines && other.texts(&id, "message") == [long]);
    other.ok(&["resume"]);
    assert_eq!(other.wait(&queued)["reply"], "19");
    other.ok(&["log", "verify"]);
}

#[test]
fn a_yard_remembers_its_backend_and_moves_only_when_told() {
    let mut yard = Yard::new().running();
    let nats = yard.nats("");
    yard.ok(&["project", "edit", "app", "--env", "KEY=moved-with-the-log"]);
    yard.wait(&yard.shell(&format!("seq 3 # {}", "x".repeat(1 << 20))));
    let url = nats.url();
    assert_eq!(yard.refused(&["log", "migrate", "--to", "jetstream", "--nats", &url])["cause"], "wrong_state");
    yard.kill();
    let refusal = |yard: &Yard, arguments: &[&str]| text(&yard.refused(arguments)["reason"]).to_owned();
    assert!(refusal(&yard, &["serve", "--port", "0", "--nats", &url]).contains("yardarm log migrate"));

    let head = yard.ok(&["log", "verify"]);
    assert_eq!(yard.ok(&["log", "migrate", "--to", "jetstream", "--nats", &url]), head);
    assert!(refusal(&yard, &["serve", "--port", "0"]).contains("JetStream stream YARDARM"));
    let mut yard = yard.with("NATS_URL", &url);
    let mut other = elsewhere(&yard, Some("other"));
    other.start();
    assert_eq!(other.wait(&other.shell("echo $KEY | wc -c"))["reply"], "19");
    other.kill();

    // Back, with what the other machine added.
    yard.ok(&["log", "migrate", "--to", "sqlite"]);
    yard.environment.remove("NATS_URL");
    yard.start();
    assert_eq!(list(yard.ok(&["task", "list"])).len(), 2);

    // The stream still has what is erased now, so it cannot be taken up again.
    yard.ok(&["log", "erase", "--text", "echo $KEY | wc -c"]);
    yard.kill();
    assert!(refusal(&yard, &["log", "migrate", "--to", "jetstream", "--nats", &url]).contains("since been erased"));

    let mut stranger = Yard::new().running();
    stranger.kill();
    assert!(refusal(&stranger, &["log", "migrate", "--to", "jetstream", "--nats", &url]).contains("another history"));
    stranger.start();
}

#[test]
fn a_standby_takes_over_a_running_turn_and_the_old_leader_is_fenced() {
    let (mut leader, _nats) = on_nats();
    let mut standby = elsewhere(&leader, None);
    stand_by(&mut standby);
    let gate = leader.gate("gate");
    let id = leader.shell(&format!("echo before; {gate}; echo after"));
    leader.until_printed(&id, "before");

    signal(leader.pid(), Signal::STOP);
    standby.await_ready();
    let late = leader.request(Method::POST, "/api/projects").json(&json!({ "name": "late" }));
    let late = std::thread::spawn(|| late.send().is_ok_and(|response| response.status().is_success()));
    signal(leader.pid(), Signal::CONT);
    gate.open();
    assert!(leader.await_failure().contains("taken over"));
    assert!(!late.join().unwrap());

    assert_eq!((standby.wait(&id)["turns"].take(), standby.output(&id)), (json!(1), "before\nafter\n".into()));
    assert_eq!(projects(&standby), ["app"]);
    standby.ok(&["log", "verify"]);
}

#[test]
fn a_turn_on_another_host_is_out_of_reach_and_is_not_run_twice() {
    let (mut leader, _nats) = on_nats();
    let id = leader.shell("echo once; test -e ../elsewhere || tail -f /dev/null");
    leader.until_printed(&id, "once");
    leader.kill();
    let mut other = elsewhere(&leader, Some("other"));
    other.start();
    assert_eq!(other.wait(&other.shell("true"))["status"], "idle");
    let task = other.task(&id);
    assert_eq!(
        (&task["status"], &task["waiting"]["cause"], other.output(&id)),
        (&json!("working"), &json!("unreachable"), "once\n".into())
    );
    other.ok(&["task", "stop", &id]);
    assert_eq!(other.wait(&id)["can_retry"], true);
}

#[test]
fn with_nats_down_writes_fail_agents_run_on_and_the_yard_heals() {
    let (yard, nats) = on_nats();
    let mut standby = elsewhere(&yard, None);
    stand_by(&mut standby);
    let (gate, done) = (yard.gate("gate"), yard.gate("done"));
    let id = yard.shell(&format!("echo before; {gate}; echo after; {done}"));
    yard.until_printed(&id, "before");

    let port = nats.port;
    drop(nats);
    let refusal = yard.refused(&["project", "add", "lost"]);
    assert!(refusal["cause"] == "unavailable" && text(&refusal["reason"]).contains("NATS"), "{refusal}");
    assert_eq!(projects(&yard), ["app"]);
    gate.open();
    done.open();
    standby.await_output(|line| line.contains("NATS: "));

    let _nats = yard.nats(&format!("port: {port}"));
    yard.await_output(|line| line.contains("the yard is running again"));
    assert_eq!((yard.wait(&id)["turns"].take(), yard.output(&id)), (json!(1), "before\nafter\n".into()));
    assert_eq!(projects(&yard), ["app"]);
    standby.await_output(|line| line.contains("standing by"));
    assert!(!standby.data("server.json").exists());
}

/// Stops NATS, and copies its store.
fn copy_store(yard: &Yard, nats: NatsServer, from: &str, to: &str) -> NatsServer {
    let port = nats.port;
    drop(nats);
    let script = format!("rm -rf {to} && cp -r {from} {to}");
    assert!(
        std::process::Command::new("sh").args(["-c", &script]).current_dir(yard.path("")).status().unwrap().success()
    );
    yard.nats(&format!("port: {port}"))
}

#[test]
fn a_lost_tail_is_put_back_and_a_fork_stops_the_yard() {
    let (mut yard, nats) = on_nats();
    yard.kill();
    let nats = copy_store(&yard, nats, "nats", "early");
    let forked_at = yard.ok(&["log", "verify"])["events"].as_u64().unwrap() + 1;
    yard.start();
    yard.ok(&["project", "add", "tail", "--env", "KEY=in-the-lost-tail"]);

    // Under a running yard, NATS comes back without its last messages.
    let nats = copy_store(&yard, nats, "early", "nats");
    yard.await_output(|line| line.contains("the yard is running again"));
    yard.kill();
    let mut other = elsewhere(&yard, Some("other"));
    other.start();
    assert_eq!(projects(&other), ["app", "tail"]);
    assert_eq!(
        other.wait(text(&other.ok(&["task", "new", "tail", "echo $KEY | wc -c", "--agent", "shell"])["id"]))["reply"],
        "17"
    );
    other.kill();

    // This time a machine that never saw the tail goes on from before it.
    let _nats = copy_store(&yard, nats, "early", "nats");
    let mut fork = elsewhere(&yard, Some("fork"));
    fork.start();
    fork.kill();
    let before = yard.ok(&["log", "verify"]);
    let refusal = yard.refused(&["serve", "--port", "0"]);
    assert!(text(&refusal["reason"]).contains(&format!("differ from event {forked_at} on")), "{refusal}");
    assert_eq!(yard.ok(&["log", "verify"]), before);
}

#[test]
fn erased_text_leaves_the_stream_and_a_standby_and_the_rest_restores() {
    let (mut yard, _nats) = on_nats();
    let mut standby = elsewhere(&yard, Some("standby"));
    let id = yard.shell(&format!("echo {0} # {1}", crate::erase::LEAK, "x".repeat(1 << 20)));
    yard.wait(&id);
    stand_by(&mut standby);
    yard.wait(&yard.shell("echo later"));
    yard.ok(&["pause"]);
    let queued = yard.shell("echo queued");
    assert!(yard.ok(&["log", "erase", "--text", crate::erase::LEAK])["events"].as_u64() >= Some(4));
    assert_eq!(crate::erase::files_with_leak(&yard.path("nats")), "");
    yard.crash_and_restart();
    let transcripts = board(&yard)[3].take();
    yard.kill();

    standby.await_ready();
    assert_eq!(crate::erase::files_with_leak(&standby.data("")), "");
    standby.kill();
    let mut fresh = elsewhere(&yard, Some("fresh"));
    fresh.start();
    assert!(board(&fresh)[3] == transcripts);
    fresh.ok(&["log", "verify"]);
    fresh.ok(&["resume"]);
    assert_eq!(fresh.wait(&queued)["reply"], "queued");
}

#[test]
fn a_login_tls_and_a_stream_name_are_settings() {
    let yard = Yard::new();
    let script = "new() { openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -x509 -days 2 \"$@\"; }
        new -subj /CN=authority -keyout ca.key -out ca.pem
        for name in server client; do
          new -subj /CN=$name -keyout $name.key -out $name.pem -CA ca.pem -CAkey ca.key \
            -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
        done";
    let made = std::process::Command::new("sh").args(["-ec", script]).current_dir(yard.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
    let at = |name| yard.path(name).display().to_string();
    let nats = yard.nats(&format!(
        "authorization {{ user: yard, password: \"p@ss/for-tests\" }}\n\
         tls {{ cert_file: {:?}, key_file: {:?}, ca_file: {:?}, verify: true }}",
        at("server.pem"),
        at("server.key"),
        at("ca.pem")
    ));
    let (ca, certificate, key) = (at("ca.pem"), at("client.pem"), at("client.key"));
    let url = |password| format!("tls://yard:{password}@127.0.0.1:{}", nats.port);
    let yard = yard
        .with("YARDARM_NATS_CERT", certificate)
        .with("YARDARM_NATS_KEY_FILE", key)
        .with("YARDARM_NATS_STREAM", "Harbour");
    let refusal = |yard: &Yard| text(&yard.refused(&["serve", "--port", "0"])["reason"]).to_owned();

    let yard = yard.with("NATS_URL", url("p%40ss%2Ffor-tests"));
    assert!(refusal(&yard).contains("certificate"));
    let yard = yard.with("YARDARM_NATS_CA", ca).with("NATS_URL", url("wrong-password"));
    assert!(refusal(&yard).contains("authorization") && !refusal(&yard).contains("wrong-password"));
    let yard = yard.with("NATS_URL", url("p%40ss%2Ffor-tests")).with("YARDARM_NATS_REPLICAS", 3);
    assert!(refusal(&yard).contains("replicas"));
    let yard = yard.with("YARDARM_NATS_REPLICAS", 1).running();
    assert!(yard.path("nats/jetstream/$G/streams/Harbour").is_dir());
}

#[test]
fn the_parts_of_a_commit_that_was_cut_short_are_deleted() {
    let (mut yard, nats) = on_nats();
    yard.kill();
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let context = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
        let part = async_nats::jetstream::message::PublishMessage::build().header("Yardarm-Part", "1/2");
        context.send_publish("yardarm.log", part.payload(crate::erase::LEAK.into())).await.unwrap().await.unwrap();
    });
    yard.start();
    assert_eq!(
        (projects(&yard), crate::erase::files_with_leak(&yard.path("nats"))),
        (vec!["app".into()], String::new())
    );
}
