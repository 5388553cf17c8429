//! Queries through the typed client: our runtime beside a bare lapin responder, and FastStream.

use symbolon_core::Call;
use symbolon_tests::real::{Real, repository};
use symbolon_tests::{PATIENCE, PEER};
use testbed_messaging::Client;
use testbed_model::TestbedQueries;
use testbed_model::v1::Echo;
use tokio::process::Command;

use crate::Measured;
use crate::load::{Run, compare, drive, part};

const ROUNDS: usize = 3;

pub(crate) async fn run() -> Vec<Measured> {
    let real = Real::testbed().await;
    let (_caller, client) = real.caller(PEER).await;
    let mut faststream = real.command(repository().join("target/python/bin/python"));
    faststream.arg(repository().join("tests/python/faststream_echo.py"));

    let mut measured = Vec::new();
    let mut beside = async |name: String, theirs: &mut Command, callers, bytes| {
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([
                echoes(&mut part(&real, "testbed"), &client, callers, bytes).await,
                echoes(theirs, &client, callers, bytes).await,
            ]);
        }
        let (ratio, detail) = compare(&rounds);
        measured.push(Measured::new(name, ratio, detail));
    };
    for (bytes, suffix) in [(256, ""), (64 << 10, "-64k")] {
        for callers in [1, 64, 256] {
            beside(format!("query-{callers}{suffix}"), &mut part(&real, "bare-responder"), callers, bytes).await;
        }
    }
    beside("query-4-1m".to_owned(), &mut part(&real, "bare-responder"), 4, 1 << 20).await;
    beside("query-64-faststream".to_owned(), &mut faststream, 64, 256).await;
    measured
}

async fn echoes(responder: &mut Command, client: &Client, callers: usize, bytes: usize) -> Run {
    let client = client.clone();
    let echo = move |_| {
        let client = client.clone();
        async move {
            let echoed =
                client.echo(Call::new().within(PATIENCE), Echo { data: vec![7; bytes], ..Default::default() }).await;
            assert_eq!(echoed.unwrap().data.len(), bytes);
        }
    };
    drive(responder.spawn().unwrap(), callers, echo).await
}
