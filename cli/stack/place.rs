//! Finding the state of the stack that is meant.

use std::ffi::OsString;
use std::path::Path;

use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Engine, Error, StackStatus, Store};
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::{DEFAULT_FILE, PlaceArgs};
use crate::arguments;
use crate::exit::Fatal;
use crate::state::State;

impl PlaceArgs {
    /// The folder of the stack file.
    pub(super) fn folder(&self) -> &Path {
        self.file.file.parent().unwrap_or(Path::new(""))
    }

    fn state(&self) -> Result<State, Fatal> {
        match &self.state {
            Some(state) => State::parse(state),
            None if self.file.file.is_dir() => {
                let file = self.file.file.join("stack.yaml");
                Err(Fatal::usage(format!(
                    "-f takes a file, such as {}",
                    file.display()
                )))
            }
            None => Ok(State::Folder(self.folder().join(".stepclock"))),
        }
    }

    pub(super) fn engine(&self, store: Store, types: &Types) -> Engine {
        Engine::new(store, types.clone()).name(&self.name)
    }

    /// The engine, on a state that is made if there is none.
    pub(super) fn open(&self, types: &Types) -> Result<Engine, Stop> {
        Ok(self.engine(self.state()?.open_and_warn()?, types))
    }

    /// The engine, if there is any state. It creates nothing.
    pub(super) fn existing(&self, types: &Types) -> Result<Option<Engine>, Stop> {
        let store = self.state()?.open_existing()?;
        Ok(store.map(|store| self.engine(store, types)))
    }

    /// The engine and the stack, if that has ever been run.
    pub(super) fn find(&self, types: &Types) -> Result<Option<(Engine, StackStatus)>, Stop> {
        let Some(engine) = self.existing(types)? else {
            return Ok(None);
        };
        self.refuse_missing_file(&engine)?;
        let status = finish(async |cx| engine.status(cx).await)?;
        Ok(status.map(|status| (engine, status)))
    }

    /// `-f` only leads to the state here, so a slip in it would pick the stack that is beside it.
    fn refuse_missing_file(&self, engine: &Engine) -> Result<(), Stop> {
        let file = &self.file.file;
        let is_given = |word: &OsString| word.as_encoded_bytes().ends_with(DEFAULT_FILE.as_bytes());
        let is_default = file == Path::new(DEFAULT_FILE) && !arguments::real().iter().any(is_given);
        if is_default || file.exists() {
            return Ok(());
        }
        let Some(earlier) = finish(async |cx| engine.remembered(cx).await)? else {
            return Ok(());
        };
        if is_same_file(file, &earlier.file) {
            return Ok(());
        }
        Err(Fatal::usage(format!(
            "there is no file {}, and the stack came from {}",
            file.display(),
            earlier.file.display()
        ))
        .into())
    }

    pub(super) fn require(&self, types: &Types) -> Result<(Engine, StackStatus), Stop> {
        let advice = "run `stepclock up`, or name another with -f, --state or --name";
        match self.find(types)? {
            Some(found) => Ok(found),
            None => Err(Fatal::failure(format!("{}; {advice}", self.absence()?)).into()),
        }
    }

    pub(super) fn absence(&self) -> Result<String, Fatal> {
        let place = match self.state()? {
            State::Folder(folder) => folder.display().to_string(),
            State::Database(_) => "the database".to_owned(),
        };
        Ok(format!("there is no stack {:?} in {place}", self.name))
    }
}

/// Whether two paths name one file in one folder. The file need not exist.
pub(super) fn is_same_file(a: &Path, b: &Path) -> bool {
    let folder = |file: &Path| {
        let folder = file.with_file_name(".");
        folder
            .canonicalize()
            .or_else(|_| std::path::absolute(folder))
            .ok()
    };
    a.file_name() == b.file_name() && folder(a) == folder(b)
}

/// Runs a short task, which has nothing to clean up if we are killed.
pub(super) fn finish<T>(task: impl AsyncFnOnce(&Cx) -> Result<T, Error>) -> Result<T, Error> {
    TaskRunner::new(task).run()
}
