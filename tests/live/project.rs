//! A sandbox with a live stack in it, which is taken down however the test ends.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use stepclock_test_support::gate::Process;
use stepclock_test_support::sandbox::Sandbox;

pub(crate) struct Project(Sandbox);

impl Project {
    pub(crate) fn new(stack: &str) -> Self {
        let project = Self(Sandbox::new());
        project.write("stack.yaml", stack);
        project
    }

    /// One service called `it`, whose `pid` is an output.
    pub(crate) fn service(properties: Value) -> Self {
        let it = serde_json::json!({"type": "Local::Service", "properties": properties});
        let outputs = "outputs: {pid: {value: {get_attr: [it, pid]}}}";
        Self::new(&format!("resources: {{it: {it}}}\n{outputs}"))
    }

    /// A copy of an example, which the user of a database can reach.
    pub(crate) fn example(name: &str) -> Self {
        let project = Self(Sandbox::with_examples());
        fs::set_permissions(project.path(""), fs::Permissions::from_mode(0o755)).unwrap();
        let unpack = format!("cd examples/stacks/{name} && rm -rf var && cp -R . ../../..");
        project.run(&unpack).exits(0);
        project
    }

    /// Waits until a line succeeds.
    #[track_caller]
    pub(crate) fn until(&self, line: &str) {
        let mut wait = self.shell("exec stepclock wait -q -t 60 \"cmd:$LINE\"");
        let waited = wait.env("LINE", line).output().unwrap();
        assert!(
            waited.status.success(),
            "{line}\n{}",
            self.run("stepclock status; stepclock logs").stdout
        );
    }

    /// The status and the reason of a resource.
    pub(crate) fn status(&self, path: &str) -> String {
        let one = &self.run("stepclock status --json").json()["resources"][path];
        let words = ["status", "reason"].map(|key| one[key].as_str().unwrap_or("none"));
        words.join(" ").trim().to_owned()
    }

    /// What `ps` says of one service.
    #[track_caller]
    pub(crate) fn ps(&self, path: &str) -> Value {
        self.run(&format!("stepclock ps --json {path}"))
            .exits(0)
            .json()[0]
            .clone()
    }

    /// The state of each service, in order of path.
    pub(crate) fn states(&self) -> String {
        self.get("stepclock ps | awk 'NR > 1 {print $1 \"=\" $2}' | xargs")
    }

    #[track_caller]
    pub(crate) fn until_state(&self, path: &str, state: &str) {
        self.until(&format!("stepclock ps {path} | grep -q ' {state} '"));
    }

    /// The process that `ps` shows.
    #[track_caller]
    pub(crate) fn process_of(&self, path: &str) -> Process {
        Process::new(&self.ps(path)["pid"].to_string())
    }

    /// The process whose id is the output of this name.
    #[track_caller]
    pub(crate) fn process(&self, output: &str) -> Process {
        Process::new(&self.get(&format!("stepclock output {output}")))
    }

    pub(crate) fn supervisor(&self) -> Process {
        Process::new(&self.run("stepclock status --json").json()["holder"]["pid"].to_string())
    }

    /// The processes that work in its folder, keepers among them.
    pub(crate) fn processes(&self) -> Vec<String> {
        let home = fs::canonicalize(self.path("")).unwrap();
        let all = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path());
        let ours =
            all.filter(|it| fs::read_link(it.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&home)));
        let lines = ours.filter_map(|it| fs::read_to_string(it.join("cmdline")).ok());
        lines.map(|line| line.replace('\0', " ")).collect()
    }

    /// A keeper may still be on its way out, having let go of its command.
    #[track_caller]
    pub(crate) fn assert_nothing_runs(&self) {
        let mut left = self.processes();
        left.retain(|line| !line.is_empty() && !line.ends_with(" keeper "));
        assert_eq!(left, [""; 0]);
    }
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.run("rm -f var/*.hold; stepclock down -q --keep-going -t 60");
    }
}
