//! A password in the form that PostgreSQL stores (RFC 5803), since the server may log a statement.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use symbolon_core::Uuid;

const ITERATIONS: u32 = 4096;

fn hmac(key: &[u8], text: &[u8]) -> Result<[u8; 32]> {
    Ok(Hmac::<Sha256>::new_from_slice(key)?.chain_update(text).finalize().into_bytes().into())
}

/// `password` is ASCII, so it needs no normalising.
pub(super) fn verifier(password: &str) -> Result<String> {
    let salt = Uuid::new_v4().into_bytes();
    let mut round = hmac(password.as_bytes(), &[&salt[..], &1_u32.to_be_bytes()].concat())?;
    let mut salted = round;
    for _ in 1..ITERATIONS {
        round = hmac(password.as_bytes(), &round)?;
        salted.iter_mut().zip(round).for_each(|(sum, byte)| *sum ^= byte);
    }
    let (stored, server) = (Sha256::digest(hmac(&salted, b"Client Key")?), hmac(&salted, b"Server Key")?);
    Ok(format!(
        "SCRAM-SHA-256${ITERATIONS}:{}${}:{}",
        STANDARD.encode(salt),
        STANDARD.encode(stored),
        STANDARD.encode(server)
    ))
}
