//! The `stepclock` command line.
