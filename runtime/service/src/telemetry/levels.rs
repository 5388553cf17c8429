//! Which crates may log.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;

/// These log frames and rows, which hold payloads and passwords.
pub(super) fn without_drivers(levels: Targets) -> Targets {
    let drivers = ["lapin", "amq_protocol", "sqlx"];
    // The longest target that matches wins, so a driver's module must not be named either.
    let others = levels.iter().filter(|(target, _)| !drivers.iter().any(|driver| target.starts_with(driver)));
    let default = levels.default_level().unwrap_or(LevelFilter::OFF);
    Targets::from_iter(others.chain(drivers.map(|driver| (driver, LevelFilter::OFF)))).with_default(default)
}
