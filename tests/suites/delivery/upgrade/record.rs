//! Running the earlier release's own programs, and recording what they leave.
//!
//! To renew `tests/format-1/`, run the ignored test here with `SYMBOLON_WRITE_FORMAT_1=1`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lapin::options::QueueDeclareOptions;
use symbolon_admin::management::URL_VARIABLE;
use symbolon_runtime::adaptors::Amqp;
use symbolon_tests::real::{Real, repository, required};
use symbolon_tests::{PEER, TESTBED, eventually, format_1};
use symbolon_wire::checkpoint::Session;
use symbolon_wire::plan;
use testbed_model::v1::Behaviour::{FailForGood, FailOnce, Plain};

use super::*;
use crate::conformance::ByHand;

/// A deployment that the earlier release has provisioned and migrated.
pub(super) struct Earlier {
    pub(super) real: Real,
    release: PathBuf,
}

impl Earlier {
    pub(super) async fn new() -> Self {
        let real = Real::unprovisioned(&repository().join("tests/owners"), &required(URL_VARIABLE));
        let mut earlier = Self { real, release: required("SYMBOLON_FORMAT_1").into() };
        let credentials = earlier.real.credentials();
        for step in ["provision", "migrate"] {
            assert!(earlier.admin(&[step, "--credentials", credentials.path().to_str().unwrap()]).await);
        }
        earlier.real.variables.extend(credentials.read().unwrap());
        earlier.real.add_inspector().await;
        earlier
    }

    pub(super) fn program(&self, name: &str) -> tokio::process::Command {
        let mut program = self.real.command(self.release.join("target/debug").join(name));
        program.current_dir(self.release.join("tests/owners")).env_remove("TESTBED_CENTRIFUGO_URL");
        program.env_remove("TESTBED_LISTENER_CENTRIFUGO_URL");
        program
    }

    pub(super) async fn admin(&self, arguments: &[&str]) -> bool {
        self.program("symbolon-admin").args(arguments).output().await.unwrap().status.success()
    }

    pub(super) fn spawn(&self, context: &str) -> Process {
        Process::spawn(self.program("testbed").args((context == LISTENER).then_some("listener")), context)
    }

    pub(super) async fn start(&self, context: &str) -> Process {
        let process = self.spawn(context);
        process.readiness_becomes(200).await;
        process
    }

    async fn until(&self, context: &str, count: i64, rows: &str) {
        let query = format!("SELECT count(*) FROM symbolon.{rows}");
        eventually(rows, async || self.real.number(context, &query).await == count).await;
    }

    /// From now on, the queue `copies` gets what is published under these keys.
    async fn copy(&self, routes: &[(&str, &str)]) {
        let channel = self.real.channel("inspector").await;
        channel.queue_declare("copies".into(), QueueDeclareOptions::durable(), Default::default()).await.unwrap();
        for &(exchange, key) in routes {
            let binding = channel.queue_bind(
                "copies".into(),
                exchange.into(),
                key.into(),
                Default::default(),
                Default::default(),
            );
            binding.await.unwrap();
        }
    }

    async fn next_copy(&self) -> Queued {
        let delivery = take(&self.real, "copies").await;
        let properties = &delivery.properties;
        let text = |property: &Option<lapin::types::ShortString>| property.as_ref().unwrap().to_string();
        let headers = properties.headers().iter().flat_map(|headers| headers.inner());
        Queued {
            publisher: text(properties.user_id()).replace(&self.real.deployment.principal(""), ""),
            exchange: delivery.exchange.to_string(),
            routing_key: delivery.routing_key.to_string(),
            message_type: text(properties.kind()),
            message_id: text(properties.message_id()),
            headers: headers
                .map(|(name, value)| (name.to_string(), value.as_long_string().unwrap().to_string()))
                .collect(),
            body: Hex::of(&delivery.data),
        }
    }
}

async fn record(folder: &Path) {
    let earlier = Earlier::new().await;
    let real = &earlier.real;
    assert!(earlier.admin(&["checkpoint", "new-epoch", "--context", "testbed"]).await);
    let mut owner = earlier.start("testbed").await;
    let mut listener = earlier.start(LISTENER).await;
    let as_owner = Amqp::new("testbed", &real.settings(&TESTBED)).unwrap();
    let mut peer = ByHand::at(Arc::new(Amqp::new(PEER.context, &real.settings(&PEER)).unwrap()), address(1)).await;

    // History: answers, receipts and copies. Also a pending reply, and a checkpoint.
    let mut replies = Vec::new();
    for request in requests() {
        replies.push(Hex::of(&peer.ask(&request).await.body));
    }
    peer.send(&one_way()).await;
    peer.send(&unheard()).await;
    earlier.until(LISTENER, 8 * 3, "receipts").await;
    let (reader, _) = real.caller(PEER).await;
    let session = Session { transport: &*reader.transport(), view: "testbed.view.totals", id: CHECKPOINT };
    while session.open(&[]).await.unwrap().is_none() {}

    // The subscriber's stores are dumped while it has two timers, and the owner's while an event has no route.
    for text in ["next year", "soon"] {
        publish(&as_owner, RawEvent::noted(text, Plain, now()).sealed()).await;
    }
    earlier.until(LISTENER, 10 * 3, "receipts").await;
    listener.child.kill().await.unwrap();
    earlier.until(LISTENER, 2, "outbox WHERE finished_at IS NULL").await;
    let inspector = real.channel("inspector").await;
    let unbinding =
        inspector.queue_unbind(EVENTS.into(), "testbed.out".into(), "testbed.event.bumped".into(), Default::default());
    unbinding.await.unwrap();
    peer.ask(&request(8, 13, bump(1, Plain))).await;
    earlier.until("testbed", 2, "outbox WHERE finished_at IS NULL AND last_error IS NOT NULL").await;
    earlier.until("testbed", 2, "outbox WHERE finished_at IS NULL").await;
    for context in ["testbed", LISTENER] {
        let dump = String::from_utf8(back_up(real, context, &["--no-owner", "--no-acl"]).await).unwrap();
        // Comments name the server's version, and older releases of psql lack these two commands.
        let is_kept = |line: &&str| !["--", "\\restrict", "\\unrestrict"].iter().any(|start| line.starts_with(start));
        let lines = dump.lines().filter(|line| !line.is_empty()).filter(is_kept);
        std::fs::write(
            folder.join(format!("{context}.sql")),
            lines.map(|line| format!("{line}\n")).collect::<String>(),
        )
        .unwrap();
    }

    // What it puts into queues. None of this is in the dumps.
    for (exchange, queue) in [("testbed.retry", COMMANDS), ("testbed_listener.retry", EVENTS)] {
        earlier.copy(&[(exchange, &format!("{queue}.delay.1")), (exchange, &names::dead_queue(queue))]).await;
    }
    let mut listener = earlier.start(LISTENER).await;
    let mut queued = Vec::new();
    for behaviour in [FailOnce, FailForGood] {
        peer.send(&Raw::bump("", now(), bump(1, behaviour))).await;
        queued.push(earlier.next_copy().await);
        publish(&as_owner, RawEvent::noted("queued", behaviour, now()).sealed()).await;
        queued.push(earlier.next_copy().await);
    }
    // The pending event and the timer are dumped as such, so they must be on their way before more is copied.
    earlier.until(LISTENER, 1, "outbox WHERE finished_at IS NULL").await;
    earlier.until("testbed", 1, "aggregates WHERE type = 'counter' AND id = 'c' AND version = 9").await;
    real.execute("DELETE FROM symbolon.outbox WHERE finished_at IS NULL").await;
    earlier.copy(&[("testbed.out", "testbed.event.bumped"), ("testbed_listener.out", "testbed.command.bump")]).await;
    let elsewhere = |event: &mut RawEvent| event.metadata.aggregate_id = "queued".into();
    publish(&as_owner, RawEvent::noted("soon", Plain, now()).with(elsewhere).sealed()).await;
    queued.extend([earlier.next_copy().await, earlier.next_copy().await]);
    for process in [&mut owner, &mut listener] {
        process.child.kill().await.unwrap();
    }

    let messages = serde_json::to_string_pretty(&Messages { replies, queued }).unwrap();
    std::fs::write(folder.join("messages.json"), messages + "\n").unwrap();
    std::fs::copy(earlier.release.join("tests/owners").join(plan::PATH), folder.join("plan.json")).unwrap();
}

#[tokio::test]
#[ignore = "it needs the programs that tests/scripts/format-1 builds"]
async fn a_fresh_recording_converts_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let is_renewed = std::env::var_os("SYMBOLON_WRITE_FORMAT_1").is_some();
    let folder = if is_renewed { format_1::recording() } else { scratch.path().to_owned() };
    record(&folder).await;
    super::recorded::converts_whole(&folder).await;
}
