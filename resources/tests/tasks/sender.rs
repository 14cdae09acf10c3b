//! Sending a signal.

use std::time::Duration;

use futures_lite::future::block_on;
use serde_json::{Value, json};
use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::sender::{SendError, Sender};
use stepclock_resources::wait::Signal;
use stepclock_test_support::http::{Reply, Server};
use stepclock_test_support::identity::Identity;
use stepclock_test_support::port::Port;

use crate::driving::{direct, patient_clock, run_until};
use crate::https::trusting;

const PATH: &str = "/v1/signal/0123456789abcdef0123456789abcdef";

fn sender(server: &Server) -> Sender {
    Sender::new(&server.url(PATH)).unwrap().client(direct())
}

fn send(sender: &Sender, signal: Signal) -> Result<(), SendError> {
    TaskRunner::with_clock(patient_clock(), async |cx| sender.send(cx, signal).await)
        .timeout(Duration::from_secs(60))
        .run()
}

fn bodies(server: &Server) -> Vec<Value> {
    let body = |request: &String| serde_json::from_str(request.split_once("\r\n\r\n")?.1).ok();
    server
        .requests()
        .iter()
        .map(|request| body(request).unwrap())
        .collect()
}

#[test]
fn the_signal_is_posted_as_json_with_its_text_intact() {
    let (server, text) = (Server::ok(), "\"é\"\r\n&status=SUCCESS\0");
    send(
        &sender(&server),
        Signal::failure().id("a b").reason(text).data(json!([1])),
    )
    .unwrap();
    assert!(server.requests()[0].starts_with(&format!("POST {PATH} ")));
    assert_eq!(
        bodies(&server),
        [json!({"status": "FAILURE", "id": "a b", "reason": text, "data": [1]})],
    );
}

#[test]
fn retries_repeat_one_made_up_id_and_the_next_signal_gets_another() {
    let lost = Reply::Send(String::new());
    let server = Server::replying([Reply::new(503, ""), lost, Reply::new(408, "")]);
    send(&sender(&server), Signal::success()).unwrap();
    send(&sender(&server), Signal::success()).unwrap();
    let mut ids: Vec<_> = bodies(&server)
        .iter()
        .map(|body| body["id"].clone())
        .collect();
    assert_eq!(ids.len(), 5);
    ids.dedup();
    assert!(
        ids.len() == 2 && ids.iter().all(Value::is_string),
        "{ids:?}"
    );
}

#[test]
fn no_id_is_made_up_when_the_url_has_one() {
    let server = Server::ok();
    send(
        &Sender::new(&server.url("/x?id=web")).unwrap(),
        Signal::success(),
    )
    .unwrap();
    assert_eq!(bodies(&server), [json!({"status": "SUCCESS"})]);
}

#[test]
fn it_keeps_trying_until_the_listener_is_up() {
    let port = Port::closed();
    let sender = Sender::new(&format!("http://{}{PATH}", port.address())).unwrap();
    let mut runner = TaskRunner::with_clock(patient_clock(), async |cx| {
        sender.send(cx, Signal::success()).await
    });
    assert!(runner.run_for(Duration::from_secs(60)).is_pending());
    let server = Server::on(&port, None, |_| Reply::new(200, ""));
    assert!(matches!(
        runner.run_for(Duration::from_secs(3)),
        std::task::Poll::Ready(Ok(()))
    ));
    assert_eq!(bodies(&server).len(), 1);
}

#[test]
fn a_silent_server_is_left_and_asked_again() {
    let (clock, server) = (FakeClock::new(), Server::replying([Reply::silence()]));
    let sender = sender(&server);
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        sender.send(cx, Signal::success()).await
    });
    run_until(&mut runner, server.asked());
    for seconds in [10, 1] {
        clock.advance(Duration::from_secs(seconds));
        assert!(runner.step().is_pending());
    }
    block_on(runner).unwrap();
    assert_eq!(bodies(&server).len(), 2);
}

#[test]
fn a_refusal_is_final_and_is_quoted_without_the_token() {
    for (reply, message) in [
        (
            Reply::new(403, "unknown token\n"),
            "HTTP 403 Forbidden: unknown token",
        ),
        (
            Reply::new(404, &format!("no {PATH}")),
            "HTTP 404 Not Found: no /v1/signal/***",
        ),
        (
            Reply::new(400, "\x1b[2J"),
            r"HTTP 400 Bad Request: \u{1b}[2J",
        ),
        (Reply::new(410, "<html>"), "HTTP 410 Gone"),
        (Reply::redirect("/login"), "HTTP 302 Found"),
    ] {
        let server = Server::replying([reply]);
        let error = send(&sender(&server), Signal::success()).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("the signal was refused: {message}")
        );
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
fn a_timeout_gives_the_last_answer_and_no_token() {
    let server = Server::new(|_| Reply::new(500, "disk full"));
    let error = send(&sender(&server), Signal::success()).unwrap_err();
    assert!(error.interrupt().unwrap().is_timeout());
    assert_eq!(
        error.to_string(),
        format!(
            "timed out before the signal was acknowledged: {}: \
             HTTP 500 Internal Server Error: disk full",
            server.url(""),
        ),
    );
    assert!(!format!("{error:?} {:?}", sender(&server)).contains("0123456789"));
}

#[test]
fn a_timeout_during_the_first_attempt_says_how_far_that_got() {
    let (clock, server) = (FakeClock::new(), Server::replying([Reply::silence()]));
    let sender = sender(&server);
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        sender.send(cx, Signal::success()).await
    })
    .timeout(Duration::from_secs(1));
    run_until(&mut runner, server.asked());
    clock.advance(Duration::from_secs(1));
    let error = block_on(runner).unwrap_err().to_string();
    assert!(
        error.ends_with("connected, but got no complete answer"),
        "{error}"
    );
}

#[test]
fn an_untrusted_certificate_is_not_retried() {
    let identity = Identity::self_signed("127.0.0.1");
    let server = Server::https(&identity);
    let trusting_only = |root: &str| sender(&server).client(trusting(root).unwrap());
    let error = send(
        &trusting_only(&Identity::issued("a.test").root),
        Signal::success(),
    );
    assert!(matches!(&error, Err(SendError::Failed { .. })), "{error:?}");
    send(&trusting_only(&identity.root), Signal::success()).unwrap();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_url_read_from_a_file_may_keep_its_mark_and_line_ending() {
    let server = Server::ok();
    let sender = Sender::new(&format!("\u{feff}{}\r\n", server.url(PATH))).unwrap();
    send(&sender, Signal::success()).unwrap();
    assert!(server.requests()[0].starts_with(&format!("POST {PATH} ")));
}

#[test]
fn a_bad_url_is_refused_without_being_repeated() {
    let error = Sender::new(&format!("host:7070{PATH}")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "invalid signal URL: it must begin with http:// or https://"
    );
}

#[test]
fn it_waits_as_long_as_retry_after_says() {
    let date = "Date: Sun, 06 Nov 1994 08:49:07 GMT\r\nRetry-After: Sun, 06 Nov 1994 08:49:37 GMT";
    for (status, headers) in [(429, "Retry-After: 30"), (503, date)] {
        let later = Reply::Send(format!(
            "HTTP/1.1 {status} Later\r\n{headers}\r\nContent-Length: 0\r\n\r\n"
        ));
        let server = Server::replying([later, Reply::new(200, "")]);
        let sender = sender(&server);
        let clock = patient_clock();
        let task = async |cx: &stepclock::Cx| sender.send(cx, Signal::success()).await;
        TaskRunner::with_clock(clock.clone(), task).run().unwrap();
        assert_eq!(clock.elapsed().as_secs(), 30);
    }
}

#[test]
fn a_429_is_a_refusal_only_from_a_handle_that_is_full() {
    let full = Reply::new(429, "the handle is full: it holds at most 1 signals");
    let server = Server::replying([Reply::new(429, "slow down"), full]);
    let sent = send(&sender(&server), Signal::success());
    assert!(matches!(sent, Err(SendError::Refused { status: 429, .. })));
    assert_eq!(server.requests().len(), 2);
}
