//! Envelopes, taken apart and put together without decoding the payload.
//!
//! Every envelope is `metadata = 1` and one message-typed member, so one reader serves all owners.
//! The receiver can then check a caller's authority before it parses what that caller sent.

use prost::bytes::{Buf, Bytes};
use prost::{Message, decode_length_delimiter, length_delimiter_len};
use symbolon_core::Refusal;

use crate::Invalid;
use crate::metadata::{ReplyMetadata, RequestError};

const METADATA: u32 = 1;
const ERROR: u32 = 2;
const LENGTH_DELIMITED: usize = 2;

/// An envelope's two parts.
#[derive(Debug)]
pub struct Opened<M> {
    /// Not yet validated.
    pub metadata: M,
    /// The member's field number and bytes. `None` if it holds no member that the reader knows.
    pub member: Option<(u32, Bytes)>,
}

/// Encodes an envelope around an encoded payload.
pub fn seal(metadata: &impl Message, number: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(metadata.encoded_len() + payload.len() + 32);
    put_varint((METADATA as usize) << 3 | LENGTH_DELIMITED, &mut bytes);
    // Only a buffer that cannot grow makes this fail.
    let _ = metadata.encode_length_delimited(&mut bytes);
    put_varint((number as usize) << 3 | LENGTH_DELIMITED, &mut bytes);
    put_varint(payload.len(), &mut bytes);
    bytes.extend_from_slice(payload);
    bytes
}

fn put_varint(value: usize, bytes: &mut Vec<u8>) {
    bytes.reserve(length_delimiter_len(value));
    let _ = prost::encode_length_delimiter(value, bytes);
}

/// Splits an envelope, skipping unknown fields. Two different members are refused, where Protobuf
/// would keep the last, so that no two readers can disagree about the kind.
pub fn open<M: Message + Default>(mut body: Bytes, is_member: impl Fn(u32) -> bool) -> Result<Opened<M>, Invalid> {
    let mut metadata = M::default();
    let mut member: Option<(u32, Bytes)> = None;
    while body.has_remaining() {
        let (number, content) = next_field(&mut body)?;
        if number != METADATA && !is_member(number) {
            continue;
        }
        let content = content.ok_or_else(|| Invalid::malformed("an envelope's field is not a message"))?;
        if number == METADATA {
            metadata.merge(content).map_err(|error| Invalid::malformed(error).within("metadata"))?;
            continue;
        }
        member = Some(match member {
            None => (number, content),
            // Protobuf merges a message that comes in pieces.
            Some((same, earlier)) if same == number => {
                let mut merged = Vec::from(earlier);
                merged.extend_from_slice(&content);
                (number, merged.into())
            }
            Some(_) => return Err(Invalid::malformed("the envelope holds two payloads")),
        });
    }
    Ok(Opened { metadata, member })
}

/// The next field's number and, if it is length-delimited, its content.
fn next_field(body: &mut Bytes) -> Result<(u32, Option<Bytes>), Invalid> {
    let malformed = || Invalid::malformed("the body is not a Protobuf message");
    let key = decode_length_delimiter(&mut *body).map_err(|_| malformed())?;
    let number = u32::try_from(key).ok().map(|key| key >> 3).filter(|number| *number > 0);
    let length = match key & 7 {
        0 => decode_length_delimiter(&mut *body).ok().map(|_| 0),
        1 => Some(8),
        LENGTH_DELIMITED => decode_length_delimiter(&mut *body).ok(),
        5 => Some(4),
        _ => None,
    };
    let content = body.split_to(length.filter(|length| *length <= body.len()).ok_or_else(malformed)?);
    Ok((number.ok_or_else(malformed)?, (key & 7 == LENGTH_DELIMITED).then_some(content)))
}

/// Encodes a reply that holds an error.
pub fn seal_refusal(request_id: String, refusal: Refusal) -> Vec<u8> {
    let error = RequestError::from(refusal).encode_to_vec();
    seal(&ReplyMetadata { request_id, version: None }, ERROR, &error)
}

/// Splits a reply. It must hold exactly the response with the field number `expected`, or an error. `responses` are the
/// numbers of all the responses that its owner has.
pub fn open_reply(
    body: Bytes,
    expected: u32,
    responses: &[u32],
) -> Result<(ReplyMetadata, Result<Bytes, Refusal>), Invalid> {
    let is_member = |number| number == expected || number == ERROR || responses.contains(&number);
    let Opened { metadata, member } = open(body, is_member)?;
    match member {
        Some((number, response)) if number == expected => Ok((metadata, Ok(response))),
        Some((ERROR, error)) => match RequestError::decode(error) {
            Ok(error) => Ok((metadata, Err(error.into()))),
            Err(error) => Err(Invalid::malformed(error).within("error")),
        },
        _ => Err(Invalid::malformed("the reply holds neither this response nor an error")),
    }
}
