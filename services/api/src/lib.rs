//! The composition root of `api`. Its routes are in `catalogue.json`.

mod application;

use symbolon_gateway::{Gateway, Settings};
use symbolon_runtime::{Builder, Service};

/// The service, for `main` or for a test.
pub fn service(settings: Settings) -> Builder {
    let service = Service::builder(api_context::MANIFEST);
    let gateway = Gateway::new(&service, api_context::ROUTES, settings).channels(application::OwnPlans);
    service.resource("http", gateway)
}
