//! `stepclock_handle`: a URL with a secret token, which machines report to.

use stepclock_resources::wait::Token;

use crate::object::{Object, unknown};
use crate::protocol::{Attribute, Schema, TEXT};
use crate::settings::{Settings, token_of};

pub(crate) const TYPE: &str = "stepclock_handle";

pub(crate) fn schema() -> Schema {
    let url = Attribute::computed("url", TEXT, "Where machines send their signals.");
    Schema::new("A URL that machines report to.", vec![url.sensitive()])
}

pub(crate) fn token(state: &Object) -> Option<Token> {
    token_of(state.text("url")?)
}

/// The URL follows the provider's settings, and keeps its token.
pub(crate) fn plan(prior: Option<&Object>, settings: Option<&Settings>) -> Object {
    match (prior, prior.and_then(token), settings) {
        (_, Some(token), Some(settings)) => state(settings, &token),
        (Some(prior), Some(_), None) => prior.clone(),
        _ => Object::default().with("url", unknown()),
    }
}

pub(crate) fn state(settings: &Settings, token: &Token) -> Object {
    Object::default().with("url", settings.url(token))
}
