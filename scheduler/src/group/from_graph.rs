//! Filling a group from a [`Graph`].

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use crate::{Graph, TaskGroup, TaskId};

impl<'a, T, E> TaskGroup<'a, T, E> {
    /// Adds a member for each key of `graph`, named by the key, and gives their ids.
    ///
    /// Members are added in the graph's [order](Graph::order), each after its dependencies.
    ///
    /// ```
    /// use std::time::Duration;
    /// use stepclock::{FakeClock, Graph, TaskGroup, TaskRunner};
    ///
    /// let graph = Graph::from_dependencies([("app", ["database", "cache"])]).unwrap();
    /// let clock = FakeClock::new();
    /// TaskRunner::with_clock(clock.clone(), async |cx| {
    ///     let mut group = TaskGroup::new();
    ///     let ids = group.add_graph(&graph, |_| cx.sleep(Duration::from_secs(10)));
    ///     let report = group.run(cx).await;
    ///     assert_eq!(report.name(ids["app"]), "app");
    ///     report.into_result()
    /// })
    /// .run()?;
    /// assert_eq!(clock.elapsed(), Duration::from_secs(20));
    /// # stepclock::ok(())
    /// ```
    pub fn add_graph<'g, K, F>(
        &mut self,
        graph: &'g Graph<K>,
        mut task: impl FnMut(&'g K) -> F,
    ) -> HashMap<K, TaskId>
    where
        K: Clone + Eq + Hash + fmt::Display,
        F: Future<Output = Result<T, E>> + Send + 'a,
    {
        let mut ids = HashMap::with_capacity(graph.len());
        for key in graph.order() {
            let dependencies = graph.dependencies(key).map(|dependency| ids[dependency]);
            let member = self.add(key.to_string(), task(key));
            let id = member.after(dependencies).id();
            ids.insert(key.clone(), id);
        }
        ids
    }
}
