//! The classroom's services, used as their users would.

use estimates_model::EstimatesQueries;
use estimates_model::v1::EstimatePractice;
use shared_model::common::v1::Difficulty;
use symbolon_core::{Call, Code};
use symbolon_testkit::System;
use symbolon_tests::real::{Real, repository};

use crate::admin::admin;
use crate::conformance::refusal;
use crate::support::Process;

#[tokio::test]
async fn estimates_in_the_test_kit() {
    let mut system = System::new();
    system.start(estimates::service()).await;
    let estimates = estimates_messaging::Client::new(system.caller(api_context::MANIFEST).await);
    let estimate = |difficulty, repetitions| {
        estimates.estimate_practice(Call::new(), EstimatePractice { difficulty, repetitions })
    };

    for (difficulty, minutes) in
        [(Difficulty::Beginner, 20), (Difficulty::Intermediate, 40), (Difficulty::Advanced, 60)]
    {
        assert_eq!(estimate(difficulty, 4).await.unwrap().minutes, minutes);
    }
    assert_eq!(refusal(estimate(Difficulty::Unspecified, 1).await).field, "difficulty");
    assert_eq!(refusal(estimate(Difficulty::Advanced, 1 << 52).await).code, Code::Internal);

    let before = system.now();
    system.advance(std::time::Duration::from_secs(86_400)).await;
    assert_eq!(((system.now() - before).num_days(), system.dead_letters()), (1, 0));
}

#[tokio::test]
async fn estimates_from_the_shell_and_from_pika() {
    let real = Real::classroom().await;
    let _estimates = Process::ready(&real, "estimates").await;
    let call = async |caller, json| admin(&real, &["call", "--as", caller, "estimates.estimate_practice", json]).await;
    assert_eq!(
        call("api", r#"{"difficulty": "DIFFICULTY_ADVANCED", "repetitions": 2}"#).await,
        (0, "{\n  \"minutes\": \"30\"\n}\n".to_owned())
    );
    for (caller, json, code, says) in [
        ("api", "{}", 1, "\"field\": \"difficulty\""),
        ("api", r#"{"level": 1}"#, 2, "level"),
        ("catalog", "{}", 2, "may send nothing"),
    ] {
        let (found, printed) = call(caller, json).await;
        assert!(found == code && printed.contains(says), "{printed}");
    }

    let mut pika = real.command(repository().join("target/python/bin/python"));
    let output = pika.arg("tests/python/call_estimates.py").output().await.unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "20\nINTERNAL\n",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
