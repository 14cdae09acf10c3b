//! `stepclock render`: consul-template's command line, in front of the engine.
//!
//! Its [`args`] and its config files ([`hcl`]) give a [`config`]. That becomes a [`stack`], which a
//! [`session`] runs on a store in memory.

mod args;
mod child;
mod config;
mod dry;
mod hcl;
mod job;
mod reporter;
mod session;
mod signals;
mod stack;

use std::fs;
use std::path::PathBuf;

use stepclock_engine::Store;

pub(crate) use self::args::{RenderArgs, with_two_dashes};
use self::job::Job;
use self::signals::{Ending, Signals};
use crate::console::print;
use crate::exit::{Exit, Fatal};

pub(crate) fn run(args: &RenderArgs) -> Result<Exit, Fatal> {
    let Some(mut job) = Job::load(args)? else {
        return Ok(Exit::Usage);
    };
    if args.is_set("print-stack")? {
        return print(job.stack_file().as_bytes()).map(|()| Exit::Success);
    }
    if args.is_set("parse-only")? {
        return Ok(Exit::Success);
    }
    let mut signals = Signals::catch(&job.config)?;
    let _pid_file = job
        .config
        .pid_file
        .clone()
        .map(PidFile::write)
        .transpose()?;
    // It outlasts a reload, so that a command which has yet to succeed is not forgotten.
    let store = Store::memory();
    loop {
        // A config that is wrong leaves the one that is running in place.
        let reload = || {
            Job::load(args).unwrap_or_else(|fatal| {
                fatal.report();
                None
            })
        };
        match signals.run(&job, &store, reload)? {
            Ending::Exit(exit) => return Ok(exit),
            Ending::Reload(next) => job = *next,
        }
    }
}

/// Is removed when it is dropped.
struct PidFile(PathBuf);

impl PidFile {
    fn write(path: PathBuf) -> Result<Self, Fatal> {
        let written = fs::write(&path, std::process::id().to_string());
        written
            .map_err(|error| Fatal::failure(format!("cannot write {}: {error}", path.display())))?;
        Ok(Self(path))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        // Nothing is left to do about a failure.
        let _ = fs::remove_file(&self.0);
    }
}
