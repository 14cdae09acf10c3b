//! What `--state` names: a folder, or a PostgreSQL database.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Once;

use stepclock::TaskRunner;
use stepclock_engine::{Error, Store, StoreError};

use crate::console::{Console, Label};
use crate::exit::Fatal;

/// What a URL of libpq, or its list of settings, may begin with.
const DATABASE_WORDS: &[&str] = &[
    "postgres",
    "postgresql",
    "application_name",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "passfile",
    "port",
    "service",
    "sslmode",
    "user",
];

pub(crate) enum State {
    Folder(PathBuf),
    /// Its URL, which may hold a password.
    Database(String),
}

impl State {
    /// Whatever looks like a way to name a database is never made into a folder, or quoted.
    pub(crate) fn parse(given: &Path) -> Result<Self, Fatal> {
        let text = given.to_string_lossy();
        let first_word = text
            .trim()
            .split([':', '='])
            .next()
            .filter(|word| *word != text.trim());
        if text.contains("://")
            || text.contains("password=")
            || first_word.is_some_and(|it| DATABASE_WORDS.contains(&it))
        {
            Ok(Self::Database(text.into_owned()))
        } else if text.is_empty() {
            Err(Fatal::usage("--state is empty"))
        } else {
            Ok(Self::Folder(given.to_owned()))
        }
    }

    /// As [`open`](Self::open), and shows its warnings if this process has not yet.
    pub(crate) fn open_and_warn(&self) -> Result<Store, Fatal> {
        static WARNED: Once = Once::new();
        let store = self.open()?;
        WARNED.call_once(|| {
            for warning in store.warnings() {
                Console::new(false).say(Label::Warning, warning);
            }
        });
        Ok(store)
    }

    pub(crate) fn open(&self) -> Result<Store, Fatal> {
        let opened = match self {
            Self::Folder(folder) => TaskRunner::new(async |cx| Store::open(cx, folder).await).run(),
            Self::Database(url) => {
                let folder = local_folder()?;
                TaskRunner::new(async |cx| Store::connect(cx, url, folder).await).run()
            }
        };
        opened.map_err(refusal)
    }

    /// As [`open`](Self::open), but it makes no folder of state.
    pub(crate) fn open_existing(&self) -> Result<Option<Store>, Fatal> {
        match self {
            Self::Folder(folder) => {
                let open = TaskRunner::new(async |cx| Store::open_existing(cx, folder).await).run();
                open.map_err(refusal)
            }
            Self::Database(_) => self.open_and_warn().map(Some),
        }
    }
}

fn refusal(error: Error) -> Fatal {
    match error {
        Error::Store(StoreError::Url(_)) => Fatal::usage(error),
        _ => Fatal::failure(error),
    }
}

/// Where this machine keeps logs, and the records of commands, for stacks in a database. The
/// default has the host's name in it, since machines may share a home folder.
fn local_folder() -> Result<PathBuf, Fatal> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .replace('/', "_");
    let states = variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
    let default = states.map(|states| states.join("stepclock").join(host));
    (variable("STEPCLOCK_FOLDER").or(default)).ok_or_else(|| {
        Fatal::usage("there is no home folder to keep logs in; set STEPCLOCK_FOLDER")
    })
}
