//! The composition root of `notes`.

pub mod application;
pub mod domain;

use application::*;
use symbolon_runtime::{Builder, Documents, Service};

pub fn service() -> Builder {
    let service = Service::builder(notes_context::MANIFEST);
    let pages = service.reader(Documents);
    service
        .register(notes_messaging::get_note(GetNote(pages)))
        .register(notes_messaging::save_note(SaveNote, Documents))
        .register(notes_messaging::note_saved("tell_browsers", TellBrowsers))
}
