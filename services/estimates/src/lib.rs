//! The composition root of `estimates`.

mod application;
mod domain;

use symbolon_runtime::{Builder, Service};

/// The service, for `main` or for a test.
pub fn service() -> Builder {
    Service::builder(estimates_context::MANIFEST)
        .register(estimates_messaging::estimate_practice(application::EstimatePracticeUseCase))
}
