//! The `env_file` property. No message here quotes a file, since any may hold secrets.

mod syntax;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use stepclock::Cx;

use super::missing;
use crate::command::shortage;
use crate::net::describe;
use crate::render::read_file;
use crate::resource::{Kind, Property, ResourceError, Site};
use crate::text::{hex, printable};

/// A shorter value, such as the 1 of `DEBUG=1`, is not masked.
const MIN_SECRET_BYTES: usize = 6;

#[derive(Clone, Deserialize, PartialEq)]
#[serde(untagged)]
pub(super) enum EnvFiles {
    Many(Vec<EnvFile>),
    One(EnvFile),
}

#[derive(Clone, Deserialize, PartialEq)]
#[serde(untagged)]
pub(super) enum EnvFile {
    Path(String),
    WithOptions {
        path: String,
        secret: bool,
        required: bool,
    },
}

/// What the files hold at one moment.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) variables: BTreeMap<String, String>,
    pub(super) secrets: Vec<String>,
    /// Changes with the text of any of them.
    pub(super) digest: Option<String>,
}

impl EnvFiles {
    pub(super) fn property() -> Property {
        let secret = "Whether its values are masked in what is shown.";
        let required = "Whether it is an error if the file is missing.";
        let with_options = Kind::Object(vec![
            Property::new("path", Kind::String, "The file.").required(),
            Property::new("secret", Kind::Boolean, secret).default(false),
            Property::new("required", Kind::Boolean, required).default(true),
        ]);
        let list = Kind::list(Kind::Either(vec![Kind::String, with_options.clone()]));
        let about = "Files of NAME=value lines, which are read at each start. env wins over them.";
        Property::new(
            "env_file",
            Kind::Either(vec![Kind::String, with_options, list]),
            about,
        )
    }

    pub(super) async fn read(&self, cx: &Cx, site: &Site) -> Result<Contents, ResourceError> {
        let files = match self {
            Self::Many(files) => files.clone(),
            Self::One(file) => vec![file.clone()],
        };
        let directory = site.stack_folder().to_owned();
        let read = shortage::unblock(cx, move || Ok(read_all(&directory, &files)));
        read.await??.map_err(ResourceError::new)
    }
}

impl EnvFile {
    fn path(&self) -> &str {
        let (Self::Path(path) | Self::WithOptions { path, .. }) = self;
        path
    }

    fn is_secret(&self) -> bool {
        matches!(self, Self::WithOptions { secret: true, .. })
    }

    fn is_optional(&self) -> bool {
        matches!(
            self,
            Self::WithOptions {
                required: false,
                ..
            }
        )
    }
}

/// A later file wins, and can use the variables of those before it. It blocks.
fn read_all(directory: &Path, files: &[EnvFile]) -> Result<Contents, String> {
    let mut contents = Contents::default();
    let mut hasher = Sha256::new();
    for file in files {
        let name = format!("env_file \"{}\"", printable(file.path()));
        let text = match read_file(&directory.join(file.path())) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound && file.is_optional() => continue,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let advice = missing::suggestion(directory, file.path().as_ref());
                let advice = advice
                    .as_deref()
                    .unwrap_or("; create it, or give it `required: false`");
                return Err(format!("{name} does not exist{advice}"));
            }
            Err(error) => return Err(format!("cannot read {name}: {}", describe(&error))),
        };
        hasher.update(Sha256::digest(&text));
        let earlier = |name: &str| {
            contents
                .variables
                .get(name)
                .cloned()
                .or_else(|| std::env::var(name).ok())
        };
        let variables =
            syntax::parse(&text, &earlier).map_err(|error| format!("{name}, {error}"))?;
        if file.is_secret() {
            let long = variables
                .values()
                .filter(|value| value.len() >= MIN_SECRET_BYTES);
            contents.secrets.extend(long.cloned());
        }
        contents.variables.extend(variables);
    }
    contents.digest = Some(hex(&hasher.finalize()));
    Ok(contents)
}
