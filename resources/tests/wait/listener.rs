//! The listener, over real sockets.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::json;
use stepclock::{Cx, FakeClock, TaskRunner};
use stepclock_resources::wait::{
    Inbox, InboxError, Listener, MemoryHandle, MemoryInbox, Signal, Token, WaitCondition,
};

use crate::secs;
use crate::server::{Server, answer, connect, one_handle, path, post};

/// Sends `head`, with `PATH` and the body's length filled in, and gives the signal that it made.
fn signal_from(head: &str, body: &[u8]) -> Signal {
    let server = Server::start();
    let head = head.replace("PATH", &server.path());
    let head = format!("{head}\r\nContent-Length: {}\r\n\r\n", body.len());
    assert_eq!(
        server.ask([head.as_bytes(), body].concat()),
        (200, "accepted".into())
    );
    only_signal(&server)
}

fn only_signal(server: &Server) -> Signal {
    let signals = server.handle.received();
    assert_eq!(signals.len(), 1);
    signals.iter().next().unwrap().signal().clone()
}

fn is_closed(stream: &mut TcpStream) -> bool {
    matches!(stream.read(&mut [0]), Ok(0))
}

#[test]
fn both_kinds_of_cfn_signal_are_understood() {
    let body = br#"{"Status": "FAILURE", "Reason": "no", "UniqueId": "i-1", "Data": "log"}"#;
    for head in [
        "PUT PATH HTTP/1.1\r\nHost: x\r\nUser-Agent: curl/7.88.1\r\nAccept: */*",
        "PUT PATH HTTP/1.1\r\nHost: x\r\nAccept-Encoding: gzip, deflate\r\nContent-Type: ",
    ] {
        assert_eq!(
            signal_from(head, body),
            Signal::failure().id("i-1").reason("no").data("log")
        );
    }
}

#[test]
fn heats_curl_cli_is_understood_with_or_without_a_body() {
    let head = "POST PATH HTTP/1.1\r\nHost: x\r\nX-Auth-Token: abc\r\n\
                Content-Type: application/json\r\nAccept: application/json";
    let body = br#"{"status": "SUCCESS", "id": 2, "data": {"port": 80}}"#;
    assert_eq!(
        signal_from(head, body),
        Signal::success().id("2").data(json!({"port": 80}))
    );
    assert_eq!(signal_from(head, b"{}"), Signal::success());

    let server = Server::start();
    assert_eq!(
        server
            .ask(head.replace("PATH", &server.path()) + "\r\n\r\n")
            .0,
        200
    );
    assert_eq!(only_signal(&server), Signal::success());
}

const FORM: &str = "POST PATH HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded";

#[test]
fn a_failure_is_a_failure_as_a_form_and_as_json_labelled_a_form() {
    assert_eq!(
        signal_from(FORM, br#"{"status":"FAILURE"}"#),
        Signal::failure()
    );
    assert_eq!(
        signal_from(FORM, b"status=failure&id=a"),
        Signal::failure().id("a")
    );
}

#[test]
fn cloud_inits_phone_home_is_a_success_with_the_machine_as_data() {
    let body = b"pub_key_rsa=ssh-rsa+AB%2B%2F%3D+root%40web%0A&pub_key_ecdsa=N%2FA\
                 &instance_id=i-87018aed&hostname=web&fqdn=web.internal";
    let data = json!({
        "pub_key_rsa": "ssh-rsa AB+/= root@web\n",
        "pub_key_ecdsa": "N/A",
        "hostname": "web",
        "fqdn": "web.internal",
    });
    let signal = Signal::success().data(data);
    assert_eq!(signal_from(FORM, body), signal.clone().id("i-87018aed"));
    assert_eq!(
        signal_from(&FORM.replace("PATH", "PATH?id=web%201"), body),
        signal.id("web 1")
    );
}

#[test]
fn powershells_utf16_is_understood() {
    let text = "\u{feff}{\r\n    \"Status\":  \"Failure\"\r\n}\r\n";
    let body: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(signal_from("POST PATH HTTP/1.1", &body), Signal::failure());
}

#[test]
fn an_upload_is_told_to_continue_whether_sized_or_chunked() {
    for (framing, body) in [
        ("Content-Length: 14", "status=failure"),
        (
            "Transfer-Encoding: chunked",
            "7\r\nstatus=\r\n7\r\nfailure\r\n0\r\n\r\n",
        ),
    ] {
        let server = Server::start();
        let mut stream = connect(server.address);
        let path = server.path();
        write!(
            stream,
            "PUT {path} HTTP/1.1\r\nExpect: 100-continue\r\n{framing}\r\n\r\n"
        )
        .unwrap();
        assert_eq!(answer(&mut stream).0, 100);
        stream.write_all(body.as_bytes()).unwrap();
        assert_eq!(answer(&mut stream).0, 200);
        assert_eq!(only_signal(&server), Signal::failure());
    }
}

#[test]
fn one_connection_carries_many_signals_even_pipelined() {
    let server = Server::start();
    let mut stream = connect(server.address);
    stream
        .write_all(post(&server.path(), "{}").repeat(300).as_bytes())
        .unwrap();
    assert!((0..300).all(|_| answer(&mut stream).0 == 200));
    assert_eq!(server.handle.received().len(), 300);
}

#[test]
fn a_request_that_is_no_signal_gets_its_status_and_counts_for_nothing() {
    let server = Server::start();
    let (own, other) = (server.path(), path(&Token::random().unwrap()));
    let refused = [
        (post(&other, "{}"), 403),
        (post(&own[..own.len() - 20], "{}"), 403),
        (post("/", "{}"), 404),
        (format!("GET {own} HTTP/1.1\r\n\r\n"), 405),
        (format!("HEAD {own} HTTP/1.1\r\n\r\n"), 405),
        (format!("DELETE {own} HTTP/1.1\r\n\r\n"), 405),
        (post(&own, r#"{"stauts":"FAILURE"}"#), 400),
        (post(&format!("{own}?status=failure"), ""), 400),
        (post(&format!("{own}?id="), ""), 400),
        (format!("POST {own} HTTP/1.1\r\n\r\nstatus=failure"), 411),
        (
            format!("POST {own} HTTP/1.1\r\nContent-Length: 1048577\r\n\r\n"),
            413,
        ),
        (
            format!("POST {own} HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(40_000)),
            431,
        ),
        ("hello there\r\n\r\n".to_owned(), 400),
    ];
    for (request, status) in &refused {
        let mut stream = connect(server.address);
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status} ")),
            "{request:.80}: {answer}"
        );
        assert!(!answer.contains(server.token.reveal()));
    }
    assert_eq!(server.handle.received().len(), 0);
}

#[test]
fn a_body_that_is_cut_short_is_no_signal() {
    let server = Server::start();
    let mut stream = connect(server.address);
    let request = post(&server.path(), "id=a&status=failure");
    stream
        .write_all(request.strip_suffix("&status=failure").unwrap().as_bytes())
        .unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    assert_eq!(answer(&mut stream).0, 400);
    assert!(server.handle.received().is_empty());
}

#[test]
fn a_body_may_be_one_mebibyte_and_no_more_however_it_is_framed() {
    let server = Server::start();
    let body = |bytes: usize| format!("data={}", "x".repeat(bytes - 5));
    assert_eq!(server.post(&body(1 << 20)).0, 200);
    let body = body((1 << 20) + 1);
    assert_eq!(
        server.post(&body),
        (413, "the body is larger than 1 MiB".into())
    );
    let head = format!(
        "PUT {} HTTP/1.1\r\nTransfer-Encoding: chunked",
        server.path()
    );
    assert_eq!(
        server
            .ask(format!(
                "{head}\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n",
                body.len()
            ))
            .0,
        413
    );
    assert_eq!(server.handle.received().len(), 1);
}

#[test]
fn handles_come_and_go_while_it_serves() {
    let server = Server::start();
    let (token, handle) = (Token::random().unwrap(), MemoryHandle::with_limits(1, 1000));
    let send = || server.ask(post(&path(&token), "")).0;
    assert_eq!(send(), 403);
    server.inbox.insert(token.clone(), handle.clone());
    assert_eq!([send(), send()], [200, 429]);
    server.inbox.delete(&token);
    assert_eq!(send(), 410);
    assert_eq!(
        (handle.received().len(), server.handle.received().len()),
        (1, 0)
    );
}

#[test]
fn the_waiter_keeps_waiting_after_refusals_and_its_timeout_counts_them() {
    let server = Server::start();
    assert_eq!(server.post("id=").0, 400);
    assert_eq!(
        server.ask(post(&path(&Token::random().unwrap()), "")).0,
        403
    );
    let condition = WaitCondition::new(server.handle.clone()).timeout(secs(5));
    let verdict =
        TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await).run();
    assert_eq!(
        verdict.unwrap_err().to_string(),
        "WaitConditionTimeout: 0 of 1 received; \
         2 requests refused, the last: unknown token (from 127.0.0.1)",
    );
}

/// Shows the signal in the handle at once, and takes its time to say that it is stored.
struct SlowCommit<'a> {
    cx: &'a Cx,
    inbox: MemoryInbox,
    commit: Duration,
    committed: &'a Mutex<bool>,
}

impl Inbox for SlowCommit<'_> {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        self.inbox.check(token).await
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        self.inbox.deliver(token, signal).await?;
        self.cx
            .sleep(self.commit)
            .await
            .map_err(|_| InboxError::Unavailable)?;
        *self.committed.lock().unwrap() = true;
        Ok(())
    }
}

#[test]
fn the_last_sender_is_answered_after_the_commit_and_before_the_listener_closes() {
    for (commit, status) in [(secs(10), 200), (secs(40), 503)] {
        let (inbox, token, handle) = one_handle();
        let (listener, committed) = (Listener::loopback().unwrap(), Mutex::new(false));
        let mut stream = connect(listener.local_addr());
        stream
            .write_all(post(&path(&token), "{}").as_bytes())
            .unwrap();

        let condition = WaitCondition::new(handle);
        let task = async |cx: &Cx| {
            let inbox = SlowCommit {
                cx,
                inbox,
                commit,
                committed: &committed,
            };
            listener.serve_while(cx, &inbox, condition.wait(cx)).await
        };
        let verdict = TaskRunner::with_clock(FakeClock::new(), task)
            .grace(secs(60))
            .run();
        assert_eq!(verdict.unwrap().len(), 1);
        drop(listener);
        assert_eq!(answer(&mut stream).0, status);
        assert_eq!(*committed.lock().unwrap(), status == 200);
    }
}

#[test]
fn a_timeout_around_the_listener_keeps_the_waits_own_report() {
    let (inbox, _, handle) = one_handle();
    let (listener, condition) = (Listener::loopback().unwrap(), WaitCondition::new(handle));
    let task = async |cx: &Cx| listener.serve_while(cx, &inbox, condition.wait(cx)).await;
    let clock = FakeClock::new().patience(Duration::from_millis(10));
    let verdict = TaskRunner::with_clock(clock, task).timeout(secs(5)).run();
    assert_eq!(
        verdict.unwrap_err().to_string(),
        "WaitConditionTimeout: 0 of 1 received"
    );
}

#[test]
fn slow_clients_are_cut_off_and_their_half_requests_count_for_nothing() {
    let (inbox, token, handle) = one_handle();
    let listener = Listener::loopback().unwrap();
    let request = post(&path(&token), "id=a&status=failure");
    let [mut silent, mut in_head, mut in_body] = [0, 20, request.len() - 15].map(|sent| {
        let mut stream = connect(listener.local_addr());
        stream.write_all(&request.as_bytes()[..sent]).unwrap();
        stream
    });
    let clock = FakeClock::new().patience(Duration::from_millis(300));
    let mut runner = TaskRunner::with_clock(clock, async |cx| listener.serve(cx, &inbox).await);
    assert!(runner.run_for(secs(30)).is_pending());
    assert!(is_closed(&mut silent) && is_closed(&mut in_head));
    assert!(runner.run_for(secs(30)).is_pending());
    assert_eq!(
        answer(&mut in_body),
        (408, "the body took too long to arrive".into())
    );
    assert!(handle.received().is_empty());
}

#[test]
fn at_the_connection_limit_the_silent_make_room_before_one_who_is_sending() {
    let server = Server::with(Listener::loopback().unwrap().max_connections(3));
    let mut sender = connect(server.address);
    let head = "Expect: 100-continue\r\nContent-Length: 4";
    write!(sender, "PUT {} HTTP/1.1\r\n{head}\r\n\r\n", server.path()).unwrap();
    assert_eq!(answer(&mut sender).0, 100);

    let mut silent: Vec<_> = (0..20).map(|_| connect(server.address)).collect();
    assert_eq!(server.post("id=b").0, 200);
    assert!(silent[..19].iter_mut().all(is_closed));
    sender.write_all(b"id=a").unwrap();
    assert_eq!(answer(&mut sender).0, 200);
}

#[test]
fn signals_from_many_connections_at_once_are_all_counted() {
    let server = Server::start();
    thread::scope(|scope| {
        for sender in 0..20 {
            let server = &server;
            scope.spawn(move || {
                let mut stream = connect(server.address);
                for number in 0..50 {
                    let request = post(&server.path(), &format!("id={sender}-{number}"));
                    stream.write_all(request.as_bytes()).unwrap();
                    assert_eq!(answer(&mut stream).0, 200);
                }
            });
        }
    });
    assert_eq!(server.handle.received().counts().successes(), 1000);
}

#[test]
fn the_url_is_on_loopback_unless_another_is_advertised() {
    let (listener, token) = (Listener::loopback().unwrap(), Token::random().unwrap());
    let port = listener.local_addr().port();
    assert_eq!(
        listener.url(&token),
        format!("http://127.0.0.1:{port}{}", path(&token))
    );
    assert_eq!(listener.reachability_warning(), None);

    let listener = listener.advertise("https://signals.example/ci/").unwrap();
    assert_eq!(
        listener.url(&token),
        format!("https://signals.example/ci{}", path(&token))
    );
    assert!(
        listener
            .reachability_warning()
            .unwrap()
            .contains("through a proxy")
    );
    let server = Server::with(listener);
    assert_eq!(
        server.ask(post(&format!("/ci{}", server.path()), "")).0,
        200
    );
}

#[test]
fn a_url_that_is_no_base_cannot_be_advertised() {
    for base in [
        "h:80",
        "ftp://h",
        "http://",
        "http://h:0",
        "http://u:p@h",
        "http://h/$(x)",
    ] {
        assert!(
            Listener::loopback().unwrap().advertise(base).is_err(),
            "{base}"
        );
    }
}

#[test]
fn tokens_hold_128_random_bits_and_hide_from_debug_output() {
    let tokens: Vec<_> = (0..64).map(|_| Token::random().unwrap()).collect();
    let bits = tokens
        .iter()
        .map(|token| u128::from_str_radix(token.reveal(), 16).unwrap());
    let (any, all) = bits.fold((0, u128::MAX), |(any, all), bits| (any | bits, all & bits));
    assert_eq!((any, all), (u128::MAX, 0));

    let (inbox, token, _) = one_handle();
    assert!(!format!("{inbox:?}").contains(token.reveal()));
}
