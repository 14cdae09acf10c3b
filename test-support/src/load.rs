//! Steady requests to a web server on loopback.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::consul::request;

/// Runs `work` while requests are made without a pause, each of which must succeed.
pub fn under_load(port: u16, work: impl FnOnce() + Send) {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let reply = request(port, "GET /", "").unwrap();
                assert!(reply.is_ok(), "{}", reply.head);
            }
        });
        let worked = scope.spawn(work).join();
        is_done.store(true, Ordering::Relaxed);
        load.join().unwrap();
        worked.unwrap();
    });
}
