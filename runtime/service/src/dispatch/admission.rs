//! The receiver's checks. Broker permissions can be walked around, so nothing reaches a handler
//! without these.

use std::collections::HashMap;
use std::sync::Arc;

use symbolon_core::Uuid;
use symbolon_wire::envelope::open;
use symbolon_wire::metadata::CommandMetadata;
use symbolon_wire::{Bytes, Caller, Kind, Owner, Role, Visibility, names};

use crate::node::Node;
use crate::ports::{Message, Verdict};

/// Why a message reaches no handler and gets no reply.
#[derive(Clone, Copy)]
pub(super) enum Refused {
    TooLarge,
    NoSender,
    WrongExchange,
    Malformed,
    WrongType,
    NotGranted,
    WrongVisibility,
    Actor,
    ReplyAddress,
}

impl Refused {
    fn reason(self) -> &'static str {
        match self {
            Self::TooLarge => "too_large",
            Self::NoSender => "no_sender",
            Self::WrongExchange => "wrong_exchange",
            Self::Malformed => "malformed",
            Self::WrongType => "wrong_type",
            Self::NotGranted => "not_granted",
            Self::WrongVisibility => "wrong_visibility",
            Self::Actor => "actor_not_allowed",
            Self::ReplyAddress => "reply_address",
        }
    }

    pub(super) fn dead_letter(self, node: &Node, message: &Message) -> Verdict {
        let (reason, message_id) =
            (self.reason(), Uuid::try_parse(&message.message_id).ok().map(tracing::field::display));
        tracing::warn!(
            reason,
            user = message.user_id,
            exchange = message.exchange,
            message_id,
            "a message was refused and dead-lettered"
        );
        node.metrics.refused(reason);
        Verdict::Reject
    }
}

/// A request that passed every check.
pub(super) struct Admitted {
    /// The context that sent it, which a newer replica may know as a caller.
    pub(super) sender: String,
    /// A query's metadata is the first five fields of a command's.
    pub(super) metadata: CommandMetadata,
    /// `None` for a kind that this build does not know yet, as in a rolling upgrade.
    pub(super) known: Option<Known>,
}

pub(super) struct Known {
    pub(super) caller: &'static str,
    pub(super) kind: &'static Kind,
    pub(super) payload: Bytes,
}

/// The checks for one of an owner's request queues.
pub(super) struct Gate {
    node: Arc<Node>,
    role: Role,
    /// `<owner>.<role>.`
    key_prefix: String,
    by_number: HashMap<u32, &'static Kind>,
    by_key: HashMap<&'static str, &'static Kind>,
    /// By caller and key.
    grants: HashMap<(&'static str, &'static str), &'static Caller>,
}

impl Gate {
    pub(super) fn new(node: &Arc<Node>, owner: &'static Owner, role: Role) -> Self {
        let of_role = |kinds: &'static [&'static Kind]| kinds.iter().copied().filter(move |kind| kind.role == role);
        let grants = node
            .manifest
            .callers
            .iter()
            .flat_map(|caller| of_role(caller.kinds).map(move |kind| ((caller.context, kind.key), caller)));
        Self {
            node: Arc::clone(node),
            role,
            key_prefix: names::key(owner.name, role, ""),
            by_number: of_role(owner.kinds).map(|kind| (kind.number, kind)).collect(),
            by_key: of_role(owner.kinds).map(|kind| (kind.key, kind)).collect(),
            grants: grants.collect(),
        }
    }

    pub(super) fn admit(&self, message: &Message) -> Result<Admitted, Refused> {
        let sender = sender(&self.node, message)?;
        if !message.label.starts_with(&self.key_prefix) {
            return Err(Refused::WrongType);
        }
        let is_member = |number| self.by_number.contains_key(&number);
        let (metadata, member) = match self.role {
            Role::Query | Role::View => {
                open(message.body.clone(), is_member).map(|opened| (widen(opened.metadata), opened.member))
            }
            _ => open(message.body.clone(), is_member).map(|opened| (opened.metadata, opened.member)),
        }
        .map_err(|_| Refused::Malformed)?;

        // Views share one envelope, and each checks that a request names it.
        let kind_of = |number| {
            if self.role == Role::View { self.by_key.get(&*message.label) } else { self.by_number.get(&number) }
        };
        let known = match member.and_then(|(number, payload)| Some((*kind_of(number)?, payload))) {
            Some((kind, payload)) if kind.key == message.label => {
                Some(Known { caller: self.authorise(sender, kind, &metadata)?, kind, payload })
            }
            None if !self.by_key.contains_key(&*message.label) => None,
            _ => return Err(Refused::WrongType),
        };
        let is_private = known.as_ref().is_some_and(|known| known.kind.visibility == Visibility::Private);
        let has_valid_address = match message.reply_to.as_str() {
            "" => self.role == Role::Command,
            address => !is_private && is_reply_address(address, sender, self.node.manifest.context),
        };
        if has_valid_address {
            Ok(Admitted { sender: sender.to_owned(), metadata, known })
        } else {
            Err(Refused::ReplyAddress)
        }
    }

    fn authorise(&self, sender: &str, kind: &Kind, metadata: &CommandMetadata) -> Result<&'static str, Refused> {
        let grants: &HashMap<(&str, &str), &'static Caller> = &self.grants;
        let caller = grants.get(&(sender, kind.key)).ok_or(Refused::NotGranted)?;
        if self.role == Role::Command && metadata.visibility != kind.visibility as i32 {
            return Err(Refused::WrongVisibility);
        }
        if !caller.allow_actor && (metadata.actor_id.is_some() || !metadata.actor_roles.is_empty()) {
            return Err(Refused::Actor);
        }
        Ok(caller.context)
    }
}

fn widen(query: symbolon_wire::metadata::QueryMetadata) -> CommandMetadata {
    let symbolon_wire::metadata::QueryMetadata { request_id, deadline, actor_id, correlation_id, actor_roles } = query;
    CommandMetadata { request_id, deadline, actor_id, correlation_id, actor_roles, ..Default::default() }
}

/// The context that sent a message. Only it can write to its own exchange, so a message under its
/// name that came another way was rerouted by somebody else.
pub(super) fn sender<'a>(node: &Node, message: &'a Message) -> Result<&'a str, Refused> {
    if message.body.len() > node.limits.message_bytes {
        return Err(Refused::TooLarge);
    }
    let context = node.context_of(&message.user_id).ok_or(Refused::NoSender)?;
    let own = node.manifest.context;
    if message.exchange == names::out_exchange(context) {
        return Ok(context);
    }
    // Only the broker writes to these two. A retry bears our name, and says whose message it is.
    let is_replay = message.exchange == names::replay_exchange(own);
    match message.headers.get(names::headers::CALLER).filter(|_| context == own) {
        Some(caller) if is_replay || message.exchange == names::due_exchange(own) => Ok(caller),
        None if is_replay => Ok(context),
        _ => Err(Refused::WrongExchange),
    }
}

fn is_reply_address(address: &str, caller: &str, owner: &str) -> bool {
    address.strip_prefix(&names::reply_family(caller, owner)).is_some_and(|id| {
        let is_random = |uuid: Uuid| uuid.get_version_num() == 4 && uuid.get_variant() == uuid::Variant::RFC4122;
        id.len() == 36 && !id.bytes().any(|b| b.is_ascii_uppercase()) && Uuid::try_parse(id).is_ok_and(is_random)
    })
}
