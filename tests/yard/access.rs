use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use reqwest::blocking::Response;

use crate::api::refusal;
use crate::harness::*;

const PASSWORD: &str = "velvet otter pickle lantern";

fn cookie(response: &Response) -> String {
    response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}

fn status_with(yard: &Yard, cookie: &str) -> u16 {
    yard.anonymous(Method::GET, "/api/tasks").header("cookie", cookie).send().unwrap().status().as_u16()
}

#[test]
fn every_request_needs_the_owner_and_a_trusted_host_and_origin() {
    let yard = Yard::new().running();
    let position = yard.position();
    for (method, path) in [
        (Method::POST, "/api/yard/pause"),
        (Method::GET, "/api/stream"),
        (Method::POST, "/mcp"),
        (Method::GET, "/api/tasks"),
    ] {
        let (owner, anyone) = (|| yard.request(method.clone(), path), || yard.anonymous(method.clone(), path));
        assert_eq!(refusal(anyone()), (401, "unauthenticated".into()));
        assert_eq!(refusal(anyone().bearer_auth("wrong")).0, 401);
        assert_eq!(refusal(anyone().header("authorization", "Bearer ")).0, 401);
        assert_eq!(refusal(owner().header("host", "evil.example")), (403, "untrusted_host".into()));
        assert_eq!(refusal(owner().header("host", "evil.example").header("x-forwarded-host", &yard.url[7..])).0, 403);
        for origin in ["http://evil.example", "null", "http://127.0.0.1:1"] {
            let request = owner().header("origin", origin).header("content-type", "text/plain").body("{}");
            assert_eq!(refusal(request), (403, "untrusted_origin".into()));
        }
    }
    assert_eq!(yard.position(), position);
    for (file, mode) in [("", 0o700), ("owner.token", 0o600), ("secrets.key", 0o600)] {
        assert_eq!(yard.data(file).metadata().unwrap().permissions().mode() & 0o777, mode, "{file}");
    }
}

#[test]
fn a_link_signs_one_browser_in_until_it_signs_out() {
    let mut yard = Yard::new().running();
    let follow = |yard: &Yard, link: &Value| yard.anonymous(Method::GET, &text(link)[yard.url.len()..]).send().unwrap();
    let response = follow(&yard, &yard.started["sign_in"]);
    let attributes = response.headers()["set-cookie"].to_str().unwrap();
    assert!(
        attributes.contains("HttpOnly") && attributes.contains("Max-Age=7776000") && !attributes.contains("Secure")
    );
    let session = cookie(&response);
    assert_eq!(follow(&yard, &yard.started["sign_in"]).headers()["location"], "/?link=expired");
    let other = cookie(&follow(&yard, &yard.ok(&["open"])["url"]));

    yard.crash_and_restart();
    assert_eq!(status_with(&yard, &session), 200);
    let as_browser = |method, path| yard.anonymous(method, path).header("cookie", &session);
    assert_eq!(refusal(as_browser(Method::POST, "/api/yard/pause")).1, "untrusted_origin");
    assert_eq!(
        refusal(as_browser(Method::GET, "/api/tasks").header("sec-fetch-site", "same-site")).1,
        "untrusted_origin"
    );
    assert_eq!(as_browser(Method::POST, "/api/yard/pause").header("origin", &yard.url).send().unwrap().status(), 200);
    as_browser(Method::DELETE, "/api/session").header("origin", &yard.url).send().unwrap();
    assert_eq!((status_with(&yard, &session), status_with(&yard, &other)), (401, 200));
}

#[test]
fn a_password_signs_in_is_throttled_and_when_changed_signs_out() {
    let mut yard =
        Yard::new().with("YARDARM_PASSWORD", PASSWORD).with("YARDARM_PUBLIC_URL", "https://yard.example").running();
    let attempt = |password: &str| yard.anonymous(Method::POST, "/api/session").json(&json!({ "password": password }));
    let proxied =
        attempt(PASSWORD).header("host", "yard.example").header("origin", "https://yard.example").send().unwrap();
    assert!(proxied.headers()["set-cookie"].to_str().unwrap().contains("Secure"));
    let session = cookie(&proxied);

    let first_throttled = (1..=11).find(|_| refusal(attempt("wrong")) == (429, "too_many_attempts".into()));
    assert!(first_throttled >= Some(4));
    yard.await_output(|line| line.contains("wrong password from 127.0.0.1"));
    assert_eq!(status_with(&yard, &session), 200);

    yard = yard.with("YARDARM_PASSWORD", "another otter pickle lantern");
    yard.crash_and_restart();
    assert_eq!(status_with(&yard, &session), 401);
}

#[test]
fn the_network_needs_a_strong_password() {
    let reason = |yard: &Yard, arguments| text(&yard.refused(arguments)["reason"]).to_owned();
    let yard = Yard::new();
    assert!(reason(&yard, &["serve", "--port", "0", "--host", "0.0.0.0"]).contains("needs a password"));
    assert_eq!(yard.refused(&["password", "check"])["cause"], "not_found");

    std::fs::write(yard.data(".env"), "\u{feff}# mine\r\nYARDARM_PASSWORD='!!football2024!!'\r\nYARDARM_MODEL=haiku")
        .unwrap();
    for arguments in [&["serve", "--port", "0"][..], &["password", "check"]] {
        assert!(
            reason(&yard, arguments).contains("common or leaked") && !reason(&yard, arguments).contains("football")
        );
    }
    assert_eq!(yard.refused(&["password"])["cause"], "already_exists");
    let made = yard.ok(&["password", "--force"])["password"].take();
    assert_eq!(
        std::fs::read_to_string(yard.data(".env")).unwrap(),
        format!("# mine\nYARDARM_MODEL=haiku\nYARDARM_PASSWORD={}\n", text(&made))
    );
    assert_eq!(yard.ok(&["password", "check"])["passes"], true);

    let yard = yard.running();
    assert_eq!(
        yard.anonymous(Method::POST, "/api/session").json(&json!({ "password": made })).send().unwrap().status(),
        200
    );
    assert_eq!(yard.ok(&["config", "get", "model"])["value"], "haiku");
}

#[test]
fn the_demo_keeps_out_of_a_real_yard_and_cleans_up_after_itself() {
    let mut yard = Yard::new().running();
    yard.kill();
    assert!(text(&yard.refused(&["demo", "--port", "0"])["reason"]).contains("holds a real yard"));

    yard.environment.remove("YARDARM_DATA_DIR");
    yard.spawn(&["demo"]);
    yard.await_ready();
    let scratch = text(&yard.started["data_dir"]).to_owned();
    yard = yard.with("YARDARM_DATA_DIR", &scratch);
    assert!(text(&yard.ok(&["say", "hello", "--wait"])["reply"]).contains("I am scripted"));
    assert_eq!(yard.ok(&["status"])["demo"], true);
    yard.shut_down();
    assert!(!std::path::Path::new(&scratch).exists());
}
