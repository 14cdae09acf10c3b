//! Reading a signal from a request, in every sender's dialect.
//!
//! Content types are ignored: real senders omit them, empty them, and label JSON as a form.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::excerpt::quoted;
use super::fields::{FieldError, Fields, Key, checked_id};
use super::{Signal, SignalStatus};
use crate::text::decode;

/// A request was not understood. The message says what is wrong and where, in one line.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct BodyError(String);

impl Signal {
    /// Reads a request's body as the listener does, for a server of your own.
    ///
    /// It takes a JSON object or a form, in UTF-8 or in UTF-16 with a byte order mark. Keys and
    /// statuses may be in any case. No body, or no status, means success.
    ///
    /// ```
    /// use stepclock_resources::wait::Signal;
    ///
    /// assert_eq!(Signal::from_body(b"status=failure&id=a")?, Signal::failure().id("a"));
    /// assert_eq!(Signal::from_body(br#"{"UniqueId": 7}"#)?, Signal::success().id("7"));
    /// assert!(Signal::from_body(br#"{"stauts": "FAILURE"}"#).is_err());
    /// # Ok::<(), stepclock_resources::wait::BodyError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If any part of the body is not understood, such as an unknown or a repeated key.
    pub fn from_body(body: &[u8]) -> Result<Self, BodyError> {
        if body.is_empty() {
            return Ok(Self::success());
        }
        let text = decode(body).map_err(|error| BodyError(format!("bad body: {error}")))?;
        let content = text.trim();
        let problem = match content.as_bytes() {
            [b'{', ..] => {
                // The start is kept, so that lines and columns are the sender's.
                return serde_json::from_str(text.trim_end())
                    .map_err(|error| BodyError(format!("bad JSON: {error}")));
            }
            [] => "is only white space",
            [b'-', b'-', ..] => "looks like a multipart form (with curl, use -d and not -F)",
            [b'\'' | b'"', ..] => "starts with a quote, so it was quoted once too often",
            [b'[', ..] => "is a list",
            _ if content.contains('=') => return read_form(content),
            _ => &format!("is {}", quoted(content)),
        };
        Err(BodyError(format!(
            "the body {problem}; send a JSON object such as {{\"status\":\"SUCCESS\"}}, \
             or a form such as status=success"
        )))
    }
}

/// The id that a URL's query sets. Any other key is refused, or `?status=failure` would succeed.
pub(super) fn id_in_query(query: &str) -> Result<Option<String>, BodyError> {
    let mut id = None;
    each_field(query, "the URL's query", |name, value| {
        if !name.eq_ignore_ascii_case("id") {
            return Err(FormError::NotForQuery(quoted(name)));
        }
        match id.replace(checked_id(value)?) {
            Some(_) => Err(FieldError::RepeatedKey(quoted(name)).into()),
            None => Ok(()),
        }
    })?;
    if hides_a_status(query) {
        return Err(BodyError(format!(
            "the URL's query: {}",
            FormError::HiddenStatus
        )));
    }
    Ok(id)
}

#[derive(Debug, thiserror::Error)]
enum FormError {
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error("{0} has no `=`; write `&` in a value as %26")]
    NoValue(String),
    #[error("its percent escapes are not UTF-8")]
    NotUtf8,
    #[error("unknown key {0} (only id goes there; the rest goes in the body)")]
    NotForQuery(String),
    #[error("a value holds a status; separate fields with `&`, and percent-encode each value")]
    HiddenStatus,
}

fn read_form(form: &str) -> Result<Signal, BodyError> {
    let mut fields = Fields::default();
    // What cloud-init's phone_home says about its machine.
    let mut machine = Map::new();
    each_field(form, "the form", |name, value| {
        let lower = name.to_ascii_lowercase();
        let key_type = lower.strip_prefix("pub_key_");
        let is_key = key_type.is_some_and(|kind| kind.chars().all(|c| c.is_ascii_alphanumeric()));
        if lower == "hostname" || lower == "fqdn" || is_key {
            return match machine.insert(lower, value.into()) {
                Some(_) => Err(FieldError::RepeatedKey(quoted(name)).into()),
                None => Ok(()),
            };
        }
        let key = if lower == "instance_id" {
            Key::Id
        } else {
            Key::named(name)?
        };
        Ok(fields.set(key, name, value.into())?)
    })?;
    if !machine.is_empty()
        && fields
            .set(Key::Data, "data", Value::Object(machine))
            .is_err()
    {
        let problem = "the form has both data and hostname, fqdn or pub_key_*, which are the data";
        return Err(BodyError(problem.to_owned()));
    }

    let signal = fields.finish();
    if signal.status() != SignalStatus::Failure && hides_a_status(form) {
        return Err(BodyError(format!("the form: {}", FormError::HiddenStatus)));
    }
    Ok(signal)
}

/// Whether a status is inside a value, as in `id=a;status=failure` or `id=a {"status":"FAILURE"}`.
fn hides_a_status(form: &str) -> bool {
    let form = form.to_ascii_lowercase();
    let mut values = form
        .split('&')
        .filter_map(|field| Some(field.split_once('=')?.1));
    values.any(|value| {
        value.split("status").skip(1).any(|after| {
            let after = after.trim_start_matches(['"', '\'', ' ', '\t']);
            let next_word = after.trim_start_matches([':', '"', '\'', ' ', '\t']);
            after.starts_with('=') || (after.starts_with(':') && next_word.starts_with("fail"))
        })
    })
}

fn each_field(
    form: &str,
    place: &str,
    mut take: impl FnMut(&str, String) -> Result<(), FormError>,
) -> Result<(), BodyError> {
    for (index, field) in form
        .split('&')
        .filter(|field| !field.is_empty())
        .enumerate()
    {
        field
            .split_once('=')
            .ok_or_else(|| FormError::NoValue(quoted(field)))
            .and_then(|(name, value)| take(unescape(name)?.trim(), unescape(value)?))
            .map_err(|error| BodyError(format!("field {} of {place}: {error}", index + 1)))?;
    }
    Ok(())
}

fn unescape(text: &str) -> Result<String, FormError> {
    match percent_decode_str(&text.replace('+', " ")).decode_utf8() {
        Ok(text) => Ok(text.into_owned()),
        Err(_) => Err(FormError::NotUtf8),
    }
}
