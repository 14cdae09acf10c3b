//! A task that calls a tokio-based client. The program awaits it inside tokio, and the tests run
//! the same task, against the same real server, on a fake clock.
//!
//! ```text
//! cargo run --example on_tokio
//! ```

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use stepclock::{Cx, TaskRunner};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// The client. It knows nothing of stepclock.
async fn ask_status(server: SocketAddr) -> io::Result<String> {
    let (mut stream, mut status) = (TcpStream::connect(server).await?, String::new());
    stream.read_to_string(&mut status).await?;
    Ok(status)
}

async fn until_ready(cx: &Cx, server: SocketAddr) -> io::Result<()> {
    loop {
        // `try_io` lets an interrupt through, and holds a fake clock still until the socket answers.
        let status = cx.try_io(ask_status(server)).await?;
        if status == "ready" {
            return Ok(());
        }
        cx.note(status);
        cx.tick().await?;
    }
}

/// Starts a server that is ready once it has been asked so many times.
async fn start_server(stages: usize) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        let starting = (1..=stages).map(|stage| format!("starting, stage {stage}"));
        for status in starting.chain(["ready".to_owned()]) {
            let (mut stream, _) = listener.accept().await?;
            stream.write_all(status.as_bytes()).await?;
        }
        io::Result::Ok(())
    });
    Ok(address)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let server = start_server(3).await?;
    let runner = TaskRunner::new(async move |cx| until_ready(cx, server).await)
        .name("server")
        .poll_interval(Duration::from_millis(200))
        .timeout(Duration::from_secs(60))
        .on_event(|event| println!("{event}"));
    tokio::spawn(runner).await?
}

#[cfg(test)]
mod tests {
    use stepclock::FakeClock;

    use super::*;

    async fn rehearse(stages: usize) -> (io::Result<()>, Duration) {
        let (server, clock) = (start_server(stages).await.unwrap(), FakeClock::new());
        let mut runner =
            TaskRunner::with_clock(clock.clone(), async |cx| until_ready(cx, server).await)
                .poll_interval(Duration::from_mins(1))
                .timeout(Duration::from_hours(1));
        (runner.run_async().await, clock.elapsed())
    }

    #[tokio::test]
    async fn only_the_pauses_take_fake_time() {
        let (result, elapsed) = rehearse(3).await;
        assert_eq!((result.unwrap(), elapsed), ((), Duration::from_mins(3)));
    }

    #[tokio::test]
    async fn a_server_that_stays_slow_times_out_with_its_last_answer() {
        let error = rehearse(1000).await.0.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert!(error.to_string().contains("(starting, stage 60)"));
    }

    #[test]
    fn the_program_runs_on_the_real_clock() {
        main().unwrap();
    }
}
