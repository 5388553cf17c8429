//! The Python and Go clients, each beside a bare one on the same library.

use symbolon_tests::bindings::Language;
use symbolon_tests::real::Real;

use crate::load::part;
use crate::{Measured, median};

pub(crate) async fn run() -> Vec<Measured> {
    let real = Real::testbed().await;
    let _responder = part(&real, "testbed").spawn().unwrap();
    let mut measured = Vec::new();
    for language in [Language::Python, Language::Go] {
        let program = language.program("bench");
        let mut rounds = Vec::new();
        let rate = async |side| {
            let output = real.command(program[0].clone()).args(&program[1..]).arg(side).output().await.unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8_lossy(&output.stdout).trim().parse::<f64>().unwrap()
        };
        for _ in 0..5 {
            rounds.push([rate("typed").await, rate("bare").await]);
        }
        let [typed, bare] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
        let name = format!("clients-{}", language.name());
        let ratio = median(rounds.iter().map(|[typed, bare]| typed / bare));
        measured.push(Measured::new(name, ratio, format!("{typed:.0}/s against {bare:.0}/s")));
    }
    measured
}
