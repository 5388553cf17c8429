//! What a messaging crate has for each kind: its identifier, its registration and its client method.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use symbolon_wire::Role;

use super::layout::{KindNames, Layout};
use super::ports::port_signature;
use super::spelling::{Spelling, wire_type};
use super::{Rendered, code, pretty};
use crate::model::{Kind, UnitId, Value};

/// The items of `kinds.rs`.
pub(super) fn kinds(layout: &Layout<'_>, id: UnitId) -> Rendered<Vec<String>> {
    let unit = &layout.model.units[id];
    let names = &layout.units[id].kinds;
    let here = Spelling { layout, model_of: None, module: None };
    let head = quote! {
        //! Kind identifiers.
        use symbolon_wire::{Kind, Role, Typed, Visibility, encode_staged};
    };
    let identifiers = unit.kinds.iter().zip(names).map(|(kind, names)| identifier(here, id, kind, names));
    [head].into_iter().chain(identifiers).map(pretty).collect()
}

/// The static that lists them.
pub(super) fn owner(layout: &Layout<'_>, id: UnitId) -> Rendered<String> {
    let unit = &layout.model.units[id];
    let name = &unit.name;
    let constants = layout.units[id].kinds.iter().map(|names| code(&names.constant));
    let streams = unit.kinds.iter().flat_map(|Kind { name: view, streams, .. }| {
        streams.iter().map(move |stream| quote! { symbolon_wire::Stream { view: #view, name: #stream } })
    });
    pretty(quote! {
        /// All that this owner offers.
        pub static OWNER: symbolon_wire::Owner =
            symbolon_wire::Owner { name: #name, kinds: &[#(&kinds::#constants.kind),*], streams: &[#(#streams),*] };
    })
}

/// The items of `registrations.rs`.
pub(super) fn registrations(layout: &Layout<'_>, id: UnitId) -> Rendered<Vec<String>> {
    let here = Spelling { layout, model_of: None, module: None };
    let head = quote! {
        //! For each kind, the function that registers its handler.
        use crate::kinds;
    };
    let kinds = layout.model.units[id].kinds.iter().zip(&layout.units[id].kinds);
    [head].into_iter().chain(kinds.map(|(kind, names)| registration(here, id, kind, names))).map(pretty).collect()
}

fn identifier(here: Spelling<'_>, unit: UnitId, kind: &Kind, names: &KindNames) -> TokenStream {
    let message = wire_type(here.layout, unit, Value::Message(kind.message));
    let response = kind.response.map(|response| wire_type(here.layout, unit, response));
    let types = [Some(message.clone()), response, kind.rejection.map(|rejection| here.named(rejection))];
    let types = types.iter().flatten().map(|ty| code(ty));
    let message = code(&message);
    let Kind { name, key, .. } = kind;
    let constant = code(&names.constant);
    let summary = format!(" `{key}`");
    let role = code(&format!("{:?}", kind.role));
    let visibility = code(&format!("{:?}", kind.visibility));
    let number = Literal::u32_unsuffixed(kind.number);
    let reply_number = Literal::u32_unsuffixed(kind.reply_number);
    quote! {
        #[doc = #summary]
        pub static #constant: Typed<#(#types),*> = Typed::new(Kind {
            owner: &crate::OWNER,
            name: #name,
            key: #key,
            role: Role::#role,
            visibility: Visibility::#visibility,
            number: #number,
            reply_number: #reply_number,
            encode_staged: encode_staged::<#message>,
        });
    }
}

fn registration(here: Spelling<'_>, unit: UnitId, kind: &Kind, names: &KindNames) -> TokenStream {
    let function = code(&names.function);
    let constant = code(&names.constant);
    let handler = code(&here.path(unit, "", &names.handler));
    let summary = format!(" Registers a handler of `{}`.", kind.key);
    match kind.role {
        Role::Query => quote! {
            #[doc = #summary]
            pub fn #function<H: #handler>(handler: H) -> symbolon_wire::QueryRegistration {
                kinds::#constant.query(handler, |handler, cx, query| Box::pin(H::#function(handler, cx, query)))
            }
        },
        Role::Command => quote! {
            #[doc = #summary]
            /// `store` keeps its aggregate.
            pub fn #function<H: #handler, S>(handler: H, store: S) -> symbolon_wire::CommandRegistration<H::Aggregate, S> {
                kinds::#constant.command(handler, store, |handler, cx, aggregate, command| Box::pin(H::#function(handler, cx, aggregate, command)))
            }
        },
        Role::View => quote! {
            #[doc = #summary]
            /// Each of the view's streams needs one. `store` keeps its aggregates.
            pub fn #function<H: #handler, S>(handler: H, store: S) -> symbolon_wire::ViewRegistration<H::Aggregate, S> {
                kinds::#constant.view(handler, store, H::#function)
            }
        },
        Role::Event => quote! {
            #[doc = #summary]
            /// `name` is the subscription's durable identity.
            pub fn #function<H: #handler>(name: &'static str, handler: H) -> symbolon_wire::Subscription<H::Output> {
                kinds::#constant.subscription(name, handler, |handler, cx, event| Box::pin(H::#function(handler, cx, event)))
            }
        },
    }
}

/// The items of `client.rs`, or none if no request has a response.
pub(super) fn client(layout: &Layout<'_>, id: UnitId) -> Rendered<Vec<String>> {
    let here = Spelling { layout, model_of: None, module: None };
    let unit = &here.layout.model.units[id];
    let names = &here.layout.units[id];
    let mut items = Vec::new();
    for (role, port) in [(Role::Query, &names.queries_port), (Role::Command, &names.commands_port)] {
        let answered =
            unit.kinds.iter().zip(&names.kinds).filter(|(kind, _)| kind.role == role && kind.response.is_some());
        let methods = answered.map(|(kind, names)| {
            let signature = port_signature(here, kind, names);
            let constant = code(&names.constant);
            match role {
                Role::Command => {
                    quote! { #signature { kinds::#constant.send_command(&*self.transport, call, command) } }
                }
                _ => quote! { #signature { kinds::#constant.send_query(&*self.transport, call, query) } },
            }
        });
        let methods = methods.collect::<Vec<_>>();
        let port = code(&here.path(id, "", port));
        if !methods.is_empty() {
            items.push(quote! { impl #port for Client { #(#methods)* } });
        }
    }
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let summary = format!(" The typed client of `{}`. Its methods are those of the model's ports.", unit.name);
    let declaration = [
        quote! {
            //! The typed client.
            use symbolon_core as rt;
            use crate::kinds;
        },
        quote! {
            #[doc = #summary]
            #[derive(Clone)]
            pub struct Client { transport: std::sync::Arc<dyn symbolon_wire::Transport> }
        },
        quote! {
            impl Client {
                /// Sends through `transport`, which the runtime or the test kit supplies.
                pub fn new(transport: std::sync::Arc<dyn symbolon_wire::Transport>) -> Self { Self { transport } }
            }
        },
    ];
    declaration.into_iter().chain(items).map(pretty).collect()
}
