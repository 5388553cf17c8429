//! The handlers.

use std::sync::Arc;

use notes_model::v1;
use symbolon_core::{
    CommandContext, EventContext, Fault, HandlerError, QueryContext, Reader, Realtime, Refusal,
    Repository,
};

use crate::domain::Page;

pub struct GetNote(pub Arc<dyn Reader<Page>>);

impl notes_model::GetNoteHandler for GetNote {
    async fn get_note(
        &self,
        _: &QueryContext,
        query: v1::GetNote,
    ) -> Result<v1::Note, HandlerError> {
        let page = self.0.get(&query.id).await?;
        let page = page.ok_or_else(|| Refusal::not_found("there is no such note"))?;
        let text = page.state.text;
        Ok(v1::Note { text })
    }
}

pub struct SaveNote;

impl notes_model::SaveNoteHandler for SaveNote {
    type Aggregate = Page;

    async fn save_note(
        &self,
        _: &CommandContext,
        page: &mut Repository<Page>,
        v1::SaveNote { text }: v1::SaveNote,
    ) -> Result<v1::Note, HandlerError> {
        let words = text.split_whitespace().count() as u32;
        page.save(Page { text: text.clone() });
        page.record(v1::NoteSaved { words });
        Ok(v1::Note { text })
    }
}

pub struct TellBrowsers;

impl notes_model::NoteSavedHandler for TellBrowsers {
    type Output = Realtime;

    async fn note_saved(&self, cx: &EventContext, event: v1::NoteSaved) -> Result<Realtime, Fault> {
        let words = event.words.into();
        Ok(Realtime::on("notes", &cx.aggregate_id, words))
    }
}
