//! HTTP targets.

use std::io::Write;
use std::time::Duration;

use futures_lite::future::block_on;
use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::http::{Header, Statuses};
use stepclock_test_support::http::{Reply, Server};
use stepclock_test_support::port::Port;

use crate::driving::{not_ready, patient_clock, probe, ready, run_until};

#[test]
fn the_request_is_a_plain_get() {
    let server = Server::ok();
    assert_eq!(ready(&probe(server.url("/é?a=b#c"))), "HTTP 200 OK");
    let expected = format!(
        "GET /%C3%A9?a=b HTTP/1.1\r\nHost: {}\r\nUser-Agent: stepclock/{}\r\n\
         Accept: */*\r\nAccept-Encoding: identity\r\nConnection: close\r\n\r\n",
        server.address,
        env!("CARGO_PKG_VERSION"),
    );
    assert_eq!(server.requests(), [expected]);
}

#[test]
fn a_given_header_replaces_ours_and_may_be_repeated() {
    let server = Server::ok();
    let headers = ["Host: app.test", "X-A: 1", "x-a:2"].map(|text| text.parse().unwrap());
    ready(
        &headers
            .into_iter()
            .fold(probe(server.url("/")), |probe, header| probe.header(header)),
    );
    let request = &server.requests()[0];
    assert_eq!(request.matches("Host: ").count(), 1);
    assert!(request.contains("Host: app.test\r\n") && request.contains("X-A: 1\r\nX-A: 2\r\n"));
}

#[test]
fn a_bad_header_is_refused_without_being_repeated() {
    for text in [
        "Bearer hunter2",
        "X hunter2: a",
        "A: hunter2\r\nB: c",
        "Content-Length: hunter2",
    ] {
        let error = text.parse::<Header>().unwrap_err().to_string();
        assert!(
            error.contains("header") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_bad_status_list_is_refused() {
    for text in [
        "", "ok", "20", "2000", "200,", "299-200", "0xx", "+20", "2xx-3xx",
    ] {
        assert!(text.parse::<Statuses>().is_err(), "{text}");
    }
}

#[test]
fn only_a_wanted_status_is_ready() {
    let server = Server::new(|request| Reply::new(request[5..8].parse().unwrap(), ""));
    let wanting = |path, list: &str| probe(server.url(path)).status(list.parse().unwrap());
    assert_eq!(ready(&probe(server.url("/204"))), "HTTP 204 No Content");
    assert_eq!(
        not_ready(&probe(server.url("/503"))),
        "HTTP 503 Service Unavailable"
    );
    assert_eq!(ready(&wanting("/401", "2xx, 401")), "HTTP 401 Unauthorized");
    assert_eq!(not_ready(&wanting("/200", "401")), "HTTP 200 OK");
}

#[test]
fn the_text_is_found_across_chunks_of_a_body_that_never_ends() {
    let chunks = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nrea\r\n2\r\ndy\r\n";
    let server = Server::replying([Reply::new(200, "starting"), Reply::Stall(chunks.into())]);
    let probe = probe(server.url("/")).contains("ready");
    assert_eq!(
        not_ready(&probe),
        r#"HTTP 200 OK, but the body does not contain "ready""#
    );
    assert_eq!(ready(&probe), "HTTP 200 OK");
}

#[test]
fn the_body_is_not_awaited_when_no_text_is_wanted() {
    let head = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n";
    let server = Server::replying([Reply::Stall(head.into())]);
    assert_eq!(ready(&probe(server.url("/"))), "HTTP 200 OK");
}

#[test]
fn a_broken_answer_is_described_and_proves_nothing() {
    let huge = format!("HTTP/1.1 200 OK\r\nA: {}\r\n\r\n", "a".repeat(600 << 10));
    for (answer, detail) in [
        ("", "the connection closed before a complete answer"),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nx",
            "closed before a complete answer",
        ),
        ("SSH-2.0-OpenSSH\r\n", "the answer is not usable HTTP/1"),
        (&huge, "the answer is not usable HTTP/1"),
    ] {
        let server = Server::replying([(); 2].map(|()| Reply::Send(answer.into())));
        let probe = probe(server.url("/")).contains("ready");
        for seen in [not_ready(&probe), not_ready(&probe.gone())] {
            assert!(seen.contains(detail), "{seen}");
        }
    }
}

#[test]
fn a_server_may_answer_before_it_is_asked() {
    let port = Port::closed();
    let listener = port.open();
    let server = std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        client.write_all(b"HTTP/1.0 200 OK\n\n").unwrap();
        client
    });
    assert_eq!(
        ready(&probe(format!("http://{}", port.address()))),
        "HTTP 200 OK"
    );
    server.join().unwrap();
}

#[test]
fn redirects_are_followed_and_their_end_is_shown() {
    let server = Server::replying([Reply::redirect("b"), Reply::redirect("/c")]);
    assert_eq!(
        ready(&probe(server.url("/x/a"))),
        format!("HTTP 200 OK from {}", server.url("/c"))
    );
    assert!(server.requests()[1].starts_with("GET /x/b "));
}

#[test]
fn ten_redirects_are_followed_and_no_more() {
    let chain = |length| Server::replying((0..length).map(|_| Reply::redirect("/")));
    let (longest, too_long) = (chain(10), chain(11));
    ready(&probe(longest.url("/")));
    assert!(not_ready(&probe(too_long.url("/"))).starts_with("more than 10 redirects"));
}

#[test]
fn a_redirect_is_the_answer_if_it_is_wanted_or_following_is_off() {
    let server = Server::new(|_| Reply::redirect("/login"));
    assert_eq!(
        not_ready(&probe(server.url("/")).no_redirect()),
        "HTTP 302 Found"
    );
    assert_eq!(
        ready(&probe(server.url("/")).status("302".parse().unwrap())),
        "HTTP 302 Found"
    );
}

#[test]
fn a_redirect_cannot_lead_to_another_kind_of_target() {
    let server = Server::replying([Reply::redirect("file:///etc/passwd")]);
    assert!(not_ready(&probe(server.url("/"))).starts_with("cannot follow the redirect"));
}

#[test]
fn credentials_go_along_within_the_origin_and_no_further() {
    let other = Server::ok();
    let first = Server::replying([Reply::redirect("/next"), Reply::redirect(&other.url("/"))]);
    let url = format!("http://me:p%40ss@{}/", first.address);
    let probe = probe(url).header("X-Key: hunter2".parse().unwrap());
    ready(&probe);
    assert_eq!(first.requests().len(), 2);
    for request in first.requests() {
        assert!(request.contains("Authorization: Basic bWU6cEBzcw==") && request.contains("X-Key"));
    }
    let request = &other.requests()[0];
    assert!(
        !request.contains("Authorization") && !request.contains("X-Key"),
        "{request}"
    );
    let debug = format!("{probe:?}");
    assert!(
        !debug.contains("hunter2") && !debug.contains("p%40ss"),
        "{debug}"
    );
}

#[test]
fn a_stuck_attempt_is_given_up_and_the_next_gets_twice_as_long() {
    let server = Server::replying([Reply::silence(), Reply::Drip]);
    let (clock, probe) = (
        FakeClock::new(),
        probe(server.url("/")).interval(Duration::ZERO),
    );
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| probe.wait(cx).await);
    for limit in [5, 10].map(Duration::from_secs) {
        run_until(&mut runner, server.asked());
        clock.advance(limit - Duration::from_millis(1));
        assert!(runner.step().is_pending());
        assert!(runner.next_wake().unwrap() <= Duration::from_millis(1));
        clock.advance(Duration::from_millis(1));
    }
    let state = block_on(runner).unwrap();
    assert_eq!(
        (state.attempts(), state.ready_after()),
        (3, Some(Duration::from_secs(15)))
    );
}

#[test]
fn an_attempt_that_the_deadline_has_just_cut_off_does_not_hide_the_last_answer() {
    let server = Server::replying([Reply::new(503, ""), Reply::silence()]);
    let (clock, probe) = (
        patient_clock(),
        probe(server.url("/")).interval(Duration::ZERO),
    );
    let limit = Duration::from_millis(100);
    let mut runner =
        TaskRunner::with_clock(clock.clone(), async |cx| probe.wait(cx).await).timeout(limit);
    run_until(&mut runner, server.asked());
    run_until(&mut runner, server.asked());
    clock.advance(limit);
    let error = block_on(runner).unwrap_err().to_string();
    assert!(error.ends_with("(HTTP 503 Service Unavailable)"), "{error}");
}

#[test]
fn a_body_that_cannot_be_read_is_not_gone() {
    for header in [
        "Content-Encoding: gzip",
        "Content-Type: text/plain; charset=UTF-16",
    ] {
        let answer = format!("HTTP/1.1 200 OK\r\n{header}\r\nContent-Length: 2\r\n\r\n??");
        let server = Server::replying([Reply::Send(answer)]);
        let seen = not_ready(&probe(server.url("/")).contains("busy").gone());
        assert!(seen.contains("but the body is"), "{seen}");
    }
}
