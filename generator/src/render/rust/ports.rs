//! A model crate's handler traits and client ports.

use proc_macro2::TokenStream;
use quote::quote;
use symbolon_wire::Role;

use super::docs::doc_comment;
use super::layout::{KindNames, Layout};
use super::spelling::Spelling;
use super::{Rendered, code, pretty};
use crate::model::{Kind, UnitId};

pub(super) fn render(layout: &Layout<'_>, id: UnitId) -> Rendered<Vec<String>> {
    let unit = &layout.model.units[id];
    let names = &layout.units[id];
    let here = Spelling { layout, model_of: Some(id), module: None };
    let kinds = || unit.kinds.iter().zip(&names.kinds);
    let mut items = vec![pretty(quote! { use symbolon_core as rt; })?];
    for (kind, names) in kinds() {
        items.push(pretty(handler(here, kind, names))?);
        let message = code(&here.named(kind.message));
        let key = &kind.key;
        items.push(pretty(match kind.role {
            Role::Query | Role::View => continue,
            Role::Command => quote! { impl rt::Command for #message { const KEY: &'static str = #key; } },
            Role::Event => quote! { impl rt::Event for #message { const KEY: &'static str = #key; } },
        })?);
    }
    for (role, port, summary) in [
        (Role::Query, &names.queries_port, format!(" Reads from `{}`. `broker.json` says who may.", unit.name)),
        (
            Role::Command,
            &names.commands_port,
            format!(" Sends `{}` a command and waits for its outcome. Never do so in a command handler.", unit.name),
        ),
    ] {
        let methods = kinds().filter(|(kind, _)| kind.role == role && kind.response.is_some()).map(|(kind, names)| {
            let docs = kind_docs(here, kind);
            let signature = port_signature(here, kind, names);
            quote! { #docs #signature; }
        });
        let methods = methods.collect::<Vec<_>>();
        let port = code(port);
        if !methods.is_empty() {
            items.push(pretty(quote! { #[doc = #summary] pub trait #port: Send + Sync { #(#methods)* } })?);
        }
    }
    Ok(items)
}

fn kind_docs(here: Spelling<'_>, kind: &Kind) -> TokenStream {
    let docs = doc_comment(&here.layout.model.types[kind.message].comment, "");
    let lines = docs.lines().map(|line| line.trim_start_matches('/'));
    quote! { #(#[doc = #lines])* }
}

/// The response, and the rejection as a type argument.
fn outcome(here: Spelling<'_>, kind: &Kind) -> (TokenStream, TokenStream) {
    let response = code(&kind.response.map_or("rt::Empty".into(), |response| here.value(response)));
    (response, code(&kind.rejection.map(|rejection| format!("<{}>", here.named(rejection))).unwrap_or_default()))
}

fn handler(here: Spelling<'_>, kind: &Kind, names: &KindNames) -> TokenStream {
    let name = code(&names.handler);
    let method = code(&names.function);
    let message = code(&here.named(kind.message));
    let docs = kind_docs(here, kind);
    let (response, rejection) = outcome(here, kind);
    let result = quote! { impl Future<Output = Result<#response, rt::HandlerError #rejection>> + Send };
    let (verb, body) = match kind.role {
        Role::Query => (
            "Answers",
            quote! {
                #docs
                fn #method(&self, cx: &rt::QueryContext, query: #message) -> #result;
            },
        ),
        Role::Command => (
            "Decides",
            quote! {
                /// What the command changes.
                type Aggregate: rt::Aggregate;
                #docs
                fn #method(&self, cx: &rt::CommandContext, aggregate: &mut rt::Repository<Self::Aggregate>, command: #message) -> #result;
            },
        ),
        Role::View => (
            "Makes the items of one stream of",
            quote! {
                /// What the stream is of.
                type Aggregate: rt::Aggregate;
                /// `None` leaves the aggregate out, as if it were removed.
                fn #method(&self, id: &str, aggregate: rt::Versioned<Self::Aggregate>) -> Option<#message>;
            },
        ),
        Role::Event => (
            "Subscribes to",
            quote! {
                /// What the event is turned into, which decides the sort of subscription.
                type Output: rt::Sort;
                #docs
                fn #method(&self, cx: &rt::EventContext, event: #message) -> impl Future<Output = Result<Self::Output, rt::Fault>> + Send;
            },
        ),
    };
    let summary = format!(" {verb} `{}`.", kind.key);
    quote! { #[doc = #summary] pub trait #name: Send + Sync + 'static { #body } }
}

/// A port's method, for the trait and for the client that implements it.
pub(super) fn port_signature(here: Spelling<'_>, kind: &Kind, names: &KindNames) -> TokenStream {
    let method = code(&names.function);
    let message = code(&here.named(kind.message));
    let (response, rejection) = outcome(here, kind);
    match kind.role {
        Role::Command => quote! {
            fn #method(&self, call: rt::CommandCall, command: #message) -> rt::BoxFuture<'_, Result<rt::Committed<#response>, rt::CallError #rejection>>
        },
        _ => quote! {
            fn #method(&self, call: rt::Call, query: #message) -> rt::BoxFuture<'_, Result<#response, rt::CallError #rejection>>
        },
    }
}
