//! Converting a database of stored format 1, which is killed halfway and begun again.

use std::time::{Duration, Instant};

use symbolon_tests::format_1::{add_history, migrate_until, recording, restore_recorded};
use symbolon_tests::real::Real;

use crate::{Measured, kilobytes};

/// Each is four rows.
const COMMANDS: [u32; 2] = [25_000, 250_000];

/// The ratio is of the peak memory for 100,000 rows to that for a million.
pub(crate) async fn run() -> Vec<Measured> {
    let (_, few) = convert(COMMANDS[0]).await;
    let (seconds, many) = convert(COMMANDS[1]).await;
    let detail = format!("a million rows in {seconds:.0} s and {many:.0} MB; 100,000 in {few:.0} MB");
    vec![Measured::new("conversion-memory", few / many, detail)]
}

/// Gives the seconds, and the most megabytes that `migrate` and the server's processes for it had of their own.
async fn convert(commands: u32) -> (f64, f64) {
    let real = Real::with_listener().await;
    restore_recorded(&real, &recording(), "testbed").await;
    add_history(&real, commands).await;
    let answers = "symbolon.outcomes WHERE answer IS NOT NULL";
    let before = [real.count(answers).await, real.count("symbolon.outbox WHERE caller = ''").await];

    let began = Instant::now();
    migrate_until(&real, 0.5).await.kill().await.unwrap();
    let mut migrate =
        real.program("symbolon-admin").arg("migrate").stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut database = real.database("testbed").await;
    let mut peak = 0;
    while let Some(id) = migrate.try_wait().unwrap().is_none().then(|| migrate.id().unwrap()) {
        let others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
        let backends: Vec<i32> = sqlx::query_scalar(others).fetch_all(&mut database).await.unwrap();
        let processes = backends.into_iter().map(i32::unsigned_abs).chain([id]);
        peak = peak.max(processes.filter_map(|process| kilobytes(process, "RssAnon:")).sum());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(migrate.wait().await.unwrap().success());
    let seconds = began.elapsed().as_secs_f64();
    assert_eq!([real.count(answers).await, real.count("symbolon.messages").await], before);
    (seconds, peak as f64 / 1000.0)
}
