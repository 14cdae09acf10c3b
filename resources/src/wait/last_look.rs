//! How long a handle may take over the look at the deadline.
//!
//! A limit in time alone would be wrong. A host that steps its tasks once a minute turns each
//! await of a 2 ms query into a minute. So the look goes on for as long as the handle keeps waking
//! it, and ends once the handle has been silent for a while.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_lite::future::poll_once;
use stepclock::Cx;

use crate::sync::lock;

const LONGEST_SILENCE: Duration = Duration::from_secs(1);
/// Ends the look of a handle that wakes for ever and never answers.
const MOST_STEPS: u32 = 1000;

/// Gives the answer of `read`, unless the handle falls silent, or the steps or the grace run out.
pub(super) async fn last_look<T>(cx: &Cx, read: impl Future<Output = T>) -> Option<T> {
    let wakes = Arc::new(WakeFlag::default());
    let waker = Waker::from(wakes.clone());
    let mut read = pin!(read);
    let mut read = poll_fn(|context| {
        *lock(&wakes.task) = Some(context.waker().clone());
        read.as_mut().poll(&mut Context::from_waker(&waker))
    });
    // Once the grace is spent, `io` fails without polling. A handle in memory answers even so.
    if let Some(answer) = poll_once(&mut read).await {
        return Some(answer);
    }

    let mut read = pin!(cx.io(read));
    let mut silence = cx.sleep(LONGEST_SILENCE);
    let mut steps = 0;
    let look = poll_fn(|context| {
        let was_woken = wakes.was_woken.swap(false, SeqCst);
        if let Poll::Ready(answer) = read.as_mut().poll(context) {
            return Poll::Ready(answer.map(Some));
        }
        // A wake during the poll counts now, and again in the step that it brings.
        if was_woken || wakes.was_woken.load(SeqCst) {
            steps += 1;
            if steps == MOST_STEPS {
                return Poll::Ready(Ok(None));
            }
            silence = cx.sleep(LONGEST_SILENCE);
        }
        Pin::new(&mut silence).poll(context).map_ok(|()| None)
    });
    cx.shield(look).await.ok().flatten()
}

/// A waker that remembers a wake, and passes it on.
#[derive(Default)]
struct WakeFlag {
    was_woken: AtomicBool,
    task: Mutex<Option<Waker>>,
}

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.was_woken.store(true, SeqCst);
        let task = lock(&self.task).clone();
        if let Some(task) = task {
            task.wake();
        }
    }
}
