//! The suite's own helpers can fail.

use symbolon_tests::listener::{self, Witness};
use symbolon_tests::{TESTBED, metric};
use testbed_model::v1::Behaviour::FailAlways;

use crate::conformance::World;
use crate::events::QUEUE;
use crate::support::*;

#[test]
#[should_panic(expected = "there is no metric")]
fn a_misspelt_metric_is_refused() {
    metric("symbolon_messages_total 1\n# EOF\n", "messages_tota", "");
}

/// The event is still being retried when the count is asked for.
async fn a_dead_letter_is_on_its_way(world: World) {
    let _service = world.start(listener::service(&Witness::obedient(), &Witness::default())).await;
    publish(&*world.broker(&TESTBED), RawEvent::noted("", FailAlways, world.now()).sealed()).await;
    world.has_dead_letters(QUEUE, 0).await;
}

#[tokio::test]
#[should_panic(expected = "left: 1")]
async fn no_dead_letters_means_none_to_come_in_memory() {
    a_dead_letter_is_on_its_way(World::memory()).await;
}

#[tokio::test]
#[should_panic(expected = "left: 1")]
async fn no_dead_letters_means_none_to_come_on_real_servers() {
    a_dead_letter_is_on_its_way(World::with_listener().await).await;
}
