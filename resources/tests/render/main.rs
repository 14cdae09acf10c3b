//! Templates, their sources, and `Local::File` with no engine.

mod board;
mod discovery;
mod following;
mod go;
mod templates;
mod watched_files;
mod writes;
