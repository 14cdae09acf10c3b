//! The functions that encode, decode and hash.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::Function::{self, Any, One, Two};
use super::json::{self, Style};
use super::{Returned, exactly, time, toml, yaml};
use crate::render::go::context::Context;
use crate::render::go::shape;
use crate::render::go::value::Value;
use crate::text::hex;

/// Parsing costs a unit for so many bytes, since each few may become a value.
const PARSED_BYTES_PER_UNIT: usize = 8;

const LENIENT: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT);

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "base64Encode" => One(|text| Ok(STANDARD.encode(text.bytes()?).into())),
        "base64URLEncode" => One(|text| Ok(URL_SAFE.encode(text.bytes()?).into())),
        "base64Decode" => One(|text| decode(&STANDARD, text)),
        "base64URLDecode" => One(|text| decode(&URL_SAFE, text)),
        "md5sum" => One(|text| Ok(hex(&Md5::digest(text.bytes()?)).into())),
        "sha256Hex" => One(|text| Ok(hex(&Sha256::digest(text.bytes()?)).into())),
        "hmacSHA256Hex" => Two(|message, key| {
            let mac =
                Hmac::<Sha256>::new_from_slice(key.bytes()?).map_err(|error| error.to_string())?;
            Ok(hex(&mac.chain_update(message.bytes()?).finalize().into_bytes()).into())
        }),
        "toJSON" => One(|value| {
            json::encode(
                value,
                Style {
                    is_pretty: false,
                    escapes_html: true,
                },
            )
        }),
        "toJSONPretty" => One(|value| {
            json::encode(
                value,
                Style {
                    is_pretty: true,
                    escapes_html: true,
                },
            )
        }),
        "toUnescapedJSON" => One(|value| {
            json::encode(
                value,
                Style {
                    is_pretty: false,
                    escapes_html: false,
                },
            )
        }),
        "toUnescapedJSONPretty" => One(|value| {
            json::encode(
                value,
                Style {
                    is_pretty: true,
                    escapes_html: false,
                },
            )
        }),
        "toYAML" => One(yaml::encode),
        "toTOML" => One(toml::encode),
        "parseJSON" => Any(|context, arguments| parse(context, arguments, parse_json)),
        "parseYAML" => Any(|context, arguments| parse(context, arguments, yaml::parse)),
        "timestamp" => Any(time::timestamp),
        _ => return None,
    })
}

fn decode(engine: &GeneralPurpose, text: &Value) -> Returned {
    let mut bytes = text.bytes()?.to_vec();
    bytes.retain(|byte| !b"\r\n".contains(byte));
    engine
        .decode(bytes)
        .map(Value::from)
        .map_err(|_| "the text is not base64".into())
}

/// An empty text is an empty map.
fn parse(context: &mut Context<'_>, arguments: &[Value], read: fn(&str) -> Returned) -> Returned {
    let [text] = exactly(arguments)?;
    context
        .budget
        .spend(text.bytes()?.len() / PARSED_BYTES_PER_UNIT)?;
    match &*text.text()? {
        "" => Ok(Value::map([], Value::Nil)),
        text => read(text),
    }
}

fn parse_json(text: &str) -> Returned {
    let json = serde_json::from_str(text).map_err(|error| error.to_string())?;
    Ok(shape::of_parsed(&json))
}
