//! The version of a template, and the few things that it decides.

use super::fields::Fields;
use super::function::Function;
use super::node::Entry;
use super::pattern::Dialect;
use super::report::Report;

const CLOUDFORMATION: &str = "2010-09-09";

/// Heat's own version of CloudFormation's format.
const HEAT_CLOUDFORMATION: &str = "2012-12-12";

const HOT_DATES: &[&str] = &[
    "2021-04-16",
    "2018-08-31",
    "2018-03-02",
    "2017-09-01",
    "2017-02-24",
    "2016-10-14",
    "2016-04-08",
    "2015-10-15",
    "2015-04-30",
    "2014-10-16",
    "2013-05-23",
];

/// The other names of the first of those dates.
const HOT_NAMES: &[&str] = &["wallaby", "rocky", "queens", "pike", "ocata", "newton"];

/// A date. HOT with no version has none.
#[derive(Clone, Copy)]
pub(super) struct Version(Option<&'static str>);

impl Version {
    pub(super) fn read(template: &Fields<'_>, report: &mut Report) -> Self {
        let Some(Entry { key, value, .. }) = template.entry("heat_template_version") else {
            let is_capital = |name| template.entry(name).is_some_and(|it| *it.key != *name);
            return Self(
                (is_capital("resources") || is_capital("outputs")).then_some(CLOUDFORMATION),
            );
        };
        let (dates, names) = match &**key {
            "AWSTemplateFormatVersion" => (&[CLOUDFORMATION][..], &[][..]),
            "HeatTemplateFormatVersion" => (&[HEAT_CLOUDFORMATION][..], &[][..]),
            _ => (HOT_DATES, HOT_NAMES),
        };
        let Some(written) = value.text(key, report) else {
            return Self(None);
        };
        let mut spellings = dates.iter().zip(dates).chain(names.iter().zip(dates));
        let found = spellings.find(|(spelling, _)| **spelling == written);
        if found.is_none() {
            report.unknown(
                value.span,
                ("version", &written, ""),
                dates.iter().chain(names).copied(),
            );
        }
        Self(found.map(|(_, &date)| date))
    }

    /// Heat's `Fn::Base64` leaves its text as it is, and templates written for Heat rely on that.
    pub(super) fn encodes_base64(self) -> bool {
        !matches!(self.0, Some(HEAT_CLOUDFORMATION | "2013-05-23"))
    }

    /// That of `AllowedPattern`.
    pub(super) fn pattern_dialect(self) -> Dialect {
        match self.0 {
            None | Some(CLOUDFORMATION) => Dialect::Java,
            Some(_) => Dialect::Python,
        }
    }

    pub(super) fn is_stated(self) -> bool {
        self.0.is_some()
    }

    /// Three functions have everyday names, which are data in the versions that lack them.
    pub(super) fn has(self, function: Function) -> bool {
        let since = match function {
            Function::Digest => "2015-04-30",
            Function::Filter => "2017-02-24",
            Function::Contains => "2017-09-01",
            _ => return true,
        };
        self.0.is_none_or(|date| date >= since)
    }
}
