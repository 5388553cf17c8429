//! The gateway's table of routes.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::layout::Layout;
use super::{Rendered, code, pretty};
use crate::model::routes::{Exposed, Route};
use crate::model::{Count, Field, Model, Value};

pub(super) fn render(layout: &Layout<'_>) -> Rendered<String> {
    let routes = layout.model.routes.iter().map(|each| route(layout, each));
    pretty(quote! {
        /// What the gateway serves.
        pub static ROUTES: symbolon_wire::http::Routes = {
            #[allow(unused_imports)]
            use symbolon_wire::http::{self, Exposed, Form, Parameter};
            http::Routes { routes: &[#(#routes),*], openapi: include_str!("../../../docs/openapi.json") }
        };
    })
}

fn optional(text: Option<&String>) -> TokenStream {
    text.map_or_else(|| quote! { None }, |text| quote! { Some(#text) })
}

fn route(layout: &Layout<'_>, route: &Route) -> TokenStream {
    let model = layout.model;
    let Route { method, path, roles, public, .. } = route;
    let kind = model.kind_of(route);
    let request = code(&format!(
        "&{}_messaging::kinds::{}",
        model.units[route.owner].name, layout.units[route.owner].kinds[route.kind].constant
    ));
    let field = |number| model.request_fields(kind).find(move |field| field.number == number);
    let parameters = route.parameters.iter().filter_map(|parameter| {
        let field = field(parameter.number)?;
        let Field { name, json_name, .. } = field;
        let form = code(&format!("{:?}", parameter.form));
        let in_path = parameter.in_path.iter();
        let list = matches!(field.count, Count::List { .. }).then(|| quote! { .list() });
        Some(quote! { Parameter::new(#name, #json_name, Form::#form) #(.in_path(#in_path))* #list })
    });
    let maximums = route.maximums.iter().filter_map(|(number, most)| {
        let field = field(*number)?;
        let most = Literal::u64_unsuffixed(*most);
        let name = &field.name;
        let json_name = &field.json_name;
        Some(quote! { ([#name, #json_name], #most) })
    });
    let aggregate = optional(route.aggregate.as_ref());
    let etag = optional(route.etag.as_ref());
    let exposed = exposed(model, kind.response, &route.exposed);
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
        let name = &field.json_name;
        let within = exposed(model, Some(field.value), &own.within);
        Some(match (field.value, &field.count) {
            (Value::Message(_), Count::Map { .. }) => quote! { Exposed::map(#name, #within) },
            (Value::Message(_), _) => quote! { Exposed::message(#name, #within) },
            _ => quote! { Exposed::whole(#name) },
        })
    });
    quote! { &[#(#fields),*] }
}
