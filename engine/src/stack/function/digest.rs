//! `digest`.

use sha2::Digest;
use stepclock_resources::resource::Value;

use super::argument::{Argument, Stop};
use crate::stack::wording::{described, suggestion};

type Algorithm = fn(&[u8]) -> String;

/// Those that every Python has, and the two cuts of SHA-512.
const ALGORITHMS: &[(&str, Algorithm)] = &[
    ("md5", hash::<md5::Md5>),
    ("sha1", hash::<sha1::Sha1>),
    ("sha224", hash::<sha2::Sha224>),
    ("sha256", hash::<sha2::Sha256>),
    ("sha384", hash::<sha2::Sha384>),
    ("sha512", hash::<sha2::Sha512>),
    ("sha512_224", hash::<sha2::Sha512_224>),
    ("sha512_256", hash::<sha2::Sha512_256>),
    ("sha3_224", hash::<sha3::Sha3_224>),
    ("sha3_256", hash::<sha3::Sha3_256>),
    ("sha3_384", hash::<sha3::Sha3_384>),
    ("sha3_512", hash::<sha3::Sha3_512>),
    ("blake2b", hash::<blake2::Blake2b512>),
    ("blake2s", hash::<blake2::Blake2s256>),
];

fn hash<D: Digest>(bytes: &[u8]) -> String {
    hex::encode(D::digest(bytes))
}

/// As in Heat, the text is hashed as Latin-1.
pub(super) fn digest(all: Argument<'_>) -> Result<Value, Stop> {
    let ([algorithm, text], _) = all.positional(0)?;
    let name = algorithm.string()?.to_ascii_lowercase();
    let Some((_, hash)) = ALGORITHMS.iter().find(|(known, _)| *known == name) else {
        let advice = suggestion(&name, ALGORITHMS.iter().map(|&(known, _)| known));
        let shown = described(algorithm.value);
        return Err(algorithm.bad(format!("unknown algorithm {shown}{advice}")));
    };
    let bytes: Result<Vec<u8>, _> = text.string()?.chars().map(u8::try_from).collect();
    let bytes =
        bytes.map_err(|_| text.bad("the text has a character outside Latin-1".to_owned()))?;
    Ok(hash(&bytes).into())
}
