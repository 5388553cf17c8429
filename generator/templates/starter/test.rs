//! The whole service, with no server.

use notes_model::v1::{GetNote, SaveNote};
use notes_model::{NotesCommands, NotesQueries};
use symbolon_core::Call;
use symbolon_testkit::System;

#[tokio::test]
async fn a_retried_command_saves_once() {
    let mut system = System::new();
    system.start(notes::service()).await;
    let notes = notes_messaging::Client::new(system.caller(notes_context::MANIFEST).await);

    let call = Call::new().to("first");
    for _ in 0..2 {
        let text = "Buy milk".to_owned();
        let saved = notes.save_note(call.clone(), SaveNote { text }).await;
        assert_eq!(saved.unwrap().version, 1);
    }
    let found = notes.get_note(Call::new(), GetNote { id: "first".into() });
    assert_eq!(found.await.unwrap().text, "Buy milk");

    system.settle().await;
    assert_eq!(system.realtime().len(), 1);
}
