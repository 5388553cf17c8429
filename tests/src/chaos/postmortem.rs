//! A failed run explains itself: it keeps its logs, and says where each message that took no effect is.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use symbolon_core::Uuid;

use super::fleet::{Fleet, LISTENER, OWNER};
use super::records::{QUEUES, held_by_broker};
use crate::real::{Real, repository};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    InAnOutbox,
    Ready,
    DeadLettered,
    Unacknowledged,
    /// The broker holds messages that it has yet to pass from one queue to another. It cannot say which.
    BetweenQueues,
    Nowhere,
}

#[derive(Debug)]
pub struct Postmortem {
    /// The ids of the events and staged commands that took no effect.
    pub missing: BTreeMap<Place, Vec<Uuid>>,
    /// It holds the logs, and `missing.txt`.
    pub folder: PathBuf,
}

async fn ids(real: &Real, context: &str, query: &'static str) -> HashSet<Uuid> {
    sqlx::query_scalar(query).fetch_all(&mut real.database(context).await).await.unwrap().into_iter().collect()
}

/// The messages are held until the channel is dropped, so each is seen once.
async fn ready_in(channel: &lapin::Channel, queues: [String; 2]) -> HashSet<Uuid> {
    let mut found = HashSet::new();
    for queue in queues {
        while let Some(message) = channel.basic_get(queue.as_str().into(), Default::default()).await.unwrap() {
            found.extend(message.properties.message_id().as_ref().and_then(|id| id.as_str().parse::<Uuid>().ok()));
        }
    }
    found
}

async fn without_effect(real: &Real) -> HashSet<Uuid> {
    let events = ids(real, OWNER, "SELECT id FROM symbolon.messages WHERE routing_key LIKE 'testbed.event.%'").await;
    // Each event has two subscriptions.
    let handled = ids(real, LISTENER, "SELECT id FROM symbolon.receipts GROUP BY id HAVING count(*) >= 2").await;
    let commands =
        ids(real, LISTENER, "SELECT id FROM symbolon.messages WHERE routing_key LIKE 'testbed.command.%'").await;
    let decided = ids(real, OWNER, "SELECT command_id FROM symbolon.outcomes WHERE caller = 'testbed_listener'").await;
    events.difference(&handled).chain(commands.difference(&decided)).copied().collect()
}

/// It ends the replicas, since only that shows which messages they held.
pub(super) async fn hold(fleet: &mut Fleet, seed: u64) -> Postmortem {
    fleet.replicas.iter().for_each(|replica| replica.signal(Signal::STOP));
    let unfinished = "SELECT coalesce((headers ->> 'message_id')::uuid, id) FROM symbolon.pending";
    let channel = fleet.real.channel("inspector").await;
    let mut places = vec![
        (Place::InAnOutbox, &ids(&fleet.real, OWNER, unfinished).await | &ids(&fleet.real, LISTENER, unfinished).await),
        (Place::Ready, ready_in(&channel, QUEUES.map(str::to_owned)).await),
        (Place::DeadLettered, ready_in(&channel, QUEUES.map(|queue| format!("{queue}.dead"))).await),
    ];
    let mut between_queues = 0;
    for queue in QUEUES.into_iter().flat_map(|queue| [queue.to_owned(), format!("{queue}.dead")]) {
        between_queues += held_by_broker(fleet, &queue, "messages_dlx").await;
    }
    for replica in &mut fleet.replicas {
        replica.process.kill().await.unwrap();
    }
    let passive = lapin::options::QueueDeclareOptions { passive: true, ..Default::default() };
    for queue in QUEUES {
        let consumers =
            async || channel.queue_declare(queue.into(), passive, Default::default()).await.unwrap().consumer_count();
        // Each message that is held here counts as a consumer too, so this may never reach 0.
        let _ = tokio::time::timeout(
            std::time::Duration::from_secs(3),
            crate::eventually(queue, async || consumers().await == 0),
        )
        .await;
    }
    places.push((Place::Unacknowledged, ready_in(&channel, QUEUES.map(str::to_owned)).await));

    let unseen = if between_queues > 0 { Place::BetweenQueues } else { Place::Nowhere };
    let mut missing = BTreeMap::<Place, Vec<Uuid>>::new();
    for id in without_effect(&fleet.real).await {
        let place = places.iter().find(|(_, ids)| ids.contains(&id)).map_or(unseen, |(place, _)| *place);
        missing.entry(place).or_default().push(id);
    }
    let folder = keep_logs(fleet, seed);
    let lines = missing.iter().flat_map(|(place, ids)| ids.iter().map(move |id| format!("{id} {place:?}\n")));
    fs::write(folder.join("missing.txt"), lines.collect::<String>()).unwrap();
    Postmortem { missing, folder }
}

fn keep_logs(fleet: &Fleet, seed: u64) -> PathBuf {
    let folder = repository().join(format!("target/chaos/seed-{seed}-{}", fleet.real.deployment.name));
    fs::create_dir_all(&folder).unwrap();
    fs::copy(fleet.file("log"), folder.join("replicas.log")).unwrap();
    let nodes = fleet.servers.iter().flat_map(|servers| &servers.nodes);
    for log in nodes.flat_map(|node| fs::read_dir(node.log_folder()).unwrap()).map(Result::unwrap) {
        if log.path().is_file() {
            fs::copy(log.path(), folder.join(log.file_name())).unwrap();
        }
    }
    folder
}
