//! `-dry`: prints each file in place of writing it.

use stepclock::{Cx, Debounce};
use stepclock_resources::render::{Rendered, Rendering, Template};

use super::job::Job;
use super::reporter::Reporter;
use super::session::Stop;
use super::{config, stack};
use crate::console::print_while_read;
use crate::exit::Exit;

struct Preview<'a> {
    job: &'a Job,
    reporter: &'a Reporter,
    name: &'a str,
    template: &'a config::Template,
}

pub(super) async fn run(cx: &Cx, job: &Job, reporter: &Reporter) -> Result<Exit, Stop> {
    let config = &job.config;
    let names = stack::names(config);
    let mut previews = Vec::new();
    for ((name, template), text) in names.iter().zip(&config.templates).zip(&job.texts) {
        let left = template
            .left_delimiter
            .as_ref()
            .or(config.left_delimiter.as_ref());
        let right = template
            .right_delimiter
            .as_ref()
            .or(config.right_delimiter.as_ref());
        let written = Template::go(text).delimiters(
            left.map_or("", String::as_str),
            right.map_or("", String::as_str),
        );
        let written = written.error_on_missing_key(template.error_on_missing_key);
        let preview = Preview {
            job,
            reporter,
            name,
            template,
        };
        previews.push(
            job.sources
                .with_rendering(cx, written, move |rendering| preview.follow(cx, rendering)),
        );
    }
    cx.try_join_all(previews).await?;
    Ok(Exit::Success)
}

impl Preview<'_> {
    async fn follow(self, cx: &Cx, mut rendering: Rendering) -> Result<(), Stop> {
        let (min, max) = self
            .template
            .wait
            .bounds()
            .or(self.job.config.wait.bounds())
            .unwrap_or_default();
        let mut settle = Debounce::new(min).max(max);
        let mut printed = None;
        loop {
            let rendered = rendering.render(cx).await?;
            self.reporter.noted(self.name, &rendering.status());
            let output = match rendered {
                Rendered::Text(text) => Some(text.into_bytes()),
                Rendered::Bytes(bytes) => Some(bytes),
                Rendered::Failed(reason) if printed.is_none() => {
                    return Err(Stop::failure(cx, format!("{}: {reason}", self.name)));
                }
                Rendered::Failed(reason) => {
                    self.reporter.fail(self.name, &reason);
                    None
                }
                _ => None,
            };
            if let Some(output) = output.filter(|it| printed.as_ref() != Some(it)) {
                let heading = format!(
                    "> {}\n",
                    self.template.destination.as_deref().unwrap_or_default()
                );
                let is_read = print_while_read(&[heading.as_bytes(), &output].concat())
                    .map_err(Stop::Fatal)?;
                if self.job.is_once || !is_read {
                    return Ok(());
                }
                printed = Some(output);
            }
            rendering.changed(cx, &mut settle).await?;
        }
    }
}
