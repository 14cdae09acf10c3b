//! Where the token for a server comes from.

use std::path::PathBuf;

use stepclock::Cx;

use crate::net::Fault;
use crate::render::file;
use crate::render::inputs::Answer;

pub(in crate::render) enum Token {
    None,
    Given(String),
    /// It is read for each request.
    File(PathBuf),
    /// The same, and while there is no such file there is no token.
    OptionalFile(PathBuf),
}

impl Token {
    pub(in crate::render) async fn current(&self, cx: &Cx) -> Result<Option<String>, Fault> {
        let path = match self {
            Self::None => return Ok(None),
            Self::Given(token) => return Ok(Some(token.clone())),
            Self::File(path) | Self::OptionalFile(path) => path,
        };
        let why = match (file::look(cx, path).await?, self) {
            (Answer::Found(text), _) => match text.as_str().map(str::trim) {
                Some("") | None => "it is empty".into(),
                Some(token) => return Ok(Some(token.to_owned())),
            },
            (Answer::Unusable(why), _) => why,
            (_, Self::OptionalFile(_)) => return Ok(None),
            _ => "there is no such file".into(),
        };
        Err(Fault::Unclear(format!(
            "cannot use the token file {path:?}: {why}"
        )))
    }
}
