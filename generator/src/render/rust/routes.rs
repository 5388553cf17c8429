//! The gateway's table of routes.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::layout::Layout;
use super::{Rendered, code, pretty};
use crate::model::routes::{Exposed, Route};
use crate::model::{Count, Model, Value};

pub(super) fn render(layout: &Layout<'_>) -> Rendered<String> {
    let routes = layout.model.routes.iter().map(|each| route(layout, each));
    pretty(quote! {
        /// What the gateway serves.
        pub static ROUTES: symbolon_wire::http::Routes = {
            use symbolon_wire::http;
            http::Routes { routes: &[#(#routes),*], openapi: include_str!("../../../docs/openapi.json") }
        };
    })
}

fn optional(text: Option<&String>) -> TokenStream {
    text.map_or_else(|| quote! { None }, |text| quote! { Some(#text) })
}

fn route(layout: &Layout<'_>, route: &Route) -> TokenStream {
    let (model, Route { method, path, roles, public, .. }) = (layout.model, route);
    let kind = model.kind_of(route);
    let request = code(&format!(
        "&{}_messaging::kinds::{}",
        model.units[route.owner].name, layout.units[route.owner].kinds[route.kind].constant
    ));
    let field = |number| model.request_fields(kind).find(move |field| field.number == number);
    let parameters = route.parameters.iter().filter_map(|parameter| {
        let field = field(parameter.number)?;
        let (name, json_name, is_list) = (&field.name, &field.json_name, matches!(field.count, Count::List { .. }));
        let (in_path, form) = (optional(parameter.in_path.as_ref()), code(&format!("{:?}", parameter.form)));
        Some(quote! { http::Parameter { names: [#name, #json_name], in_path: #in_path, form: http::Form::#form, is_list: #is_list } })
    });
    let maximums = route.maximums.iter().filter_map(|(number, most)| {
        let (field, most) = (field(*number)?, Literal::u64_unsuffixed(*most));
        let (name, json_name) = (&field.name, &field.json_name);
        Some(quote! { ([#name, #json_name], #most) })
    });
    let (aggregate, etag, exposed) = (
        optional(route.aggregate.as_ref()),
        optional(route.etag.as_ref()),
        exposed(model, kind.response, &route.exposed),
    );
    quote! {
        http::Route {
            method: #method,
            path: #path,
            request: #request,
            aggregate: #aggregate,
            parameters: &[#(#parameters),*],
            maximums: &[#(#maximums),*],
            roles: &[#(#roles),*],
            public: #public,
            exposed: #exposed,
            etag: #etag,
        }
    }
}

fn exposed(model: &Model, of: Option<Value>, chosen: &[Exposed]) -> TokenStream {
    let fields = model.fields_of(of).filter_map(|field| {
        let own = chosen.iter().find(|each| each.number == field.number)?;
        let (name, is_map, inner) = (
            &field.json_name,
            matches!(field.count, Count::Map { .. }),
            exposed(model, Some(field.value), &own.within),
        );
        let within = if matches!(field.value, Value::Message(_)) {
            quote! { Some(#inner) }
        } else {
            quote! { None }
        };
        Some(quote! { http::Exposed { name: #name, is_map: #is_map, within: #within } })
    });
    quote! { &[#(#fields),*] }
}
