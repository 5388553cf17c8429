//! A context crate: what one deployed context must register, may send, and who may call it.

use std::collections::BTreeSet;

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use symbolon_wire::Role;

use super::layout::Layout;
use super::{Manifest, Output, Rendered, code, pretty, rust_file};
use crate::model::{Context, Grant};

pub(super) fn render(layout: &Layout<'_>, context: &Context) -> Rendered<Vec<Output>> {
    let model = layout.model;
    let kinds = |grants: &[Grant]| -> TokenStream {
        let paths = grants.iter().flat_map(|grant| {
            let owner = &model.units[grant.owner].name;
            let names = &layout.units[grant.owner].kinds;
            grant
                .kinds
                .iter()
                .map(move |kind| code(&format!("&{owner}_messaging::kinds::{}.kind", names[*kind].constant)))
        });
        quote! { &[#(#paths),*] }
    };
    let own = context.unit.filter(|unit| !model.units[*unit].kinds.is_empty());
    let owner = code(&own.map_or("None".to_owned(), |_| format!("Some(&{}_messaging::OWNER)", context.name)));
    let callers = model.contexts.iter().filter_map(|caller| {
        let grant = caller.calls.iter().find(|grant| Some(grant.owner) == own)?;
        let name = &caller.name;
        let allow_actor = grant.allow_actor;
        let kinds = kinds(std::slice::from_ref(grant));
        Some(quote! { symbolon_wire::Caller { context: #name, allow_actor: #allow_actor, kinds: #kinds } })
    });
    let scopes = model.contexts.iter().flat_map(|reader| reader.scopes.iter().map(move |scope| (reader, scope)));
    let scopes = scopes.filter(|(_, (owner, ..))| Some(*owner) == own).map(|(reader, (owner, view, id_prefix))| {
        let view =
            code(&format!("&{}_messaging::kinds::{}.kind", context.name, layout.units[*owner].kinds[*view].constant));
        let name = &reader.name;
        let has_marker = reader.gets_markers(*owner);
        quote! { symbolon_wire::Scope { context: #name, view: #view, id_prefix: #id_prefix, has_marker: #has_marker } }
    });
    let vouches_to = context.calls.iter().filter(|grant| grant.allow_actor).map(|grant| &model.units[grant.owner].name);
    let sends = kinds(&context.calls);
    let subscriptions = kinds(&context.subscriptions);
    let retry_seconds = context.retry_seconds.iter().copied().map(Literal::u32_unsuffixed);
    let system = &model.system;
    let Context { name, persisted, .. } = context;
    let manifest = pretty(quote! {
        /// What the service's builder checks its registrations against.
        pub static MANIFEST: symbolon_wire::Manifest = symbolon_wire::Manifest {
            system: #system,
            context: #name,
            persisted: #persisted,
            owner: #owner,
            callers: &[#(#callers),*],
            scopes: &[#(#scopes),*],
            sends: #sends,
            vouches_to: &[#(#vouches_to),*],
            subscriptions: #subscriptions,
            retry_seconds: &[#(#retry_seconds),*],
        };
    })?;

    let routes = if model.gateway.as_ref() == Some(name) { super::routes::render(layout)? } else { String::new() };
    let used = context.unit.iter().chain(&context.consumes);
    let siblings: BTreeSet<String> = used.map(|unit| format!("{}-messaging", model.units[*unit].name)).collect();
    let owns_a_view = own.is_some_and(|unit| model.units[unit].kinds.iter().any(|kind| kind.role == Role::View));
    let checkpoints = owns_a_view || !context.scopes.is_empty();
    let package = Manifest { name: format!("{name}-context"), runtime: &["wire"], prost: false, checkpoints, siblings };
    let head = format!("//! What `{name}` must register, what it may send, and who may call it.");
    Ok(vec![rust_file(format!("{}/src/lib.rs", package.folder()), [head, manifest, routes]), package.output()?])
}
