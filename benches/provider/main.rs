//! How soon an apply ends, with real OpenTofu on the path.
//!
//! It times the last signal, and Ctrl-C, until the tool has exited. The peer is the same
//! configuration with a built-in resource that stores as much, and whose provisioner waits for a pipe.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::{Pid, Signal, kill_process};
use stepclock_benches::{Goal, Options, Table, build_provider, interleave};
use stepclock_test_support::consul::request;
use stepclock_test_support::postgres::free_port;
use tempfile::TempDir;

struct Project {
    folder: TempDir,
    port: u16,
    size: usize,
}

fn main() {
    let options = Options::from_args();
    if !options.wants("provider") {
        return;
    }
    let provider = build_provider(if options.tiny { "dev" } else { "release" });
    let (table, rounds) = (Table::of_times(), options.rounds(9));
    for size in [3, options.size(1000)] {
        let project = Project::new(&provider, size);
        let [ours, theirs, interrupted] = interleave(
            rounds,
            [
                &mut || project.time_last_signal(),
                &mut || project.time_pipe(),
                &mut || project.time_interrupt(),
            ],
        );
        let work = format!("from the last of {size} signals to the end of the apply");
        table.row(&work, ours, "a provisioner that ends", theirs, Goal::None);
        let beyond = (ours.median - theirs.median) / 1e6;
        table.remark(
            "beyond the tool's own time",
            &format!("{beyond:.0} ms; the goal is 100 ms"),
        );
        table.remark(
            "from Ctrl-C to the end",
            &format!("{:.0} ms; the goal is 1 s", interrupted.median / 1e6),
        );
    }
}

impl Project {
    fn new(provider: &Path, size: usize) -> Self {
        let project = Self {
            folder: TempDir::new().unwrap(),
            port: free_port(),
            size,
        };
        let folder = project.folder.path();
        let installed = Command::new(provider)
            .arg("install")
            .env("HOME", folder)
            .output()
            .unwrap();
        fs::write(folder.join("versions.tf"), installed.stdout).unwrap();
        mknodat(
            CWD,
            folder.join("pipe"),
            FileType::Fifo,
            Mode::RUSR | Mode::WUSR,
            0,
        )
        .unwrap();
        assert!(project.tofu(&["init"]).status().unwrap().success());
        project
    }

    fn tofu(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("tofu");
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env("HOME", self.folder.path())
            .env("CHECKPOINT_DISABLE", "1");
        command.stdout(Stdio::null());
        command
    }

    fn apply(&self, last_resource: &str) -> Child {
        let Self { port, size, .. } = self;
        let text = format!(
            r#"provider "stepclock" {{ listen = "127.0.0.1:{port}" }}
            locals {{ ids = [for n in range({size}) : "m${{n}}"] }}
            resource "stepclock_handle" "a" {{
              provisioner "local-exec" {{ command = "echo ${{self.url}} >url" }}
            }}
            {last_resource}"#
        );
        fs::write(self.folder.path().join("main.tf"), text).unwrap();
        let _ = fs::remove_file(self.folder.path().join("terraform.tfstate"));
        let mut command = self.tofu(&["apply", "-auto-approve"]);
        command
            .env("TF_LOG_PROVIDER", "INFO")
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Gives an apply whose wait has begun.
    fn start_waiting(&self) -> Child {
        let mut apply = self.apply("resource \"stepclock_wait\" \"a\" {\n url = stepclock_handle.a.url\n expect = local.ids\n}\n");
        let mut lines = BufReader::new(apply.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("reported success")));
        apply
    }

    fn time_last_signal(&self) -> f64 {
        let apply = self.start_waiting();
        let url = fs::read_to_string(self.folder.path().join("url")).unwrap();
        let line = format!("POST {}", url[url.find("/v1/").unwrap()..].trim());
        let send = |number| {
            let body =
                format!(r#"{{"status": "SUCCESS", "id": "m{number}", "data": "m{number}"}}"#);
            assert!(request(self.port, &line, &body).unwrap().is_ok());
        };
        for number in 1..self.size {
            send(number);
        }
        time_to_end(apply, 0, || send(0))
    }

    fn time_interrupt(&self) -> f64 {
        let apply = self.start_waiting();
        let id = Pid::from_child(&apply);
        time_to_end(apply, 1, || kill_process(id, Signal::INT).unwrap())
    }

    fn time_pipe(&self) -> f64 {
        let apply = self.apply(
            r#"resource "terraform_data" "a" {
              depends_on = [stepclock_handle.a]
              triggers_replace = [local.ids, zipmap(local.ids, local.ids)]
              provisioner "local-exec" { command = "read line <pipe" }
            }
            "#,
        );
        let mut pipe = File::create(self.folder.path().join("pipe")).unwrap();
        time_to_end(apply, 0, || pipe.write_all(b"\n").unwrap())
    }
}

fn time_to_end(mut apply: Child, code: i32, cause: impl FnOnce()) -> f64 {
    let began = Instant::now();
    cause();
    let mut log = String::new();
    apply
        .stderr
        .take()
        .unwrap()
        .read_to_string(&mut log)
        .unwrap();
    assert_eq!(apply.wait().unwrap().code(), Some(code), "{log}");
    began.elapsed().as_nanos() as f64
}
