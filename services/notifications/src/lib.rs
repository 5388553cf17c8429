//! The composition root of `notifications`.

pub mod adaptors;
pub mod application;

use std::sync::Arc;

use application::{Recipient, SendNotice};
use symbolon_runtime::{Builder, Service};

/// The service, for `main` or for a test.
pub fn service(recipient: Arc<dyn Recipient>) -> Builder {
    Service::builder(notifications_context::MANIFEST)
        .register(practice_messaging::plan_saved("notice_of_plan", SendNotice { recipient: Arc::clone(&recipient) }))
        .register(practice_messaging::plan_review_due("notice_of_review", SendNotice { recipient }))
}
