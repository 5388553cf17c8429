//! What the database already knows of a command. This is the table of outcomes in `docs/guarantees.md`.

use symbolon_core::{Code, Refusal};
use symbolon_wire::Bytes;

use super::validation::Command;
use crate::ports::{Collection, Outcome, StoredReply};

/// Every load reads all outcomes of its command id, so their number has a bound.
const MAX_REJECTIONS_PER_ID: usize = 100;

pub(super) enum History {
    /// It has not been decided.
    New,
    /// This very request was answered, with this envelope. The broker has delivered it again, or our own commit went
    /// through though we never heard so.
    SameRequest(Bytes),
    /// It was decided in an earlier request, with this outcome. Its caller is trying again.
    SameCommand(Outcome),
    /// Its command id or its request id was used for something else.
    Conflict(Refusal),
}

impl History {
    pub(super) fn of<C: Collection>(
        command: &Command<'_, C>,
        outcomes: &[Outcome],
        reply: Option<StoredReply>,
    ) -> Self {
        let matching = outcomes.iter().filter(|stored| command.fingerprint.matches(stored, command.handler));
        // A rejection has no version, so a success comes before any rejection.
        let own_outcome = matching.max_by_key(|stored| stored.version);

        if let Some(reply) = reply {
            let fingerprint = own_outcome.map_or(&command.fingerprint.0, |outcome| &outcome.fingerprint);
            let asks_the_same = reply.command_identity == command.command_identity(fingerprint);
            let has_same_address = command.reply_to.is_some_and(|reply_to| reply_to.address == reply.address);
            return if asks_the_same && has_same_address { Self::SameRequest(reply.body) } else { conflict("request") };
        }
        if let Some(outcome) = own_outcome {
            return Self::SameCommand(outcome.clone());
        }
        // Other commands were sent under this id. If all were rejected, this one may be a correction of them.
        let has_success = outcomes.iter().any(|stored| stored.version.is_some());
        if has_success || outcomes.len() >= MAX_REJECTIONS_PER_ID { conflict("command") } else { Self::New }
    }
}

/// It reveals nothing of the original.
fn conflict(which_id: &str) -> History {
    let message = format!("this {which_id} id was used before for something else");
    History::Conflict(Refusal::new(Code::IdentityConflict, message))
}
