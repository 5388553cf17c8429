//! All that a service has registered.

use std::sync::Arc;

use symbolon_engine::registry::Registry;
use symbolon_wire::Manifest;

use super::staged::Encoders;
use crate::checkpoints::Views;
use crate::storage::{Collection, FirstLoads};

/// What a messaging crate's functions return, and [`Builder::register`](crate::Builder::register) takes.
#[diagnostic::on_unimplemented(note = "a projection also needs its store: add `.kept_in(Documents)`")]
pub trait Registration {
    /// The builder calls it.
    fn add_to(self, registrations: &mut Registrations);
}

/// All that a service has registered so far.
pub struct Registrations {
    pub(crate) manifest: Manifest,
    pub(crate) registry: Registry<Collection>,
    pub(crate) views: Views,
    pub(crate) first_loads: FirstLoads,
    /// The name of a subscription that gives updates for browsers, if there is any.
    pub(crate) realtime_subscription: Option<&'static str>,
    pub(super) encoders: Arc<Encoders>,
    /// The mistakes that could be seen in one registration alone.
    pub(super) problems: Vec<String>,
    /// The names of the read models that any subscription gives increments to.
    pub(super) summed_models: Vec<&'static str>,
}

impl Registrations {
    pub(crate) fn new(manifest: Manifest) -> Self {
        Self {
            manifest,
            registry: Registry::default(),
            views: Views::default(),
            first_loads: FirstLoads::default(),
            realtime_subscription: None,
            encoders: Arc::new(Encoders::new(&manifest)),
            problems: Vec::new(),
            summed_models: Vec::new(),
        }
    }
}
