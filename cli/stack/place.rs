//! Finding the state of the stack that is meant.

use std::path::{Path, PathBuf};

use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Engine, Error, StackStatus, Store};
use stepclock_resources::resource::Types;

use super::Stop;
use super::args::PlaceArgs;
use crate::exit::Fatal;

impl PlaceArgs {
    /// The folder of the stack file.
    pub(super) fn folder(&self) -> &Path {
        self.file.file.parent().unwrap_or(Path::new(""))
    }

    pub(super) fn state(&self) -> Result<PathBuf, Fatal> {
        match &self.state {
            Some(state) if state.to_string_lossy().contains("://") => {
                Err(Fatal::usage("--state takes a folder, not a URL"))
            }
            Some(state) => Ok(state.clone()),
            None if self.file.file.is_dir() => {
                let file = self.file.file.join("stack.yaml");
                Err(Fatal::usage(format!(
                    "-f takes a file, such as {}",
                    file.display()
                )))
            }
            None => Ok(self.folder().join(".stepclock")),
        }
    }

    pub(super) fn engine(&self, store: Store, types: &Types) -> Engine {
        Engine::new(store, types.clone()).name(&self.name)
    }

    /// The engine, if there is any state. It creates nothing.
    pub(super) fn existing(&self, types: &Types) -> Result<Option<Engine>, Stop> {
        let state = self.state()?;
        let store = finish(async |cx| Store::open_existing(cx, state).await)?;
        Ok(store.map(|store| self.engine(store, types)))
    }

    /// The engine and the stack, if that has ever been run.
    pub(super) fn find(&self, types: &Types) -> Result<Option<(Engine, StackStatus)>, Stop> {
        let Some(engine) = self.existing(types)? else {
            return Ok(None);
        };
        let status = finish(async |cx| engine.status(cx).await)?;
        Ok(status.map(|status| (engine, status)))
    }

    pub(super) fn require(&self, types: &Types) -> Result<(Engine, StackStatus), Stop> {
        let advice = "run `stepclock up`, or name another with -f, --state or --name";
        match self.find(types)? {
            Some(found) => Ok(found),
            None => Err(Fatal::failure(format!("{}; {advice}", self.absence()?)).into()),
        }
    }

    pub(super) fn absence(&self) -> Result<String, Fatal> {
        Ok(format!(
            "there is no stack {:?} in {}",
            self.name,
            self.state()?.display()
        ))
    }
}

/// Runs a short task, which has nothing to clean up if we are killed.
pub(super) fn finish<T>(task: impl AsyncFnOnce(&Cx) -> Result<T, Error>) -> Result<T, Error> {
    TaskRunner::new(task).run()
}
