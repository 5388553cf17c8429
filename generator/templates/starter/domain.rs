//! What `notes` keeps. Nothing here knows of contracts or servers.

use serde::{Deserialize, Serialize};
use symbolon_core::{Aggregate, Document};

#[derive(Clone, Serialize, Deserialize)]
pub struct Page {
    pub text: String,
}

impl Aggregate for Page {
    const NAME: &'static str = "page";
    const OWNER: Option<&'static str> = Some("notes");
}

impl Document for Page {}
