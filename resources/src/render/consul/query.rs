//! Following one of Consul's endpoints with blocking queries.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use stepclock::{Backoff, Cx, Instant};

use super::agent::{Agent, Failure};
use super::slots::{Purpose, Slot};
use crate::render::server::{Method, Reply};

const WAIT: Duration = Duration::from_secs(60);

/// The agent adds up to a sixteenth to the wait, and the reply has yet to travel.
const BLOCKING_TIMEOUT: Duration = Duration::from_millis(60_000 + 60_000 / 16 + 2000);

/// No agent restarts in this time. After a longer one between two requests, an index may be that of
/// data which the agent has lost.
const UNBROKEN: Duration = Duration::from_millis(10);

/// The least time from the start of one blocking query to the start of the next.
const PACE: Duration = Duration::from_millis(100);

/// The time between plain reads, for a query that can get no slot.
const POLL: Duration = Duration::from_secs(2);

pub(super) const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(250))
    .cap(Duration::from_secs(5))
    .jitter(0.25);

pub(super) struct Query<'a> {
    agent: &'a Agent,
    /// It ends with `?` or `&`.
    path: String,
    purpose: Purpose,
    slot: Option<Slot<'a>>,
    /// With none, the next request is a plain read.
    last: Option<Seen>,
    /// When the latest request began, unless the next may follow it at once.
    last_began: Option<Instant>,
    failures: u32,
}

struct Seen {
    index: u64,
    digest: u64,
    at: Instant,
}

impl Seen {
    fn of(cx: &Cx, reply: &Reply) -> Self {
        let mut hasher = DefaultHasher::new();
        reply.body.hash(&mut hasher);
        Self {
            index: reply.index.unwrap_or_default(),
            digest: hasher.finish(),
            at: cx.now(),
        }
    }
}

impl<'a> Query<'a> {
    pub(super) fn new(agent: &'a Agent, path: String, purpose: Purpose) -> Self {
        Self {
            agent,
            path,
            purpose,
            slot: None,
            last: None,
            last_began: None,
            failures: 0,
        }
    }

    /// Takes a slot if it has none, and says whether it has one now.
    pub(super) fn reserve(&mut self, cx: &Cx) -> bool {
        if self.slot.is_none() {
            self.slot = self.agent.slots.take(self.purpose, cx.now());
        }
        self.slot.is_some()
    }

    /// Has the next call answered at once.
    pub(super) fn restart(&mut self) {
        self.last = None;
        self.last_began = None;
    }

    /// What the endpoint holds: at once the first time, and then when it may have changed.
    pub(super) async fn next(&mut self, cx: &Cx) -> stepclock::Result<Result<Reply, Failure>> {
        let has_slot = self.reserve(cx);
        if let Some(earlier) = self.failures.checked_sub(1) {
            cx.sleep(BACKOFF.delay(cx, earlier)).await?;
        } else if let Some(began) = self.last_began {
            cx.sleep_until(began + if has_slot { PACE } else { POLL })
                .await?;
        }
        let last = self.last.take().filter(|_| self.reserve(cx));
        self.last_began = (last.is_some() || self.slot.is_none()).then(|| cx.now());
        let reply = match last {
            Some(last) => self.after(cx, last).await?,
            None => self.read(cx).await?,
        };
        match &reply {
            Ok(reply) => {
                self.last = Some(Seen::of(cx, reply));
                self.failures = 0;
            }
            Err(_) => self.failures = self.failures.saturating_add(1),
        }
        Ok(reply)
    }

    /// An agent that has lost its data counts from the start again. Asked for an index that it has
    /// yet to reach, it would hide every change until the wait is over. So after a pause, a plain
    /// read comes first.
    async fn after(&mut self, cx: &Cx, last: Seen) -> stepclock::Result<Result<Reply, Failure>> {
        if cx.now() > last.at + UNBROKEN {
            let reply = self.read(cx).await?;
            let seen = reply.as_ref().ok().map(|reply| Seen::of(cx, reply));
            if seen.is_none_or(|seen| seen.index != last.index || seen.digest != last.digest) {
                return Ok(reply);
            }
        }
        self.set_busy_until(Some(cx.now() + BLOCKING_TIMEOUT));
        let path = self.path_with(last.index.max(1));
        let reply = self
            .agent
            .send(cx, Method::GET, path, None, BLOCKING_TIMEOUT)
            .await?;
        self.set_busy_until(None);
        Ok(self.with_index(reply))
    }

    async fn read(&self, cx: &Cx) -> stepclock::Result<Result<Reply, Failure>> {
        let reply = self
            .agent
            .ask(cx, Method::GET, self.path_with(0), None)
            .await?;
        Ok(self.with_index(reply))
    }

    fn path_with(&self, index: u64) -> String {
        format!("{}index={index}&wait={}s", self.path, WAIT.as_secs())
    }

    fn set_busy_until(&mut self, end: Option<Instant>) {
        if let Some(slot) = &mut self.slot {
            slot.busy_until = end;
        }
    }

    fn with_index(&self, reply: Result<Reply, Failure>) -> Result<Reply, Failure> {
        match reply? {
            reply if reply.index.is_some() => Ok(reply),
            reply => Err(self.agent.failure(format!(
                "{} with no X-Consul-Index; is that Consul?",
                reply.refusal("")
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use stepclock::{FakeClock, TaskRunner};

    use super::*;
    use crate::net::Fault;
    use crate::render::server::{Call, Replying, Server, Token};

    #[derive(Clone, Copy)]
    enum Act {
        /// Replies with this index, after this many milliseconds.
        Reply(u64, u64),
        Refuse,
        Hang,
    }

    /// Plays its acts, repeating the last, and records the time and the index of each request.
    struct Scripted(Vec<Act>, Mutex<Vec<(u128, u64)>>);

    impl Server for Scripted {
        fn send<'a>(&'a self, cx: &'a Cx, call: Call) -> Replying<'a> {
            let index = call.path.strip_prefix("/k?index=").unwrap();
            let index = index.strip_suffix("&wait=60s").unwrap().parse().unwrap();
            let mut asked = self.1.lock().unwrap();
            asked.push((cx.now().since_origin().as_millis(), index));
            let act = self.0[asked.len().min(self.0.len()) - 1];
            Box::pin(async move {
                let (index, delay) = match act {
                    Act::Reply(index, millis) => (index, Duration::from_millis(millis)),
                    Act::Refuse => return Err(Fault::Absent("connection refused".into())),
                    Act::Hang => (0, Duration::MAX),
                };
                cx.sleep(delay).await?;
                Ok(Reply {
                    status: 404,
                    index: Some(index),
                    ..Reply::default()
                })
            })
        }

        fn origin(&self) -> String {
            "the script".into()
        }
    }

    struct Client {
        script: Arc<Scripted>,
        agent: Agent,
    }

    fn client(acts: &[Act]) -> Client {
        let script = Arc::new(Scripted(acts.to_vec(), Mutex::default()));
        Client {
            agent: Agent::new(script.clone(), Token::None),
            script,
        }
    }

    fn requests(client: &Client, purpose: Purpose, count: usize) -> Vec<(u128, u64)> {
        TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let mut query = Query::new(&client.agent, "/k?".into(), purpose);
            for _ in 0..count {
                drop(query.next(cx).await?);
            }
            stepclock::ok(())
        })
        .run()
        .unwrap();
        client.script.1.lock().unwrap().clone()
    }

    #[test]
    fn replies_that_come_at_once_are_paced_and_a_long_wait_is_not() {
        let acts =
            [(5, 0), (6, 1), (6, 0), (7, 9000), (8, 0)].map(|(i, after)| Act::Reply(i, after));
        assert_eq!(
            requests(&client(&acts), Purpose::Key, 4),
            [(0, 0), (0, 5), (100, 0), (100, 6), (9100, 7)]
        );
    }

    #[test]
    fn no_index_from_before_a_pause_is_sent_to_an_agent_that_has_lost_its_data() {
        let acts = [9, 10, 0, 0, 0].map(|index| Act::Reply(index, 0));
        let asked = requests(&client(&acts), Purpose::Key, 4);
        let indexes = Vec::from_iter(asked.iter().map(|&(_, index)| index));
        assert_eq!(indexes, [0, 9, 0, 0, 1]);
    }

    #[test]
    fn the_longest_wait_is_sat_out_and_silence_beyond_it_starts_again() {
        let acts = [Act::Reply(5, 0), Act::Reply(5, 63_750), Act::Hang];
        let asked = requests(&client(&acts), Purpose::Key, 5);
        assert_eq!(asked[2], (63_750, 5));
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
        while let Some(mut slot) = client.agent.slots.take(Purpose::Service, at(0)) {
            slot.busy_until = Some(at(3));
        }
        assert!(client.agent.slots.take(Purpose::Key, at(0)).is_none());
        assert!(
            client
                .agent
                .slots
                .take(Purpose::PrefixWatch, at(0))
                .is_some()
        );
        assert_eq!(
            requests(&client, Purpose::Service, 3),
            [(0, 0), (2000, 0), (4000, 0), (4000, 5)]
        );
    }

    #[test]
    fn a_query_that_is_interrupted_while_it_blocks_counts_as_dropped() {
        let client = client(&[Act::Reply(5, 0), Act::Hang]);
        let free = |seconds| {
            let now = Instant::from_origin(Duration::from_secs(seconds));
            Vec::from_iter(std::iter::from_fn(|| {
                client.agent.slots.take(Purpose::Key, now)
            }))
            .len()
        };
        let all = free(0);
        let ended = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let mut query = Query::new(&client.agent, "/k?".into(), Purpose::Key);
            drop(query.next(cx).await?);
            query.next(cx).await
        })
        .timeout(Duration::from_secs(1))
        .run();
        assert!(ended.is_err_and(|it| it.is_timeout()));
        assert_eq!([free(65), free(66)], [all - 1, all]);
    }
}
