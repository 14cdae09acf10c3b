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
mod loops;
mod mutation;
mod nesting;
mod parameters;
mod patterns;
mod secrets;
mod unknowns;
