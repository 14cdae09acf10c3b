//! The queries of consul-template: `tag.name?ns=a@dc~near|passing,warning`.

use std::collections::BTreeSet;

use crate::render::server::escaped;

const STATUSES: [&str; 5] = ["any", "critical", "maintenance", "passing", "warning"];
const PARAMETERS: [&str; 4] = ["ns", "partition", "peer", "sameness-group"];

/// The characters that begin the parts after the name.
pub(super) const MARKS: [char; 4] = ['?', '@', '~', '|'];

/// Which parts a kind of query has, beside `?` and `@`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// The name may have a `~` or a `|` in it.
    Key,
    Node,
    /// No name.
    Services,
    /// No name, and `~`.
    Nodes,
    Service,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Selector {
    pub(super) name: String,
    /// For a URL, each with an `&` after it.
    pub(super) parameters: String,
    pub(super) near: Option<String>,
    /// With none, only those that pass are wanted.
    pub(super) statuses: BTreeSet<String>,
}

impl Selector {
    /// The name as it is.
    pub(super) fn literal(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub(super) fn parse(text: &str, form: Form) -> Result<Self, String> {
        let mut rest = text;
        let mut take = |mark: char, is_allowed: bool| {
            let (before, part) = rest.split_once(mark).filter(|_| is_allowed)?;
            rest = before;
            Some(part)
        };
        let statuses = take('|', form == Form::Service);
        let near = take('~', matches!(form, Form::Service | Form::Nodes));
        let datacenter = take('@', true);
        let parameters = take('?', true);

        let mut selector = Self::literal(rest);
        if let Some((tag, name)) = rest.rsplit_once('.').filter(|_| form == Form::Service) {
            selector.name = name.to_owned();
            selector.add("tag", word(tag, "the tag", ".-=:")?);
        }
        match form {
            Form::Key => {}
            Form::Node if rest.is_empty() => {}
            Form::Node => drop(word(rest, "the node's name", ".-")?),
            Form::Service => drop(word(&selector.name, "the service's name", "-")?),
            Form::Services | Form::Nodes if rest.is_empty() => {}
            Form::Services | Form::Nodes => {
                return Err("it takes no name; a datacenter is written @NAME".into());
            }
        }
        for parameter in parameters.iter().flat_map(|all| all.split('&')) {
            let known = parameter
                .split_once('=')
                .filter(|(name, _)| PARAMETERS.contains(name));
            let (name, value) =
                known.ok_or("after ? come ns=, partition=, peer= or sameness-group=")?;
            selector.add(name, word(value, name, "-")?);
        }
        if let Some(datacenter) = datacenter {
            selector.add("dc", word(datacenter, "the datacenter", ".-")?);
        }
        if let Some(near) = near {
            selector.add("near", word(near, "the node after ~", ".-")?);
            selector.near = Some(near.to_owned());
        }
        for status in statuses.iter().flat_map(|all| all.split(',')) {
            if !STATUSES.contains(&status) {
                return Err(format!(
                    "{status:?} is no status; there are {}",
                    STATUSES.join(", ")
                ));
            }
            selector.statuses.insert(status.to_owned());
        }
        Ok(selector)
    }

    fn add(&mut self, name: &str, value: &str) {
        self.parameters += &format!("{name}={}&", escaped(value));
    }

    pub(super) fn wants_only_passing(&self) -> bool {
        self.statuses.iter().all(|it| it == "passing")
    }

    pub(super) fn accepts(&self, status: &str) -> bool {
        self.statuses.contains("any")
            || self.statuses.contains(status)
            || (self.statuses.is_empty() && status == "passing")
    }
}

/// Letters, digits and `_` are always allowed.
fn word<'a>(text: &'a str, what: &str, also: &str) -> Result<&'a str, String> {
    match text
        .chars()
        .find(|&it| !it.is_ascii_alphanumeric() && it != '_' && !also.contains(it))
    {
        Some(wrong) => Err(format!("{what} cannot have {wrong:?} in it")),
        None if text.is_empty() => Err(format!("{what} is empty")),
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_service_query_becomes_a_parameter_or_a_filter() {
        let selector =
            Selector::parse("v1.2.web?ns=a@east~_agent|passing,warning", Form::Service).unwrap();
        assert_eq!(selector.name, "web");
        assert_eq!(selector.parameters, "tag=v1.2&ns=a&dc=east&near=_agent&");
        assert!(selector.accepts("warning") && !selector.accepts("critical"));
    }

    #[test]
    fn a_query_that_means_nothing_is_refused() {
        for text in [
            "web|healthy",
            "web|",
            "web@",
            ".web",
            "web?x=1",
            "web~a@b",
            "web@a&token=b",
        ] {
            assert!(Selector::parse(text, Form::Service).is_err(), "{text}");
        }
    }
}
