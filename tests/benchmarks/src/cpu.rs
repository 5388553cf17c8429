//! Where the machine's time goes.

use std::fs;

/// Linux reports these times in hundredths of a second.
const MICROSECONDS_PER_TICK: f64 = 10_000.0;

/// Microseconds that the living processes have used: of the broker, of PostgreSQL, of services, and of the callers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cpu(pub(crate) [f64; 4]);

impl Cpu {
    pub(crate) fn now() -> Self {
        let mut used = Self::default();
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let processes = processes.filter(|entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok());
        for status in processes.filter_map(|entry| fs::read_to_string(entry.path().join("stat")).ok()) {
            let (id, rest) = status.split_once(" (").unwrap();
            let (name, fields) = rest.rsplit_once(") ").unwrap();
            let group = match name {
                _ if id == std::process::id().to_string() => 3,
                "beam.smp" => 0,
                "postgres" => 1,
                "symbolon-bench" | "restate-server" | "restate-objects" => 2,
                _ => continue,
            };
            // Its own time in user and kernel mode, and that of its children which have ended.
            let ticks = fields.split(' ').skip(11).take(if group == 1 { 4 } else { 2 });
            used.0[group] += ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() * MICROSECONDS_PER_TICK;
        }
        used
    }

    pub(crate) fn for_each_of(self, calls: usize, earlier: Self) -> Self {
        Self(std::array::from_fn(|group| (self.0[group] - earlier.0[group]) / calls as f64))
    }
}
