//! Stack files, from their bytes to their values.

mod cloudformation;
mod conditions;
mod environments;
mod errors;
mod files;
mod fixture;
mod functions;
mod heat;
mod limits;
mod mutation;
mod nesting;
mod parameters;
mod secrets;
mod unknowns;
