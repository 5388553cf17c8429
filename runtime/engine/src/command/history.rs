//! What a command's history says of it. This is the table of outcomes in `docs/guarantees.md`.

use symbolon_core::{Code, Refusal};

use super::validation::Command;
use crate::ports::{Collection, History, Outcome};

/// Every load reads all outcomes of its command id, so their number has a bound.
const MAX_REJECTIONS_PER_ID: usize = 100;

pub(super) enum Precedent {
    /// It has not been decided. Its outcome is to have this place among those of its id.
    None { place: u32 },
    /// This very request was given this outcome. The broker has delivered it again, or our own commit went through
    /// though we never heard so.
    SameRequest(Outcome),
    /// It was decided in an earlier request, with this outcome. Its caller is trying again.
    SameCommand(Outcome),
    /// Its command id or its request id was used for something else.
    Conflict(Refusal),
}

impl Precedent {
    pub(super) fn of<C: Collection>(command: &Command<C>, History { outcomes, reply }: History) -> Self {
        let matching = outcomes.iter().filter(|stored| command.asks_the_same_as(stored));
        // A rejection has no version, so a success comes before any rejection.
        let own_outcome = matching.max_by_key(|stored| stored.version).cloned();

        if let Some(reply) = reply {
            let is_same_request =
                reply.command_id == command.key.command_id && Some(reply.reply_queue) == command.reply_queue;
            let answered = own_outcome.filter(|outcome| is_same_request && outcome.fingerprint == reply.fingerprint);
            return answered.map_or_else(|| conflict("request"), Self::SameRequest);
        }
        if let Some(outcome) = own_outcome {
            return Self::SameCommand(outcome);
        }
        // Other commands were sent under this id. If all were rejected, this one may be a correction of them.
        let has_success = outcomes.iter().any(|stored| stored.version.is_some());
        if has_success || outcomes.len() >= MAX_REJECTIONS_PER_ID {
            return conflict("command");
        }
        Self::None { place: outcomes.iter().map(|stored| stored.place.saturating_add(1)).max().unwrap_or(0) }
    }
}

/// It reveals nothing of the original.
fn conflict(which_id: &str) -> Precedent {
    let message = format!("this {which_id} id was used before for something else");
    Precedent::Conflict(Refusal::new(Code::IdentityConflict, message))
}
