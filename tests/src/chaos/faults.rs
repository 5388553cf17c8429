//! What strikes. Each fault has ended when `strike` returns.

use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::json;
use symbolon_admin::provision;
use tokio::time::sleep;

use super::fleet::Fleet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Freeze,
    /// The owner's replicas, one after the other, to the newer contract. After that, any.
    Redeploy,
    Cut,
    Stall,
    HalfClose,
    /// The database hears COMMIT, and its answer is lost.
    LoseCommitAnswers,
    /// The subscriber's queue is unbound for a moment, so its events are returned.
    Unbind,
    RestartDatabase,
    CrashDatabase,
    /// In a cluster, the node that leads the command queue.
    KillBroker,
    MemoryAlarm,
}

impl Fault {
    /// Each at least once, and the slow ones seldom.
    pub fn round() -> Vec<Self> {
        use Fault::*;
        let quick = [Kill, Kill, Cut, Cut, Freeze, Redeploy, Stall, HalfClose, LoseCommitAnswers];
        [&quick[..], &quick, &[Unbind, RestartDatabase, CrashDatabase, KillBroker, MemoryAlarm]].concat()
    }

    pub(super) async fn strike(self, fleet: &mut Fleet, random: &mut Rng) {
        let moment = Duration::from_millis(random.u64(100..1000));
        let replica = random.usize(..fleet.replicas.len());
        let side = if random.bool() { &fleet.broker_proxies } else { &fleet.database_proxies };
        let proxy = &side[random.usize(..side.len())];
        match self {
            Self::Kill => {
                fleet.replicas[replica].signal(Signal::KILL);
                fleet.restart(replica, fleet.replicas[replica].is_earlier).await;
            }
            Self::Freeze => {
                fleet.replicas[replica].signal(Signal::STOP);
                sleep(moment).await;
                fleet.replicas[replica].signal(Signal::CONT);
            }
            Self::Redeploy => {
                let replica = fleet.replicas.iter().position(|each| each.is_earlier).unwrap_or(replica);
                fleet.replicas[replica].signal(Signal::TERM);
                fleet.restart(replica, false).await;
            }
            Self::Cut => proxy.cut(),
            Self::Stall => {
                proxy.hold_answers();
                sleep(moment).await;
                proxy.release_answers();
            }
            Self::HalfClose => proxy.half_close(),
            Self::LoseCommitAnswers => {
                for proxy in &fleet.database_proxies {
                    proxy.lose_next_commit_answer();
                }
            }
            Self::Unbind => unbind(fleet, moment).await,
            _ => self.strike_server(fleet, moment).await,
        }
    }

    async fn strike_server(self, Fleet { servers, real, .. }: &mut Fleet, moment: Duration) {
        let servers = servers.as_mut().unwrap();
        match self {
            Self::KillBroker => {
                let path = ["queues", &real.deployment.name, "testbed.commands"];
                let leader = real.api.get(&path).await.map_or(json!(null), |mut queue| queue["leader"].take());
                let leading = servers.nodes.iter().position(|node| leader == node.name).unwrap_or(0);
                servers.nodes[leading].kill();
                servers.nodes[leading].boot().await.unwrap();
            }
            Self::MemoryAlarm => {
                servers.nodes[0].control(&["set_vm_memory_high_watermark", "absolute", "1"]).await.unwrap();
                sleep(moment).await;
                servers.nodes[0].control(&["set_vm_memory_high_watermark", "0.4"]).await.unwrap();
            }
            _ => servers.database.restart(self == Self::CrashDatabase).await.unwrap(),
        }
    }
}

/// An operator's slip leaves the queue bound under another key, and `provision` mends both.
async fn unbind(Fleet { real, .. }: &Fleet, moment: Duration) {
    let channel = real.channel("inspector").await;
    let [queue, exchange, key] = ["testbed_listener.events.testbed", "testbed.out", "testbed.event.bumped"];
    channel.queue_unbind(queue.into(), exchange.into(), key.into(), Default::default()).await.unwrap();
    channel
        .queue_bind(queue.into(), exchange.into(), "stray".into(), Default::default(), Default::default())
        .await
        .unwrap();
    sleep(moment).await;
    provision::apply(&real.api, &real.deployment, None, &real.credentials()).await.unwrap();
    let (left, _) = provision::check(&real.api, &real.deployment).await.unwrap();
    assert!(left.is_empty(), "{}", left[0]);
}
