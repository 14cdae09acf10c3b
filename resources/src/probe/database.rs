//! Asks a PostgreSQL or a Redis server whether it accepts work.

use std::io::{self, ErrorKind};
use std::net::TcpStream;

use async_io::Async;
use futures_lite::io::BufReader;
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use percent_encoding::percent_decode_str;
use stepclock::Cx;
use url::Url;

use super::target::endpoint;
use crate::net::{self, Endpoint, Fault, Stage, describe};
use crate::text::shortened;

/// The most that is read of an answer.
const MAX_ANSWER_BYTES: u64 = 16 << 10;
const MAX_REASON_CHARS: usize = 200;

const POSTGRES_PROTOCOL_3: u32 = 3 << 16;
/// The SQLSTATE of a server that is starting, recovering or shutting down.
const CANNOT_CONNECT_NOW: &[u8] = b"57P03";

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Database {
    endpoint: Endpoint,
    server: Server,
}

#[derive(Clone, PartialEq, Eq)]
enum Server {
    Postgres {
        user: String,
        database: String,
    },
    /// The arguments of `AUTH`, if the URL has a password.
    Redis {
        credentials: Vec<String>,
    },
}

/// What the server has said.
enum Answer {
    Ready,
    NotReady(String),
}

impl Database {
    pub(super) fn postgres(text: &str) -> Result<Self, String> {
        let (url, endpoint) = parse(text, 5432)?;
        for (name, value) in url.query_pairs() {
            match (&*name, &*value) {
                ("host" | "hostaddr" | "port" | "service", _) => {
                    return Err(format!(
                        "{name}= is not supported; write postgres://HOST:PORT"
                    ));
                }
                ("sslmode", "require" | "verify-ca" | "verify-full") => {
                    return Err(
                        "the check uses no TLS and sends no password; leave sslmode out".into(),
                    );
                }
                _ => {}
            }
        }
        let user = decoded(url.username())?;
        let server = Server::Postgres {
            user: if user.is_empty() {
                "postgres".into()
            } else {
                user
            },
            database: decoded(url.path().trim_start_matches('/'))?,
        };
        Ok(Self { endpoint, server })
    }

    pub(super) fn redis(text: &str) -> Result<Self, String> {
        let (url, endpoint) = parse(text, 6379)?;
        // As for redis-cli, a word with no colon before the `@` is a password.
        let words = [url.username(), url.password().unwrap_or_default()];
        let given = words.into_iter().filter(|word| !word.is_empty());
        let credentials = given.map(decoded).collect::<Result<_, _>>()?;
        let server = Server::Redis { credentials };
        Ok(Self { endpoint, server })
    }

    /// A server that is not ready is not gone either.
    pub(super) async fn ask(&self, cx: &Cx) -> Result<String, Fault> {
        let stream = net::connect(cx, &self.endpoint).await?;
        let exchange = async {
            match &self.server {
                Server::Postgres { user, database } => ask_postgres(stream, user, database).await,
                Server::Redis { credentials } => ask_redis(stream, credentials).await,
            }
        };
        match Stage::Answer.io(cx, exchange).await? {
            Ok(Answer::Ready) => Ok("accepting connections".into()),
            Ok(Answer::NotReady(reason)) => {
                Err(Fault::Unclear(shortened(&reason, MAX_REASON_CHARS)))
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Fault::Unclear(
                "connected, but it closed the connection".into(),
            )),
            Err(error) => Err(Fault::Unclear(describe(&error))),
        }
    }
}

fn parse(text: &str, default_port: u16) -> Result<(Url, Endpoint), String> {
    let url = Url::parse(text).map_err(|error| error.to_string())?;
    if url.fragment().is_some() || url.path().contains('@') {
        return Err("in a password, write # as %23 and / as %2F".into());
    }
    let host = url.host_str().ok_or("the host is missing")?;
    let endpoint = endpoint(&format!("{host}:{}", url.port().unwrap_or(default_port)))?;
    Ok((url, endpoint))
}

fn decoded(part: &str) -> Result<String, String> {
    let text = percent_decode_str(part).decode_utf8_lossy();
    if text.contains('\0') {
        return Err("it has a NUL in it".into());
    }
    Ok(text.into_owned())
}

/// As for `pg_isready`, any answer to a login but [`CANNOT_CONNECT_NOW`] shows a server that is up.
async fn ask_postgres(
    mut stream: Async<TcpStream>,
    user: &str,
    database: &str,
) -> io::Result<Answer> {
    let parameters = format!("user\0{user}\0database\0{database}\0\0");
    let length = 8 + parameters.len() as u32;
    let startup = [
        &length.to_be_bytes(),
        &POSTGRES_PROTOCOL_3.to_be_bytes(),
        parameters.as_bytes(),
    ];
    stream.write_all(&startup.concat()).await?;

    let mut header = [0; 5];
    stream.read_exact(&mut header).await?;
    let [kind, length @ ..] = header;
    let length = u64::from(u32::from_be_bytes(length));
    if !matches!(kind, b'R' | b'E') || !(8..=MAX_ANSWER_BYTES).contains(&length) {
        return Ok(Answer::NotReady("the answer is not PostgreSQL's".into()));
    }
    let mut body = vec![0; length as usize - 4];
    stream.read_exact(&mut body).await?;
    if kind == b'R' {
        if body == [0; 4] {
            // It has let us in. Without a goodbye, it would log a broken connection.
            let _ = stream.write_all(b"X\0\0\0\x04").await;
            let _ = stream.take(MAX_ANSWER_BYTES).read_to_end(&mut body).await;
        }
        return Ok(Answer::Ready);
    }
    let field = |name: &[u8]| {
        body.split(|&byte| byte == 0)
            .find_map(|it| it.strip_prefix(name))
    };
    if field(b"C").is_some_and(|state| state != CANNOT_CONNECT_NOW) {
        return Ok(Answer::Ready);
    }
    let message = field(b"M").unwrap_or(b"it refuses connections");
    Ok(Answer::NotReady(
        String::from_utf8_lossy(message).into_owned(),
    ))
}

/// A server that wants a password says so before it says that it is loading. So a password is sent
/// if there is one, but a refusal of it does not count against the server.
async fn ask_redis(mut stream: Async<TcpStream>, credentials: &[String]) -> io::Result<Answer> {
    let mut request = String::new();
    if !credentials.is_empty() {
        request += &format!("*{}\r\n$4\r\nAUTH\r\n", credentials.len() + 1);
        for word in credentials {
            request += &format!("${}\r\n{word}\r\n", word.len());
        }
    }
    request += "*1\r\n$4\r\nPING\r\n";
    stream.write_all(request.as_bytes()).await?;

    let mut lines = BufReader::new(stream.take(MAX_ANSWER_BYTES));
    let mut line = Vec::new();
    if !credentials.is_empty() {
        lines.read_until(b'\n', &mut Vec::new()).await?;
    }
    if lines.read_until(b'\n', &mut line).await? == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let line = String::from_utf8_lossy(line.trim_ascii_end());
    Ok(match line.split(' ').next().unwrap_or_default() {
        "+PONG" | "-NOAUTH" | "-NOPERM" => Answer::Ready,
        code if code.starts_with('-') => Answer::NotReady(line[1..].to_owned()),
        _ => Answer::NotReady("the answer is not Redis's".into()),
    })
}
