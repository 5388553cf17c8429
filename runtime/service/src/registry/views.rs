//! The handlers of views.

use symbolon_core::Aggregate;
use symbolon_wire::ViewRegistration;

use super::registrations::{Registration, Registrations};
use crate::storage::AggregateStore;

impl<A: Aggregate, Store: AggregateStore<A>> Registration for ViewRegistration<A, Store> {
    fn add_to(self, registrations: &mut Registrations) {
        registrations.views.serve(self.kind, self.handler, self.store.mapping());
    }
}
