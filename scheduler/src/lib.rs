//! A cooperative, generator-style task scheduler for code that mostly waits.
