//! Graphs, semaphores, retry, poll, watches, debouncing and reconcile loops.

mod backoff;
mod debounce;
mod everywhere;
mod fixture;
mod graph;
mod poll;
mod reconcile;
mod retry;
mod semaphore;
mod send;
mod sources;
mod watch;
