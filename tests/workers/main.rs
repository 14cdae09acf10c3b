//! Real workers on a real PostgreSQL, which each test starts for itself on loopback.

mod changes;
mod chaos;
mod commands;
mod connecting;
mod libpq;
mod serving;
mod site;
