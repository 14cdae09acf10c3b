//! A sandbox with a stack in it, whose services are stopped however the test ends.

use std::ops::Deref;

use stepclock_test_support::gate::Process;
use stepclock_test_support::sandbox::Sandbox;

pub(crate) struct Project(Sandbox);

impl Project {
    /// `resources` is the inside of a flow map.
    pub(crate) fn new(resources: &str) -> Self {
        let project = Self(Sandbox::new());
        project.set("stack.yaml", resources);
        project.write("runs", "");
        project
    }

    pub(crate) fn set(&self, file: &str, resources: &str) {
        std::fs::create_dir_all(self.path(file).with_file_name("")).unwrap();
        self.write(file, format!("resources: {{{resources}}}"));
    }

    /// The process whose id is in a file.
    pub(crate) fn process(&self, file: &str) -> Process {
        Process::new(&self.read(file))
    }

    pub(crate) fn supervisor(&self, folder: &str) -> Process {
        let status = self.run(&format!("cd {folder}; stepclock status --json"));
        Process::new(&status.json()["holder"]["pid"].to_string())
    }
}

pub(crate) fn command(name: &str, properties: &str) -> String {
    format!("{name}: {{type: Local::Command, properties: {{{properties}}}}},")
}

pub(crate) fn service(name: &str, properties: &str) -> String {
    format!("{name}: {{type: Local::Service, properties: {{{properties}}}}},")
}

pub(crate) fn file(name: &str, properties: &str) -> String {
    format!("{name}: {{type: Local::File, properties: {{{properties}}}}},")
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.run("for it in .stepclock */.stepclock; do stepclock down -q -t 20 --state $it; done");
    }
}
