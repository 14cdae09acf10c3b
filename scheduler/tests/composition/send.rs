//! Each loop can run on a multi-threaded executor, also from generic code that borrows.

use stepclock::{
    Check, Cx, Debounce, Graph, Instant, Next, Permit, ReconcileHandle, Resolver, Semaphore,
    TaskRunner, Watch, WatchReader, poll, reconcile, retry,
};

use crate::fixture::{Fault, millis};

trait Api: Sync {
    fn length(&self, text: &str) -> impl Future<Output = usize> + Send;
}

impl Api for () {
    async fn length(&self, text: &str) -> usize {
        text.len()
    }
}

struct Once<'a, A>(&'a A, Option<usize>);

impl<A: Api> Resolver for Once<'_, A> {
    type Remote = String;
    type Operation = String;
    type Error = Fault;

    fn resolve(&mut self, remote: &String, _: Instant) -> Next<String> {
        self.1.map_or(Next::Run(remote.clone()), |_| Next::Stop)
    }

    async fn run(&mut self, cx: &Cx, text: &String) -> Result<(), Fault> {
        self.1 = Some(cx.io(self.0.length(text)).await?);
        Ok(())
    }
}

async fn use_each(cx: &Cx, api: &impl Api, text: &str) -> anyhow::Result<[usize; 4]> {
    let _permit = Semaphore::new(1).acquire(cx).await?;
    let retried = retry(millis(1), || cx.io(api.length(text))).run(cx).await?;
    let again = retry(millis(1), || cx.io(api.length(text))).when(|error| error.is_timeout());
    let again = again.run(cx).await?;
    let check = || async { cx.io(api.length(text)).await.map(Check::Ready) };
    let polled = poll(millis(1), check).run(cx).await?;

    let (watch, mut once) = (Watch::new(text.to_owned()), Once(api, None));
    Debounce::new(millis(1))
        .settled(cx, &watch.reader())
        .await?;
    let source = async { Ok(cx.yield_now().await?) };
    reconcile(&mut once, &watch).source(source).run(cx).await?;
    Ok([retried, again, polled, once.1.unwrap_or_default()])
}

#[tokio::test(flavor = "multi_thread")]
async fn every_loop_can_be_spawned() {
    let runner = TaskRunner::new(async |cx| use_each(cx, &(), "four").await);
    assert_eq!(tokio::spawn(runner).await.unwrap().unwrap(), [4; 4]);
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Semaphore, Permit, ReconcileHandle, Graph<String>)>();
    is_shareable::<(Watch<String>, WatchReader<String>)>();
};
