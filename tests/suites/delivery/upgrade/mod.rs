//! From stored format 1 to format 2.
//!
//! `tests/format-1/` holds what that release's own programs left in their databases and queues. `record.rs` makes it.

mod record;
mod recorded;
mod replicas;

use symbolon_core::Uuid;
use symbolon_wire::names;
use testbed_messaging::kinds::BUMP_ROW;
use testbed_model::v1::Behaviour::{Plain, Reject};
use testbed_model::v1::{Bump, BumpRow};

use crate::support::*;

const LISTENER: &str = "testbed_listener";
const COMMANDS: &str = "testbed.commands";
const EVENTS: &str = "testbed_listener.events.testbed";
/// The checkpoint that was left open.
const CHECKPOINT: Uuid = Uuid::from_u128(1);

/// A message as the earlier release published it.
#[derive(serde::Serialize, serde::Deserialize)]
struct Queued {
    /// The context whose login it had.
    publisher: String,
    exchange: String,
    routing_key: String,
    message_type: String,
    message_id: String,
    headers: symbolon_engine::ports::Headers,
    body: Hex,
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Messages {
    /// To each of `requests`.
    replies: Vec<Hex>,
    queued: Vec<Queued>,
}

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Hex(String);

impl Hex {
    fn of(bytes: &[u8]) -> Self {
        Self(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    fn bytes(&self) -> Vec<u8> {
        (0..self.0.len()).step_by(2).map(|at| u8::from_str_radix(&self.0[at..at + 2], 16).unwrap()).collect()
    }
}

fn address(number: u8) -> String {
    format!("{}00000000-0000-4000-8000-00000000000{number}", names::reply_family("testbed_peer", "testbed"))
}

/// The same in every run.
fn request(command_id: u128, request_id: u128, command: Bump) -> Raw {
    Raw::bump(&address(1), now(), command).with(|raw| {
        raw.metadata.command_id = Uuid::from_u128(command_id).to_string();
        raw.metadata.request_id = Uuid::from_u128(0xabc << 100 | request_id).to_string();
    })
}

/// What the earlier release has answered, in this order.
fn requests() -> Vec<Raw> {
    let in_own_table = |raw: &mut Raw| {
        raw.payload = testbed_messaging::codec::encode(BumpRow { bump: bump(3, Plain) }).unwrap();
        raw.number = BUMP_ROW.kind.number;
        raw.message.message_type = BUMP_ROW.kind.key.into();
        raw.message.routing_key = BUMP_ROW.kind.key.into();
    };
    let large = Bump { note: "a long note ".repeat(300), ..bump(1, Plain) };
    vec![
        // A success, its repeat, and a conflict with it.
        request(0, 1, bump(5, Plain)).with(|raw| raw.metadata.correlation_id = "click".into()),
        request(0, 2, bump(5, Plain)),
        request(0, 3, bump(6, Plain)),
        request(1, 4, bump(1, Reject)),
        // A stale command, and its correction.
        request(2, 5, bump(1, Plain)).with(|raw| raw.metadata.expected_version = Some(9)),
        request(2, 6, bump(1, Plain)).with(|raw| raw.metadata.expected_version = Some(1)),
        request(3, 7, bump(1, Plain)).with(|raw| raw.payload.extend(b"\x78\x01")),
        request(4, 8, Bump::default()).with(in_own_table),
        request(5, 9, bump(1, Plain)).with(|raw| raw.metadata.request_id.make_ascii_uppercase()),
        request(u128::MAX, 10, large).with(|raw| raw.metadata.aggregate_id = "public/\u{e9}".into()),
    ]
}

/// It was applied too.
fn one_way() -> Raw {
    request(6, 11, bump(1, Plain)).with(|raw| raw.message.reply_to.clear())
}

/// Its reply is pending, since nobody listened at its address.
fn unheard() -> Raw {
    request(7, 12, bump(1, Plain)).with(|raw| raw.message.reply_to = address(2))
}
