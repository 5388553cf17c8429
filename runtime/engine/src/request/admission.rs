//! The receiver's checks of a query or a command. Nothing reaches a handler without them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use symbolon_core::Uuid;
use symbolon_wire::envelope::open;
use symbolon_wire::metadata::{CommandMetadata, QueryMetadata};
use symbolon_wire::{Bytes, Role, Visibility, names};
use tokio::time::Instant;
use tracing::Span;

use crate::delivery::{Inadmissible, verified_sender};
use crate::ids::MAX_ID_BYTES;
use crate::manifest::{Kind, Name};
use crate::mutex::locked;
use crate::node::Node;
use crate::ports::{Message, Verdict};
use crate::telemetry::{Handled, trace};

/// The checks for one of the context's request queues.
pub(crate) struct Admission {
    node: Arc<Node>,
    role: Role,
    /// `<owner>.<role>.`
    key_prefix: String,
    /// The kinds of this role, by key.
    kinds: HashMap<Name, Offered>,
    /// Their field numbers in the envelope.
    numbers: HashSet<u32>,
}

struct Offered {
    kind: Kind,
    /// By the caller's name.
    callers: HashMap<Name, Granted>,
}

/// A caller that may send some kind.
pub(crate) struct Granted {
    pub(crate) name: Name,
    /// The same, in the form that a handler's context has.
    pub(crate) static_name: &'static str,
    allow_actor: bool,
}

/// A request that passed every check.
pub(crate) struct Admitted<'a> {
    /// The context that sent it.
    pub(crate) sender: &'a str,
    /// A query's metadata is the first five fields of a command's, so one type holds both.
    pub(crate) metadata: CommandMetadata,
    /// `None` for a kind that this replica does not know yet, as during a rolling upgrade.
    pub(crate) recognised: Option<Recognised<'a>>,
}

pub(crate) struct Recognised<'a> {
    pub(crate) kind: &'a Kind,
    pub(crate) caller: &'a Granted,
    /// It has not been parsed yet.
    pub(crate) payload: Bytes,
}

impl Admission {
    pub(crate) fn new(node: &Arc<Node>, role: Role) -> Self {
        let mut kinds = HashMap::new();
        for kind in node.manifest.offers.iter().filter(|kind| kind.role == role) {
            kinds.insert(kind.key.clone(), Offered { kind: kind.clone(), callers: HashMap::new() });
        }
        for caller in &node.manifest.callers {
            let name = &caller.context;
            let static_name = intern(name);
            for key in &caller.keys {
                if let Some(offered) = kinds.get_mut(key) {
                    let granted = Granted { name: name.clone(), static_name, allow_actor: caller.allow_actor };
                    offered.callers.insert(name.clone(), granted);
                }
            }
        }
        Self {
            node: Arc::clone(node),
            role,
            key_prefix: names::key(node.context_name(), role, ""),
            numbers: kinds.values().map(|offered| offered.kind.number).collect(),
            kinds,
        }
    }

    /// Checks a request. If it passes, `process` runs in the caller's trace, and its result is counted.
    pub(crate) async fn admit_and<'a, Processing: Future<Output = Handled>>(
        &'a self,
        message: &'a Message,
        process: impl FnOnce(Admitted<'a>) -> Processing,
    ) -> Verdict {
        let started = Instant::now();
        let admitted = match self.admit(message) {
            Ok(admitted) => admitted,
            Err(inadmissible) => return inadmissible.dead_letter(&self.node, message),
        };
        let key = admitted.recognised.as_ref().map(|request| request.kind.key.clone());
        let handled = trace::continued(trace::extract(&message.headers), span(&admitted), process(admitted)).await;
        self.node.metrics.count_message(key, handled, started.elapsed());
        match handled {
            Handled::Expired | Handled::Undeliverable => Verdict::DeadLetter,
            // For any other that is not finished, a copy has been put aside.
            _ => Verdict::Acknowledge,
        }
    }

    fn admit<'a>(&'a self, message: &'a Message) -> Result<Admitted<'a>, Inadmissible> {
        let sender = verified_sender(&self.node, message)?;
        if !message.message_type.starts_with(&self.key_prefix) {
            return Err(Inadmissible::WrongType);
        }
        let (metadata, member) = self.open_envelope(message.body.clone()).map_err(|_| Inadmissible::Malformed)?;

        // The `type` property and the envelope must name the same kind.
        let recognised = match (self.kinds.get(&*message.message_type), member) {
            (Some(offered), Some((number, payload))) if number == offered.kind.number => {
                let caller = self.authorise(sender, offered, &metadata)?;
                Some(Recognised { kind: &offered.kind, caller, payload })
            }
            (None, None) => None,
            // All views have one field number, so a new one's envelope looks like a known one's.
            (None, Some(_)) if self.role == Role::View => None,
            _ => return Err(Inadmissible::WrongType),
        };

        let is_private = recognised.as_ref().is_some_and(|request| request.kind.visibility == Visibility::Private);
        let has_valid_address = match message.reply_to.as_str() {
            "" => self.role == Role::Command,
            address => !is_private && is_reply_address(address, sender, self.node.context_name()),
        };
        if !has_valid_address {
            return Err(Inadmissible::ReplyAddress);
        }
        Ok(Admitted { sender, metadata, recognised })
    }

    /// Gives the metadata and, if the envelope holds a kind that is known here, its number and payload.
    fn open_envelope(&self, body: Bytes) -> Result<(CommandMetadata, Option<(u32, Bytes)>), symbolon_wire::Invalid> {
        let is_known = |number| self.numbers.contains(&number);
        if self.role == Role::Command {
            let opened = open(body, is_known)?;
            return Ok((opened.metadata, opened.member));
        }
        let opened = open(body, is_known)?;
        let QueryMetadata { request_id, deadline, actor_id, correlation_id, actor_roles } = opened.metadata;
        let metadata =
            CommandMetadata { request_id, deadline, actor_id, correlation_id, actor_roles, ..Default::default() };
        Ok((metadata, opened.member))
    }

    fn authorise<'a>(
        &self,
        sender: &str,
        offered: &'a Offered,
        metadata: &CommandMetadata,
    ) -> Result<&'a Granted, Inadmissible> {
        let caller = offered.callers.get(sender).ok_or(Inadmissible::NotGranted)?;
        if self.role == Role::Command && metadata.visibility != offered.kind.visibility as i32 {
            return Err(Inadmissible::WrongVisibility);
        }
        let names_an_actor = metadata.actor_id.is_some() || !metadata.actor_roles.is_empty();
        if names_an_actor && !caller.allow_actor {
            return Err(Inadmissible::ActorNotAllowed);
        }
        Ok(caller)
    }
}

/// `reply.<caller>.<owner>.` and a version 4 UUID in lower case, so that no caller can name another's queue.
fn is_reply_address(address: &str, caller: &str, owner: &str) -> bool {
    let Some(id) = address.strip_prefix(&names::reply_family(caller, owner)) else { return false };
    let is_random = |uuid: Uuid| uuid.get_version_num() == 4 && uuid.get_variant() == uuid::Variant::RFC4122;
    id.len() == 36 && !id.bytes().any(|byte| byte.is_ascii_uppercase()) && Uuid::try_parse(id).is_ok_and(is_random)
}

/// A handler's `cx.caller` is a `&'static str`. Each caller's name is kept once, for the life of the process.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = locked(&NAMES);
    let interned = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    names.insert(interned);
    interned
}

fn span(admitted: &Admitted<'_>) -> Span {
    let kind = admitted.recognised.as_ref().map_or("unknown", |request| &request.kind.key);
    let caller = admitted.recognised.as_ref().map(|request| request.caller.static_name);
    // The ids have not been validated yet, so an overlong one is left out.
    let request_id = Some(&*admitted.metadata.request_id).filter(|id| id.len() <= MAX_ID_BYTES);
    let correlation_id = Some(&*admitted.metadata.correlation_id).filter(|id| id.len() <= MAX_ID_BYTES);
    tracing::info_span!("handle", otel.name = kind, otel.kind = "server", caller, request_id, correlation_id)
}
