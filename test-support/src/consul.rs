//! A Consul agent of one's own on loopback, and a bare HTTP client.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub struct Agent {
    /// For HTTP, for its server and for gossip.
    ports: [u16; 3],
    settings: &'static [&'static str],
    process: Option<Child>,
}

pub struct Reply {
    pub head: String,
    pub body: String,
}

impl Agent {
    /// With these settings in HCL, beside those that keep it to itself.
    pub fn new(settings: &'static [&'static str]) -> Self {
        for _ in 0..5 {
            let held = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            let mut agent = Self {
                ports: held.map(|listener| listener.local_addr().unwrap().port()),
                settings,
                process: None,
            };
            if agent.start() {
                return agent;
            }
        }
        panic!("Consul does not start");
    }

    /// Starts it with no data. It gives `false` if it exits, as it does if a port is taken.
    #[allow(clippy::disallowed_methods, reason = "it waits for a real process")]
    pub fn start(&mut self) -> bool {
        let [http, server, gossip] = self.ports;
        let options = format!(
            "agent -dev -log-level=err -node=test -bind=127.0.0.1 -client=127.0.0.1 \
             -http-port={http} -server-port={server} -serf-lan-port={gossip} -serf-wan-port=-1 \
             -dns-port=-1 -grpc-port=-1 -hcl=disable_update_check=true \
             -hcl=disable_anonymous_signature=true -hcl=connect{{enabled=false}}"
        );
        let mut command = Command::new("consul");
        command.args(options.split(' '));
        command.args(self.settings.iter().map(|it| format!("-hcl={it}")));
        command.env("CHECKPOINT_DISABLE", "1").stdout(Stdio::null());
        let process = command.spawn().expect("cannot run consul");
        let process = self.process.insert(process);
        let leader = format!("127.0.0.1:{server}");
        while process.try_wait().unwrap().is_none() {
            let reply = request(http, "GET /v1/status/leader", "");
            if reply.is_ok_and(|reply| reply.body.contains(&leader)) {
                return true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        false
    }

    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    /// Makes a request, such as `PUT /v1/kv/a`, that must succeed.
    pub fn ask(&self, line: &str, body: &str) -> Reply {
        let reply = request(self.port(), line, body).unwrap();
        assert!(reply.is_ok(), "{line}: {}\n{}", reply.head, reply.body);
        reply
    }

    pub fn put(&self, key: &str, value: &str) {
        self.ask(&format!("PUT /v1/kv/{key}"), value);
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Reply {
    pub fn is_ok(&self) -> bool {
        self.head.split(' ').nth(1) == Some("200")
    }
}

pub fn request(port: u16, line: &str, body: &str) -> io::Result<Reply> {
    request_with(port, line, "", body)
}

/// Each of the `headers` ends with a line break.
pub fn request_with(port: u16, line: &str, headers: &str, body: &str) -> io::Result<Reply> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(90)))?;
    let length = body.len();
    let message = format!("{line} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n{body}");
    stream.write_all(message.as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply
        .split_once("\r\n\r\n")
        .ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(Reply {
        head: head.into(),
        body: body.into(),
    })
}
