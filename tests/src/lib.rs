//! What the suites and the benchmarks share: a scriptable owner, and a deployment of one's own.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

pub mod bindings;
pub mod chaos;
mod compile_fail;
pub mod counters;
pub mod dumps;
pub mod format_1;
mod intercepted;
pub mod listener;
pub mod mortal;
pub mod proxy;
pub mod real;
mod tampered;
pub mod testbed;

use std::time::Duration;

pub use testbed_context::MANIFEST as TESTBED;
pub use testbed_gateway_context::MANIFEST as GATEWAY;
pub use testbed_listener_context::MANIFEST as LISTENER;
pub use testbed_peer_context::MANIFEST as PEER;

/// Longer than anything that a test waits for should take, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Fails the test rather than hanging it.
pub async fn soon<T>(what: &str, signal: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, signal).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// For a state that can be read but sends no signal, such as a table's or a metric's.
pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    soon(what, polling).await;
}

/// The sum of a metric's series that have `label` in them. A name that the manual does not have is a mistake, and
/// would otherwise read as 0.
pub fn metric(text: &str, name: &str, label: &str) -> f64 {
    const MANUAL: &str = concat!(include_str!("../../docs/operations.md"), include_str!("../../docs/checkpoints.md"));
    let is_named =
        |series: &str| series.strip_prefix("symbolon_").unwrap_or(series).split(['{', ' ']).next() == Some(name);
    assert!(MANUAL.split('`').any(is_named) && name.contains('_'), "there is no metric `{name}`");
    assert!(text.ends_with("# EOF\n"), "these are no metrics: {text}");
    let series = text.lines().filter(|line| is_named(line) && line.contains(label));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub async fn http(address: impl std::fmt::Display, path: &str) -> Option<(u16, String)> {
    let client = symbolon_runtime::adaptors::http_client(None)
        .unwrap()
        .no_proxy()
        .timeout(Duration::from_secs(5))
        .build()
        .unwrap();
    let response = client.get(format!("http://{address}{path}")).send().await.ok()?;
    Some((response.status().as_u16(), response.text().await.ok()?))
}
