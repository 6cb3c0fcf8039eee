//! Checking an ID token: that OpenAI signed it, for this client and this attempt.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Deserialize;

/// The issuer's public keys.
#[derive(Deserialize)]
pub(super) struct KeySet {
    keys: Vec<PublicKey>,
}

/// A key of another kind than RSA has neither field.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PublicKey {
    n: String,
    e: String,
}

#[derive(Deserialize)]
pub(super) struct Claims {
    pub(super) sub: String,
    pub(super) email: Option<String>,
    iss: String,
    aud: Audience,
    azp: Option<String>,
    /// This is in seconds.
    exp: u64,
    nonce: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Audience {
    One(String),
    Several(Vec<String>),
}

pub(super) struct Expected<'a> {
    pub(super) issuer: &'a str,
    pub(super) client_id: &'a str,
    pub(super) nonce: &'a str,
    pub(super) now_ms: u64,
}

/// Only RS256 is tried, whatever the token's header says.
pub(super) fn verify(token: &str, keys: &KeySet, expected: &Expected<'_>) -> Result<Claims> {
    let [header, payload, signature] = token.split('.').collect::<Vec<_>>()[..] else { bail!("it is not a token") };
    let decode = |text: &str| URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
    let has_signed = |key: &PublicKey| {
        let key = RsaPublicKeyComponents { n: decode(&key.n), e: decode(&key.e) };
        key.verify(&RSA_PKCS1_2048_8192_SHA256, format!("{header}.{payload}").as_bytes(), &decode(signature)).is_ok()
    };
    ensure!(keys.keys.iter().any(has_signed), "its signature is not OpenAI's");

    let claims: Claims = serde_json::from_slice(&decode(payload)).ok().context("it lacks a claim")?;
    let audience = match &claims.aud {
        Audience::One(client) => std::slice::from_ref(client),
        Audience::Several(clients) => clients,
    };
    let is_ours = match &claims.azp {
        Some(party) => party == expected.client_id && audience.contains(party),
        None => audience == [expected.client_id],
    };
    ensure!(claims.iss == expected.issuer && is_ours, "it is for another client");
    ensure!(claims.nonce == expected.nonce, "it is from another attempt");
    ensure!(claims.exp > expected.now_ms / 1000, "it has expired, or this machine's clock is wrong");
    Ok(claims)
}
