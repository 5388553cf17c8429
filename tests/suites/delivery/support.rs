//! Hand-made messages, metrics and service processes.

use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use lapin::message::Delivery;
use prost::Message as _;
use rustix::process::{Pid, Signal, kill_process};
use symbolon_core::{Call, Timestamp, Uuid};
use symbolon_engine::ports::{Broker, Message, Published};
use symbolon_runtime::Service;
use symbolon_tests::real::Real;
use symbolon_tests::{PATIENCE, eventually, soon};
use symbolon_wire::envelope::seal;
use symbolon_wire::metadata::{CommandMetadata, EventMetadata, wire_time};
use symbolon_wire::{Kind, names};
use testbed_messaging::kinds::{BUMP, BUMPED, ECHO, NOTED};
use testbed_model::v1::{Behaviour, Bump, Bumped, Echo, Noted};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

pub(crate) use symbolon_tests::dumps::{back_up, restore, run_with_psql};
pub(crate) use symbolon_tests::{http, metric};

pub(crate) fn call() -> Call {
    Call::new().within(PATIENCE)
}

pub(crate) fn echo(behaviour: Behaviour) -> Echo {
    Echo { behaviour, ..Default::default() }
}

pub(crate) fn bump(amount: i64, behaviour: Behaviour) -> Bump {
    Bump { amount, behaviour, ..Default::default() }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(crate) fn new_address(caller: &str) -> String {
    names::reply_family(caller, "testbed") + &Uuid::new_v4().to_string()
}

/// A request as a client of one's own would send it.
#[derive(Clone)]
pub(crate) struct Raw {
    pub(crate) metadata: CommandMetadata,
    pub(crate) number: u32,
    pub(crate) payload: Vec<u8>,
    pub(crate) message: Message,
}

impl Raw {
    pub(crate) fn new(caller: &str, kind: &Kind, address: &str, now: Timestamp) -> Self {
        let request_id = Uuid::new_v4().to_string();
        let message = Message {
            exchange: names::out_exchange(caller),
            routing_key: kind.key.to_owned(),
            message_type: kind.key.to_owned(),
            message_id: request_id.clone(),
            reply_to: address.to_owned(),
            ..Default::default()
        };
        let metadata = CommandMetadata { request_id, deadline: Some(wire_time(now + PATIENCE)), ..Default::default() };
        Self { metadata, number: kind.number, payload: Vec::new(), message }
    }

    pub(crate) fn echo(caller: &str) -> Self {
        Self::new(caller, &ECHO.kind, &new_address(caller), now())
    }

    /// From the peer, for the counter `c`.
    pub(crate) fn bump(address: &str, now: Timestamp, command: Bump) -> Self {
        Self::new("testbed_peer", &BUMP.kind, address, now).with(|raw| {
            raw.payload = testbed_messaging::codec::encode(command).unwrap();
            raw.metadata.command_id = Uuid::new_v4().to_string();
            raw.metadata.aggregate_id = "c".to_owned();
            raw.metadata.issued_at = Some(wire_time(now));
        })
    }

    /// The same command in another request.
    pub(crate) fn again(&self) -> Self {
        self.clone().with(|raw| raw.metadata.request_id = Uuid::new_v4().to_string())
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(crate) fn sealed(&self) -> Message {
        let body = Some(self.message.body.clone()).filter(|body| !body.is_empty());
        Message {
            body: body.unwrap_or_else(|| seal(&self.metadata, self.number, &self.payload).into()),
            ..self.message.clone()
        }
    }

    /// With no `user_id` yet.
    pub(crate) fn properties(&self) -> lapin::BasicProperties {
        lapin::BasicProperties::default()
            .with_type(self.message.message_type.as_str().into())
            .with_reply_to(self.message.reply_to.as_str().into())
    }

    pub(crate) async fn publish(
        &self,
        channel: &lapin::Channel,
        properties: lapin::BasicProperties,
    ) -> lapin::Result<lapin::Confirmation> {
        let Message { exchange, routing_key, body, .. } = self.sealed();
        channel.basic_publish(exchange.into(), routing_key.into(), Default::default(), &body, properties).await?.await
    }
}

/// An event as an owner of one's own would publish it.
#[derive(Clone)]
pub(crate) struct RawEvent {
    pub(crate) metadata: EventMetadata,
    pub(crate) key: String,
    pub(crate) number: u32,
    pub(crate) payload: Vec<u8>,
}

impl RawEvent {
    pub(crate) fn new(kind: &Kind, payload: Vec<u8>, now: Timestamp) -> Self {
        let metadata = EventMetadata {
            event_id: Uuid::now_v7().to_string(),
            occurred_at: Some(wire_time(now)),
            stream: "counter".to_owned(),
            aggregate_id: "c".to_owned(),
            revision: 1,
            visibility: kind.visibility as i32,
            ..Default::default()
        };
        Self { metadata, key: kind.key.to_owned(), number: kind.number, payload }
    }

    pub(crate) fn noted(text: &str, behaviour: Behaviour, now: Timestamp) -> Self {
        Self::new(&NOTED.kind, testbed_messaging::codec::encode(Noted { text: text.into(), behaviour }).unwrap(), now)
    }

    pub(crate) fn bumped(total: i64, revision: u64, now: Timestamp) -> Self {
        let event = Self::new(&BUMPED.kind, testbed_messaging::codec::encode(Bumped { total }).unwrap(), now);
        event.with(|event| event.metadata.revision = revision)
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub(crate) fn sealed(&self) -> Message {
        Message {
            exchange: names::out_exchange(self.key.split('.').next().unwrap()),
            routing_key: self.key.clone(),
            message_type: self.key.clone(),
            message_id: self.metadata.event_id.clone(),
            body: seal(&self.metadata, self.number, &self.payload).into(),
            ..Default::default()
        }
    }
}

pub(crate) async fn publish(broker: &dyn Broker, message: Message) {
    assert_eq!(broker.publish(message).await, Published::Routed);
}

/// Serves `routes` on loopback, and gives its URL.
pub(crate) async fn serve(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

/// Waits until a metric's series that have `label` in them add up to `value`.
pub(crate) async fn counts(service: &Service, name: &str, label: &str, value: usize) {
    eventually(&format!("{value} of {name} {label}"), async || metric(&service.metrics(), name, label) == value as f64)
        .await;
}

/// An `Echo` that holds itself `levels` deep.
pub(crate) fn nested_echo(levels: usize) -> Vec<u8> {
    (0..levels).fold(Vec::new(), |inner, _| [&[0x22], inner.encode_to_vec().get(1..).unwrap_or(&[0])].concat())
}

/// Waits for a queue's next message, and takes it.
pub(crate) async fn take(real: &Real, queue: &str) -> Delivery {
    let channel = real.channel("inspector").await;
    channel.basic_qos(1, Default::default()).await.unwrap();
    let mut consumer =
        channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await.unwrap();
    let delivery = soon(queue, consumer.next()).await.unwrap().unwrap();
    channel.basic_cancel(consumer.tag(), Default::default()).await.unwrap();
    delivery.ack(Default::default()).await.unwrap();
    delivery
}

/// How often a test of retries restarts its broker. With `SYMBOLON_RESTARTS` it runs alone, and is timed too.
pub(crate) fn restarts() -> (u32, Duration) {
    match std::env::var("SYMBOLON_RESTARTS") {
        Ok(count) => (count.parse().unwrap(), Duration::from_secs(10)),
        Err(_) => (1, PATIENCE),
    }
}

#[expect(clippy::print_stderr, reason = "`--nocapture` shows the figures")]
pub(crate) fn report_lateness(language: &str, late: Duration, latest: Duration) {
    eprintln!("{language}: the last retry ran {late:.1?} after the broker was back");
    assert!(late <= latest);
}

/// A service in a process of its own.
pub(crate) struct Process {
    pub(crate) child: Child,
    pub(crate) health: String,
    lines: Lines<BufReader<ChildStdout>>,
    log: tempfile::NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command, context: &str) -> Self {
        let health = format!("127.0.0.1:{}", symbolon_admin::dev::free_ports(1).unwrap()[0]);
        let log = tempfile::NamedTempFile::new().unwrap();
        command.env(names::variable(context, "HEALTH_ADDR"), &health).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(log.reopen().unwrap()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, health, log }
    }

    pub(crate) async fn ready(real: &Real, context: &str) -> Self {
        let process = Self::spawn(&mut real.program(context), context);
        process.readiness_becomes(200).await;
        process
    }

    pub(crate) async fn readiness_becomes(&self, status: u16) {
        eventually("/readyz", async || http(&self.health, "/readyz").await.is_some_and(|(found, _)| found == status))
            .await;
    }

    pub(crate) async fn line(&mut self) -> String {
        let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await;
        line.ok().and_then(Result::unwrap).unwrap_or_else(|| panic!("it printed nothing more: {}", self.log()))
    }

    pub(crate) async fn tell(&mut self, line: &str) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub(crate) fn close_input(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) async fn handler_waits(&mut self) {
        assert_eq!(self.line().await, "waiting");
    }

    pub(crate) async fn release(&mut self) {
        self.tell("").await;
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap(), signal).unwrap();
    }

    pub(crate) async fn exit(&mut self) -> ExitStatus {
        soon("a process to end", self.child.wait()).await.unwrap()
    }

    pub(crate) fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }
}
