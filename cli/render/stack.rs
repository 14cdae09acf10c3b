//! Writes the stack file that does what a config asks for.

use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value as Json, json};
use stepclock_resources::command::UnixSignal;

use super::config::{Config, Exec, Template};
use crate::console::json_line;
use crate::duration::exact;

/// The name of the resource for `-exec`.
pub(super) const CHILD: &str = "exec";

/// How long a template's command may take, and the child to stop, unless the config says.
const PATIENCE: Duration = Duration::from_secs(30);

/// The name of each template's resource, in order: that of its file, made unique.
pub(super) fn names(config: &Config) -> Vec<String> {
    let mut taken = std::collections::HashSet::from([CHILD.to_owned()]);
    let mut names = Vec::new();
    for (place, template) in config.templates.iter().enumerate() {
        let file = template
            .destination
            .as_deref()
            .and_then(|it| Path::new(it).file_name()?.to_str());
        let file = file.unwrap_or("template").replace(
            |it: char| !it.is_ascii_alphanumeric() && !"._-".contains(it),
            "_",
        );
        let mut name = file;
        while !taken.insert(name.clone()) {
            name = format!("{name}-{}", place + 1);
        }
        names.push(name);
    }
    names
}

/// Where a stack file has a template's `contents`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    Inline,
    /// In a file named by [`contents_name`], so that an error gives the line within them.
    Apart,
}

pub(super) fn contents_name(resource: &str) -> String {
    format!("(contents of {resource})")
}

pub(super) fn file(config: &Config, contents: Contents) -> String {
    let names = names(config);
    let mut text = String::from("resources:\n");
    for (name, template) in names.iter().zip(&config.templates) {
        text += &resource(
            name,
            "Local::File",
            &file_properties(config, name, template, contents),
        );
        text += "    deletion_policy: retain\n";
    }
    if let Some(properties) = child_properties(&config.exec, &names) {
        text += &resource(CHILD, "Local::Service", &properties);
        text += &format!("    depends_on: {}", json_line(&json!(names)));
    }
    text
}

/// JSON is YAML too. A null is left out.
fn resource(name: &str, type_name: &str, properties: &Json) -> String {
    let mut text = format!(
        "  {}:\n    type: {type_name}\n    properties:\n",
        json!(name)
    );
    for (key, value) in properties
        .as_object()
        .into_iter()
        .flat_map(Map::iter)
        .filter(|it| !it.1.is_null())
    {
        text += &format!("      {key}: {}", json_line(value));
    }
    text
}

fn file_properties(config: &Config, name: &str, template: &Template, contents: Contents) -> Json {
    let text = match (&template.source, contents) {
        (Some(path), _) => json!({"get_file": path}),
        (None, Contents::Apart) => json!({"get_file": contents_name(name)}),
        (None, Contents::Inline) => json!(template.contents),
    };
    let command = template.exec.command(true);
    let owner = format!("{}:{}", template.user, template.group);
    let wait = template.wait.bounds().or(config.wait.bounds());
    json!({
        "path": template.destination.as_deref().unwrap_or(name),
        "syntax": "go",
        "template": text,
        "left_delimiter": template.left_delimiter.as_ref().or(config.left_delimiter.as_ref()),
        "right_delimiter": template.right_delimiter.as_ref().or(config.right_delimiter.as_ref()),
        "error_on_missing_key": template.error_on_missing_key.then_some(true),
        "mode": template.mode.map(|mode| format!("{mode:04o}")),
        "owner": Some(owner.trim_end_matches(':')).filter(|it| !it.is_empty()),
        "backup": template.backup.then_some(true),
        "settle": wait.map(|(min, max)| json!({"min": exact(min), "max": exact(max)})),
        "refresh": config.refresh.map(exact),
        "deduplicate": config.dedup_prefix().map(|prefix| json!({"prefix": prefix})),
        "timeout": 0,
        "command_timeout": command_timeout(template).map(exact),
        "on_change": command,
    })
}

/// None if the template has no command.
pub(super) fn command_timeout(template: &Template) -> Option<Duration> {
    let timeout = template.exec.timeout.unwrap_or(PATIENCE);
    template.exec.command(true).map(|_| timeout)
}

/// None if there is no child.
pub(super) fn child_properties(exec: &Exec, files: &[String]) -> Option<Json> {
    Some(json!({
        "command": exec.command(false)?,
        "env": Some(&exec.custom).filter(|it| !it.is_empty()),
        "restart": "never",
        "reload_on": files,
        "reload_signal": exec.reload_signal.map(|it| it.to_string()),
        "splay": exec.splay.map(exact),
        "stop_signal": exec.kill_signal.unwrap_or(UnixSignal::INT).to_string(),
        "stop_timeout": exec.kill_timeout.unwrap_or(PATIENCE).as_secs_f64(),
    }))
}
