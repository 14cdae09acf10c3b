//! Following one of Consul's endpoints with blocking queries.

use std::time::Duration;

use stepclock::{Backoff, Cx, Instant, Semaphore};

use super::agent::{Agent, Reply};
use super::slots::{PLAIN_READS, Purpose, Slot, Slots};
use crate::net::Fault;

const WAIT: Duration = Duration::from_secs(60);

/// The agent adds up to a sixteenth to the wait, and the reply has yet to travel.
const BLOCKING_TIMEOUT: Duration = Duration::from_millis(60_000 + 60_000 / 16 + 2000);
const PLAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The least time from the start of one request to the start of the next.
const PACE: Duration = Duration::from_millis(100);

/// The time between plain reads, for a query that can get no slot.
const POLL: Duration = Duration::from_secs(2);

const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(250))
    .cap(Duration::from_secs(5))
    .jitter(0.25);

/// A reply's body, which is none for a missing key; or why there was no reply.
pub(super) type Body = Result<Option<Vec<u8>>, String>;

/// An agent, and the connections to it.
pub(super) struct Client<A> {
    agent: A,
    slots: Slots,
    plain_reads: Semaphore,
}

impl<A> Client<A> {
    pub(super) fn new(agent: A) -> Self {
        Self {
            agent,
            slots: Slots::default(),
            plain_reads: Semaphore::new(PLAIN_READS),
        }
    }
}

pub(super) struct Query<'a, A> {
    client: &'a Client<A>,
    /// It ends with `?` or `&`.
    path: String,
    purpose: Purpose,
    slot: Option<Slot<'a>>,
    /// Zero asks for an answer at once.
    index: u64,
    last_began: Option<Instant>,
    failures: u32,
}

impl<'a, A: Agent> Query<'a, A> {
    pub(super) fn new(client: &'a Client<A>, path: String, purpose: Purpose) -> Self {
        Self {
            client,
            path,
            purpose,
            slot: None,
            index: 0,
            last_began: None,
            failures: 0,
        }
    }

    /// Takes a slot if it has none, and says whether it has one now.
    pub(super) fn reserve(&mut self, cx: &Cx) -> bool {
        if self.slot.is_none() {
            self.slot = self.client.slots.take(self.purpose, cx.now());
        }
        self.slot.is_some()
    }

    /// What the endpoint holds: at once the first time, and then when it may have changed.
    pub(super) async fn next(&mut self, cx: &Cx) -> stepclock::Result<Body> {
        if let Some(earlier) = self.failures.checked_sub(1) {
            cx.sleep(BACKOFF.delay(cx, earlier)).await?;
        } else if let Some(began) = self.last_began {
            let pause = if self.reserve(cx) { PACE } else { POLL };
            cx.sleep_until(began + pause).await?;
        }
        let reply = self.ask(cx).await;
        if let Some(interrupt) = cx.interrupt() {
            return Err(interrupt);
        }
        if let Some(slot) = &mut self.slot {
            slot.busy_until = None;
        }
        // An agent that has lost its data counts from the start again. Asked for an index that it
        // has yet to reach, it would hide every change until the wait is over.
        Ok(match reply {
            Ok(Reply { index, body }) => {
                self.index = if index < self.index { 0 } else { index.max(1) };
                self.failures = 0;
                Ok(body)
            }
            Err(fault) => {
                self.index = 0;
                self.failures = self.failures.saturating_add(1);
                Err(format!("Consul at {}: {fault}", self.client.agent.origin()))
            }
        })
    }

    async fn ask(&mut self, cx: &Cx) -> Result<Reply, Fault> {
        let (index, timeout, _turn) = match &mut self.slot {
            Some(slot) if self.index > 0 => {
                slot.busy_until = Some(cx.now() + BLOCKING_TIMEOUT);
                (self.index, BLOCKING_TIMEOUT, None)
            }
            _ => {
                let turn = self.client.plain_reads.acquire(cx).await?;
                (0, PLAIN_TIMEOUT, Some(turn))
            }
        };
        self.last_began = Some(cx.now());
        let path = format!("{}index={index}&wait={}s", self.path, WAIT.as_secs());
        cx.timeout(timeout, self.client.agent.get(cx, &path)).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use stepclock::{FakeClock, TaskRunner};

    use super::*;

    #[derive(Clone, Copy)]
    enum Act {
        /// Replies with this index, after this many milliseconds.
        Reply(u64, u64),
        Refuse,
        Hang,
    }

    /// Plays its acts, repeating the last, and records the time and the index of each request.
    struct Scripted(Vec<Act>, Mutex<Vec<(u128, u64)>>);

    impl Agent for Scripted {
        async fn get(&self, cx: &Cx, path: &str) -> Result<Reply, Fault> {
            let index = path.strip_prefix("/k?index=").unwrap();
            let index = index.strip_suffix("&wait=60s").unwrap().parse().unwrap();
            let act = {
                let mut asked = self.1.lock().unwrap();
                asked.push((cx.now().since_origin().as_millis(), index));
                self.0[asked.len().min(self.0.len()) - 1]
            };
            let (index, delay) = match act {
                Act::Reply(index, millis) => (index, Duration::from_millis(millis)),
                Act::Refuse => return Err(Fault::Absent("connection refused".into())),
                Act::Hang => (0, Duration::MAX),
            };
            cx.sleep(delay).await?;
            Ok(Reply { index, body: None })
        }

        fn origin(&self) -> String {
            "the script".into()
        }
    }

    fn client(acts: &[Act]) -> Client<Scripted> {
        Client::new(Scripted(acts.to_vec(), Mutex::default()))
    }

    fn requests(client: &Client<Scripted>, purpose: Purpose, count: usize) -> Vec<(u128, u64)> {
        TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let mut query = Query::new(client, "/k?".into(), purpose);
            for _ in 0..count {
                drop(query.next(cx).await?);
            }
            stepclock::ok(())
        })
        .run()
        .unwrap();
        client.agent.1.lock().unwrap().clone()
    }

    #[test]
    fn replies_that_come_at_once_are_paced_and_a_long_wait_is_not() {
        let acts = [(5, 0), (6, 1), (7, 9000), (8, 0)].map(|(i, after)| Act::Reply(i, after));
        assert_eq!(
            requests(&client(&acts), Purpose::Key, 5),
            [(0, 0), (100, 5), (200, 6), (9200, 7), (9300, 8)]
        );
    }

    #[test]
    fn an_index_that_goes_back_starts_again_and_one_of_zero_still_blocks() {
        let acts = [9, 3, 3, 0, 0].map(|index| Act::Reply(index, 0));
        let asked = requests(&client(&acts), Purpose::Key, 6);
        let indexes = Vec::from_iter(asked.iter().map(|&(_, index)| index));
        assert_eq!(indexes, [0, 9, 0, 3, 0, 1]);
    }

    #[test]
    fn the_longest_wait_is_sat_out_and_silence_beyond_it_starts_again() {
        let acts = [Act::Reply(5, 0), Act::Reply(5, 63_750), Act::Hang];
        let asked = requests(&client(&acts), Purpose::Key, 5);
        assert_eq!(asked[2], (63_850, 5));
        let gaps = [asked[3].0 - asked[2].0, asked[4].0 - asked[3].0];
        assert!((65_750..=66_000).contains(&gaps[0]), "{asked:?}");
        assert!((10_000..=10_500).contains(&gaps[1]), "{asked:?}");
        assert_eq!([asked[3].1, asked[4].1], [0, 0]);
    }

    #[test]
    fn an_outage_is_retried_without_end_and_a_reply_resets_the_pauses() {
        let mut acts = vec![Act::Reply(5, 0)];
        acts.extend([Act::Refuse; 1000]);
        acts.extend([Act::Reply(2, 0), Act::Refuse]);
        let asked = requests(&client(&acts), Purpose::Key, 1004);
        let gap = |after: usize| asked[after + 1].0 - asked[after].0;
        assert!(asked[2..=1001].iter().all(|&(_, index)| index == 0));
        assert!((187..=250).contains(&gap(1)));
        assert!((7..1001).all(|after| (3749..=5001).contains(&gap(after))));
        assert_eq!(asked[1002].1, 2);
        assert!((187..=251).contains(&gap(1002)));
    }

    #[test]
    fn a_dropped_query_keeps_its_slot_until_the_agent_ends_it_and_others_poll_meanwhile() {
        let client = client(&[Act::Reply(5, 0)]);
        let at = |seconds| Instant::from_origin(Duration::from_secs(seconds));
        while let Some(mut slot) = client.slots.take(Purpose::Service, at(0)) {
            slot.busy_until = Some(at(3));
        }
        assert!(client.slots.take(Purpose::Key, at(0)).is_none());
        assert!(client.slots.take(Purpose::PrefixWatch, at(0)).is_some());
        assert_eq!(
            requests(&client, Purpose::Service, 4),
            [(0, 0), (2000, 0), (4000, 0), (4100, 5)]
        );
    }

    #[test]
    fn a_query_that_is_interrupted_while_it_blocks_counts_as_dropped() {
        let client = client(&[Act::Reply(5, 0), Act::Hang]);
        let free = |seconds| {
            let now = Instant::from_origin(Duration::from_secs(seconds));
            Vec::from_iter(std::iter::from_fn(|| client.slots.take(Purpose::Key, now))).len()
        };
        let all = free(0);
        let ended = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let mut query = Query::new(&client, "/k?".into(), Purpose::Key);
            drop(query.next(cx).await?);
            query.next(cx).await
        })
        .timeout(Duration::from_secs(1))
        .run();
        assert!(ended.unwrap_err().is_timeout());
        assert_eq!([free(65), free(66)], [all - 1, all]);
    }
}
