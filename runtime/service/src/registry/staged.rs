//! Encoding the plain messages that a handler staged.

use std::collections::HashMap;

use symbolon_core::Fault;
use symbolon_core::staged::{Messages, StagedCommand, StagedMessage};
use symbolon_engine::registry::{EncodedCommand, EncodedEvent, Staged, not_allowed};
use symbolon_wire::{Kind, Manifest};

pub(super) struct Encoders {
    context: &'static str,
    /// The context's own kinds and those that it may send, by key.
    kinds: HashMap<&'static str, &'static Kind>,
}

impl Encoders {
    pub(super) fn new(manifest: &Manifest) -> Self {
        let own = manifest.owner.iter().flat_map(|owner| owner.kinds);
        Self { context: manifest.context, kinds: own.chain(manifest.sends).map(|kind| (kind.key, *kind)).collect() }
    }

    pub(super) fn encode(&self, messages: Messages) -> Result<Staged, Fault> {
        let event = |fact: StagedMessage| Ok(EncodedEvent { key: fact.key.into(), payload: self.payload(fact)? });
        let command = |staged: StagedCommand| {
            Ok(EncodedCommand {
                key: staged.command.key.into(),
                payload: self.payload(staged.command)?,
                aggregate_id: staged.aggregate_id,
                due: staged.due,
            })
        };
        Ok(Staged {
            events: messages.facts.into_iter().map(event).collect::<Result<_, Fault>>()?,
            commands: messages.commands.into_iter().map(command).collect::<Result<_, Fault>>()?,
            updates: messages.updates,
        })
    }

    fn payload(&self, StagedMessage { key, message }: StagedMessage) -> Result<Vec<u8>, Fault> {
        let kind = self.kinds.get(key).ok_or_else(|| not_allowed(self.context, key))?;
        (kind.encode_staged)(message)
            .map_err(|invalid| Fault::permanent(format!("`{key}` breaks its contract: {invalid}")))
    }
}
