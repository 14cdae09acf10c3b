//! A scratch folder in which shell lines find the `stepclock` under test.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command whose stderr can be read while it runs. Dropping it kills it.
pub struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    seen: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With a copy of the example stacks, without any state that they have where they are.
    pub fn with_examples() -> Self {
        let sandbox = Self::new();
        let stacks = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/stacks");
        let copy = "mkdir examples && cp -R \"$STACKS\" examples && rm -rf examples/*/*/.stepclock";
        Running::new({
            let mut command = sandbox.shell(copy);
            command.env("STACKS", stacks);
            command
        })
        .finish()
        .exits(0);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes `cert.pem` and `key.pem`, self-signed for loopback.
    #[cfg(feature = "tls")]
    pub fn make_certificate(&self) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        self.write("cert.pem", made.cert.pem());
        self.write("key.pem", made.signing_key.serialize_pem());
    }

    /// The line under `sh`, with none of the developer's proxies or other settings.
    pub fn shell(&self, line: &str) -> Command {
        let binary =
            env::var_os("CARGO_BIN_EXE_stepclock").expect("cargo names the binary for a test");
        let binaries = Path::new(&binary).parent().unwrap();
        let ours = self.0.path().display();
        let path = env::var("PATH").unwrap();
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", line])
            .current_dir(&self.0)
            .stdin(Stdio::null())
            .env_clear();
        command.env("PATH", format!("{}:{ours}:{path}", binaries.display()));
        command
    }

    /// Starts one command in the shell's place, so that Unix signals reach it.
    pub fn start(&self, line: &str) -> Running {
        Running::new(self.shell(&format!("exec {line}")))
    }

    pub fn run(&self, line: &str) -> Ran {
        Running::new(self.shell(line)).finish()
    }

    /// What a line that must succeed prints.
    #[track_caller]
    pub fn get(&self, line: &str) -> String {
        self.run(line).exits(0).stdout.trim().to_owned()
    }

    /// Starts `stepclock wait --json`, and gives its URL too.
    pub fn listen(&self, options: &str) -> (Running, String) {
        let mut waiter = self.start(&format!(
            "stepclock wait --json -t 60 --url-file url {options}"
        ));
        waiter.read_until("curl");
        (waiter, self.read("url").trim().to_owned())
    }
}

impl Running {
    pub fn new(mut command: Command) -> Self {
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self {
            child,
            stderr,
            seen: String::new(),
        }
    }

    /// Reads stderr up to the next line that has this text, and gives that line.
    pub fn read_until(&mut self, text: &str) -> String {
        loop {
            let mut line = String::new();
            let length = self.stderr.read_line(&mut line).unwrap();
            assert!(
                length > 0,
                "it ended without printing {text:?}:\n{}",
                self.seen
            );
            self.seen += &line;
            if line.contains(text) {
                return line;
            }
        }
    }

    pub fn kill(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let mut pipe = self.child.stdout.take().unwrap();
        let stdout = std::thread::spawn(move || std::io::read_to_string(&mut pipe).unwrap());
        self.stderr.read_to_string(&mut self.seen).unwrap();
        let code = self.child.wait().unwrap().code();
        Ran {
            code,
            stdout: stdout.join().unwrap(),
            stderr: self.seen.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(
            self.code,
            Some(code),
            "stdout:\n{}stderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stderr.contains(text),
            "{text:?} is not in:\n{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(
            !self.stderr.contains(text),
            "{text:?} is in:\n{}",
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Text with what differs from run to run replaced: ports, tokens and measured times.
pub fn steady(text: &str) -> String {
    let text = replace_after(text, "127.0.0.1:", "PORT", |c| c.is_ascii_digit());
    let text = replace_after(&text, "/v1/signal/", "TOKEN", |c| c.is_ascii_hexdigit());
    let lines = text
        .lines()
        .map(|line| match line.trim_start().split(' ').next() {
            Some("timeout") => line.to_owned(),
            _ => replace_after(line, " after ", "TIME", |c| {
                c.is_ascii_digit() || ".ms".contains(c)
            }),
        });
    lines
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect()
}

pub fn replace_after(text: &str, mark: &str, with: &str, is_part: fn(char) -> bool) -> String {
    let mut pieces = text.split(mark);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        match piece.trim_start_matches(is_part) {
            rest if rest == piece => format!("{done}{mark}{piece}"),
            rest => format!("{done}{mark}{with}{rest}"),
        }
    })
}
