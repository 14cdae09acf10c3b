//! The command that starts a keeper, which keeps working after an upgrade has removed its file.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use crate::command::{Command, Output, Program};
use crate::resource::host::open_folder::identity;

#[derive(Debug)]
pub(super) struct Launcher {
    command: Command,
    /// The file of this very program, if that is what it starts.
    own_file: Option<OsString>,
}

impl Launcher {
    pub(super) fn new(command: Command) -> Self {
        let own_file = env::current_exe().ok().map(OsString::from);
        let is_started =
            |file: &OsString| matches!(&command.program, Program::Direct(it) if it == file);
        Self {
            own_file: own_file.filter(is_started),
            command: command.output(Output::Capture),
        }
    }

    /// Whether a keeper that is started now has the same version as this program.
    pub(super) fn starts_this_program(&self) -> bool {
        let file = self.own_file.as_ref().and_then(|it| identity(it.as_ref()));
        file.is_some() && file == identity("/proc/self/exe".as_ref())
    }

    pub(super) fn command(&self) -> Command {
        let mut command = self.command.clone();
        let is_gone = |file: &&OsString| !Path::new(file).exists();
        if let Some(file) = self.own_file.as_ref().filter(is_gone) {
            // Linux keeps a program's file for as long as it runs.
            let running = OsString::from(format!("/proc/{}/exe", std::process::id()));
            for (_, value) in command.env.iter_mut().filter(|(_, value)| value == file) {
                value.clone_from(&running);
            }
            command.program = Program::Direct(running);
        }
        command
    }
}
