//! `recover`: sending again what a receiver never got, because its queue or a binding was lost.
//!
//! A sender's history keeps what it published. The receiver's receipts and outcomes say what took effect. Whatever is
//! left goes into the receiver's own outbox as a retry, which reaches that one subscription or owner and nobody else.

pub(crate) mod owed;

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use sqlx::PgConnection;
use symbolon_core::Uuid;
use symbolon_engine::outbox::postponed;
use symbolon_engine::ports::{Message, Row};
use symbolon_runtime::adaptors::operator::history::{self, Handler, Sent};
use symbolon_runtime::adaptors::operator::pending;
use symbolon_runtime::adaptors::operator::receipts::Addressed;
use symbolon_wire::names::{self, headers};
use symbolon_wire::plan::Plan;
use url::Url;

use crate::database::Server;
use crate::deployment::Deployment;
use crate::management::Management;
use crate::migrate::conversion;
use crate::{dead, output, say};

/// Bodies may be large, so few are read at once.
const BODIES_AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only what was sent to this context
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Change nothing; count what would be sent
    #[arg(long)]
    dry_run: bool,
    /// The broker's address, if it is not the management API's host
    #[arg(long, value_name = "URL")]
    amqp_url: Option<Url>,
}

/// The commands or events that one context's outbox sends into one queue.
struct Route<'a> {
    sender: &'a str,
    queue: &'a str,
    keys: Vec<&'a str>,
}

pub(crate) struct Recovery<'a> {
    pub(crate) api: &'a Management,
    pub(crate) server: &'a Server,
    pub(crate) deployment: &'a Deployment,
    pub(crate) amqp_url: Option<Url>,
    pub(crate) dry_run: bool,
}

pub(crate) async fn run(deployment: &Deployment, options: Options) -> Result<u8> {
    let contexts: Vec<&str> = deployment.plan.contexts.iter().map(|context| context.name.as_str()).collect();
    if let Some(wanted) = options.context.as_deref().filter(|wanted| !contexts.contains(wanted)) {
        bail!("`{wanted}` is no context; these are: {}", contexts.join(", "));
    }
    let api = Management::from_env()?;
    let server = Server::from_env()?;
    let recovery =
        Recovery { api: &api, server: &server, deployment, amqp_url: options.amqp_url, dry_run: options.dry_run };
    let mut is_complete = true;
    for context in contexts.into_iter().filter(|name| options.context.as_deref().is_none_or(|wanted| wanted == *name)) {
        is_complete &= recovery.of(context).await?;
    }
    if is_complete {
        say(if options.dry_run { "A dry run: nothing else is missing." } else { "Nothing else is missing." });
    }
    Ok(u8::from(!is_complete))
}

fn is_persisted(plan: &Plan, name: &str) -> bool {
    plan.contexts.iter().any(|context| context.name == name && context.persisted)
}

fn routes<'a>(plan: &'a Plan, receiver: &str) -> Vec<Route<'a>> {
    let mut keys = BTreeMap::<_, Vec<&str>>::new();
    for binding in &plan.bindings {
        let Some(sender) = binding.source.strip_suffix(&names::out_exchange("")) else { continue };
        let is_durable = matches!(binding.routing_key.split('.').nth(1), Some("command" | "event"));
        let is_receivers =
            plan.queues.iter().any(|queue| queue.name == binding.destination && queue.context == receiver);
        if is_durable && is_receivers && is_persisted(plan, sender) {
            keys.entry((sender, binding.destination.as_str())).or_default().push(&binding.routing_key);
        }
    }
    keys.into_iter().map(|((sender, queue), keys)| Route { sender, queue, keys }).collect()
}

pub(crate) fn is_sent_from_an_outbox(plan: &Plan, receiver: &str) -> bool {
    !routes(plan, receiver).is_empty()
}

impl Recovery<'_> {
    /// Says `false` if the receiver keeps no record to compare with, or a database has yet to be converted.
    pub(crate) async fn of(&self, receiver: &str) -> Result<bool> {
        let mut is_complete = true;
        let mut is_still_owed = false;
        for route in routes(&self.deployment.plan, receiver) {
            let Some(mut senders) = self.connect(route.sender).await? else { continue };
            if !conversion::is_done(&mut senders, route.sender).await? {
                is_still_owed = true;
                continue;
            }
            if !history::has_sent(&mut senders, &route.keys).await? {
                continue;
            }
            if !is_persisted(&self.deployment.plan, receiver) {
                is_complete = false;
                say(format_args!(
                    "`{receiver}` keeps no receipts, so what it missed is unknown. To send every subscriber the events of \
                     the last AGE again, run: symbolon-admin outbox resend --context {} --newer-than AGE",
                    route.sender
                ));
            } else if let Some(mut receivers) = self.connect(receiver).await? {
                match conversion::is_done(&mut receivers, receiver).await? {
                    true => is_complete &= self.along(receiver, &route, &mut senders, &mut receivers).await?,
                    false => is_still_owed = true,
                }
            }
        }
        if !self.dry_run && !is_still_owed {
            owed::remove(self.api, self.deployment, receiver).await?;
        }
        Ok(is_complete && !is_still_owed)
    }

    /// `None` if the context has no database yet, and so no history.
    async fn connect(&self, context: &str) -> Result<Option<PgConnection>> {
        self.server.connect_if_created(&self.deployment.principal(context)).await
    }

    /// Says `false` if something was sent that the receiver has no record of handling.
    async fn along(
        &self,
        receiver: &str,
        route: &Route<'_>,
        senders: &mut PgConnection,
        receivers: &mut PgConnection,
    ) -> Result<bool> {
        let handlers = history::handlers(receivers, &route.keys).await?;
        let mut is_complete = true;
        for key in route.keys.iter().filter(|key| handlers.iter().all(|handler| handler.key != **key)) {
            if history::has_sent(senders, &[key]).await? {
                is_complete = false;
                say(format_args!(
                    "`{receiver}` has not recorded a subscription to `{key}`, so what it missed is unknown. Start it, and \
                     run: symbolon-admin outbox resend --context {} --kind {key} --newer-than AGE",
                    route.sender
                ));
            }
        }
        // A message moves from the outbox to the dead queue, so they are read in that order.
        let mut accounted_for = pending::retries(receivers, route.queue).await?;
        accounted_for.extend(dead::ids(self.api, self.deployment, route.queue, self.amqp_url.clone()).await?);

        let mut counts = BTreeMap::<&Handler, usize>::new();
        let bar = output::progress(route.queue, 0);
        let mut after = Uuid::nil();
        loop {
            let sent = history::sent(senders, &handlers, after).await?;
            let Some(last) = sent.last() else { break };
            after = last.id;
            bar.inc_length(sent.len() as u64);
            for handler in &handlers {
                let missing = missing(receivers, route, handler, &sent, &accounted_for).await?;
                for ids in missing.chunks(BODIES_AT_ONCE).filter(|_| !self.dry_run) {
                    send_again(route, handler, ids, senders, receivers).await?;
                }
                *counts.entry(handler).or_default() += missing.len();
            }
            bar.inc(sent.len() as u64);
        }
        drop(bar);
        for (Handler { key, subscription, .. }, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            let target = subscription.as_ref().map_or(receiver.to_owned(), |name| format!("{receiver}/{name}"));
            let verb = if self.dry_run { "would send" } else { "recovered:" };
            say(format_args!("{verb} {count} of `{key}` from `{}` to `{target}`", route.sender));
        }
        Ok(is_complete)
    }
}

async fn missing(
    receivers: &mut PgConnection,
    route: &Route<'_>,
    handler: &Handler,
    sent: &[Sent],
    accounted_for: &HashSet<Addressed>,
) -> Result<Vec<Uuid>> {
    let is_accounted_for =
        |id: Uuid| accounted_for.contains(&(id, None)) || accounted_for.contains(&(id, handler.subscription.clone()));
    let meant_for_it = sent.iter().filter(|sent| sent.key == handler.key && sent.at >= handler.since);
    let ids: Vec<Uuid> = meant_for_it.map(|sent| sent.id).filter(|id| !is_accounted_for(*id)).collect();
    Ok(history::without_effect(receivers, route.sender, handler, &ids).await?)
}

async fn send_again(
    route: &Route<'_>,
    handler: &Handler,
    ids: &[Uuid],
    senders: &mut PgConnection,
    receivers: &mut PgConnection,
) -> Result<()> {
    let retries = history::contents(senders, ids).await?.into_iter().map(|Row { id, mut headers, body, .. }| {
        headers.insert(headers::CALLER.to_owned(), route.sender.to_owned());
        headers.extend(handler.subscription.clone().map(|name| (headers::SUBSCRIPTION.to_owned(), name)));
        postponed::to_row(Message {
            routing_key: route.queue.to_owned(),
            message_type: handler.key.clone(),
            message_id: id.to_string(),
            headers,
            body,
            ..Message::default()
        })
    });
    Ok(pending::add_retries(receivers, retries).await?)
}
