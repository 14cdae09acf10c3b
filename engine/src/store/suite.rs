//! One set of tests, for every store.
