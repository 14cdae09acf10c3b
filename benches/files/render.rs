//! `stepclock render` beside `vault agent`, which has consul-template inside.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use stepclock_benches::{Goal, Options, Table, interleave};
use stepclock_test_support::consul::Agent;
use stepclock_test_support::vault::{ROOT_TOKEN, Vault};

use crate::REST;
use crate::project::{Folder, mib};

/// A process that renders one key to the file `out`.
struct Renderer<'a> {
    agent: &'a Agent,
    key: &'a str,
    process: Child,
    folder: Folder,
}

impl<'a> Renderer<'a> {
    fn start(agent: &'a Agent, key: &'a str, mut command: Command, config: &str) -> Self {
        let folder = Folder::new();
        agent.put(key, "first");
        let template = format!(
            "template {{\n contents = \"{{{{ key `{key}` }}}}\"\n destination = \"out\"\n}}\n"
        );
        fs::write(folder.path("config.hcl"), format!("{config}{template}")).unwrap();
        fs::write(folder.path("token"), ROOT_TOKEN).unwrap();
        command
            .args(["-config", "config.hcl"])
            .current_dir(folder.path(""));
        command.env("CONSUL_HTTP_ADDR", agent.address());
        let mut process = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while !folder.path("out").exists() {
            assert!(
                process.try_wait().unwrap().is_none(),
                "{command:?} has ended"
            );
            thread::sleep(REST);
        }
        Self {
            agent,
            key,
            process,
            folder,
        }
    }

    fn time(&self) -> f64 {
        let (nanos, value) = self.folder.time(self.agent, self.key, "out");
        assert_eq!(fs::read_to_string(self.folder.path("out")).unwrap(), value);
        nanos
    }
}

impl Drop for Renderer<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn compare(stepclock: &Path, agent: &Agent, table: &Table, options: &Options) {
    let vault = Vault::start();
    let mut ours = Command::new(stepclock);
    ours.arg("render");
    let ours = Renderer::start(agent, "ours", ours, "");
    let mut theirs = Command::new("vault");
    theirs.arg("agent");
    let theirs = Renderer::start(agent, "theirs", theirs, &vault.agent_config("token"));

    let [our_time, their_time] = interleave(
        options.rounds(60),
        [&mut || ours.time(), &mut || theirs.time()],
    );
    let work = "`stepclock render`: a write to Consul, until the file is renamed";
    table.row(
        work,
        our_time,
        "`vault agent`",
        their_time,
        Goal::Within(1.0),
    );
    for (label, what) in [
        ("VmRSS:", "resident"),
        ("RssAnon:", "resident, less the program's file"),
    ] {
        let [ours, theirs] = [&ours, &theirs].map(|it| mib(&it.process, label));
        let remark = format!(
            "{ours:.1} MiB beside {theirs:.1} MiB, or {:.2}x; the goal is a third",
            ours / theirs
        );
        table.remark(&format!("its memory afterwards, {what}"), &remark);
    }
}
