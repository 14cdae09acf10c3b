//! Changes that are reviewed, limited and undone.

mod batches;
mod history;
mod moves;
mod protection;
mod rollback;
mod saved_plans;
mod targets;
