//! The tests that need to get behind a [`Store`](super::Store).

mod contract;
mod format;
pub(crate) mod model;
mod sharing;
mod writes;

use std::path::Path;

use futures_lite::future::block_on;
use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::resource::Types;

use super::{Folder, Postgres, Sqlite, Store, StoreError};
use crate::stack::{Bundle, Stack};
use crate::{Engine, Error, Summary, Up};

fn sqlite(folder: &Path) -> Result<Sqlite, StoreError> {
    block_on(Sqlite::open(Folder::new(folder)?))
}

/// `folder` is the machine that it is on.
fn postgres(url: &str, folder: &Path) -> Postgres {
    let settings = Postgres::locate(url).unwrap();
    block_on(Postgres::open(settings, folder.to_owned())).unwrap()
}

fn stack(text: &str, types: &Types) -> Up {
    let stack = Stack::from_bundle(Bundle::new("stack.yaml", text), types);
    Up::new(stack.unwrap(), "/stack")
}

fn up(store: &Store, types: &Types, text: &str) -> Result<Summary, Error> {
    let engine = Engine::new(store.clone(), types.clone());
    let up = stack(text, types);
    TaskRunner::with_clock(FakeClock::new(), async |cx| engine.up(cx, up).await).run()
}

fn group(count: usize, member: &str) -> String {
    let properties = format!("{{count: {count}, resource_def: {member}}}");
    format!("resources: {{all: {{type: OS::Heat::ResourceGroup, properties: {properties}}}}}")
}
