//! Stacks of `OS::Heat::Value`, which Heat runs as they are.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::project::Project;

#[derive(Clone, Copy)]
pub enum Values {
    /// So many that depend on nothing.
    Flat(usize),
    /// So many that each take their value from the one before.
    Chain(usize),
}

impl Values {
    pub fn count(self) -> usize {
        let (Self::Flat(count) | Self::Chain(count)) = self;
        count
    }

    pub fn template(self) -> Value {
        let value_of = |index: usize| json!({"get_attr": [format!("v{index}"), "value"]});
        let resource = |index| {
            let value = match (self, index) {
                (Self::Chain(_), 1..) => value_of(index - 1),
                _ => json!("text"),
            };
            let resource = json!({"type": "OS::Heat::Value", "properties": {"value": value}});
            (format!("v{index}"), resource)
        };
        json!({
            "heat_template_version": "2021-04-16",
            "resources": (0..self.count()).map(resource).collect::<Map<_, _>>(),
            "outputs": {"last": {"value": value_of(self.count() - 1)}},
        })
    }

    /// Measures a new project, and checks that this left every resource stored as complete.
    pub fn measure<T>(self, stepclock: &Path, measure: impl FnOnce(&Project) -> T) -> T {
        let project = Project::new(stepclock, &self.template());
        let measured = measure(&project);
        let status = project.read(&["status"]);
        let resources = status["resources"].as_object().unwrap().values();
        let complete = resources.filter(|resource| resource["status"] == "CREATE_COMPLETE");
        assert_eq!(complete.count(), self.count());
        assert_eq!(project.read(&["output", "last"]), "text");
        measured
    }

    /// Nanoseconds for the first `up`.
    pub fn time(self, stepclock: &Path) -> f64 {
        self.measure(stepclock, |project| project.time_up())
    }
}
