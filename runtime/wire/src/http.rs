//! The gateway's routes, as the generator writes them from `catalogue.json`.

use prost::Message;
use symbolon_core::Value;
use symbolon_core::json::{In, Json, Out};

use crate::{Bytes, Checked, Invalid, Kind, Typed, decode, encode};

/// Where the gateway serves its OpenAPI document.
pub const OPENAPI_PATH: &str = "/openapi.json";
/// Where it issues tokens to connect to Centrifugo.
pub const CONNECTION_TOKEN_PATH: &str = "/realtime/connection-token";
/// Where it issues tokens to subscribe to a channel.
pub const SUBSCRIPTION_TOKEN_PATH: &str = "/realtime/subscription-token";

/// All that a gateway serves.
#[derive(Clone, Copy)]
pub struct Routes {
    /// In order of owner and path.
    pub routes: &'static [Route],
    /// The OpenAPI document, in JSON.
    pub openapi: &'static str,
}

/// One method and path, and the request that it stands for.
pub struct Route {
    /// In upper case.
    pub method: &'static str,
    /// Such as `/plans/{id}`.
    pub path: &'static str,
    /// What is sent, and its JSON.
    pub request: &'static dyn Translate,
    /// The path parameter that is a command's aggregate id.
    pub aggregate: Option<&'static str>,
    /// The fields that come from the path or the query string.
    pub parameters: &'static [Parameter],
    /// The largest value of some integer fields, by name and JSON name.
    pub maximums: &'static [([&'static str; 2], u64)],
    /// The actor needs them all.
    pub roles: &'static [&'static str],
    /// Whether it needs no token.
    pub public: bool,
    /// The response's fields that browsers see.
    pub exposed: &'static [Exposed],
    /// The JSON name of the field of a query's response that is its `ETag`.
    pub etag: Option<&'static str>,
}

/// A field that is given as text.
pub struct Parameter {
    /// Its name and its JSON name.
    pub names: [&'static str; 2],
    /// Its name in the route's path, if it stands there.
    pub in_path: Option<&'static str>,
    /// How its text becomes JSON.
    pub form: Form,
    /// Whether it may be given several times.
    pub is_list: bool,
}

impl Parameter {
    /// One value in the query string.
    pub const fn new(name: &'static str, json_name: &'static str, form: Form) -> Self {
        Self { names: [name, json_name], in_path: None, form, is_list: false }
    }

    /// It stands in the path instead, under this name.
    #[must_use]
    pub const fn in_path(self, name: &'static str) -> Self {
        Self { in_path: Some(name), ..self }
    }

    /// It may be given several times.
    #[must_use]
    pub const fn list(self) -> Self {
        Self { is_list: true, ..self }
    }
}

/// How a parameter's text becomes JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A string, which the mapping accepts for numbers too.
    Text,
    /// `true` or `false`.
    Bool,
    /// A name or a number.
    Enum,
}

/// One field of a response.
pub struct Exposed {
    /// Its JSON name.
    pub name: &'static str,
    /// Whether `within` applies to each value of a map.
    pub is_map: bool,
    /// For a message, or a list or a map of them, its own exposed fields.
    pub within: Option<&'static [Exposed]>,
}

impl Exposed {
    /// A field that has no fields to choose from.
    pub const fn whole(name: &'static str) -> Self {
        Self { name, is_map: false, within: None }
    }

    /// A message, or a list of them, with the fields that are exposed.
    pub const fn message(name: &'static str, within: &'static [Exposed]) -> Self {
        Self { name, is_map: false, within: Some(within) }
    }

    /// A map of messages, with the fields that are exposed of each.
    pub const fn map(name: &'static str, within: &'static [Exposed]) -> Self {
        Self { name, is_map: true, within: Some(within) }
    }
}

/// A request and its response in the Protobuf JSON mapping.
pub trait Translate: Sync {
    /// Which request.
    fn kind(&self) -> &Kind;

    /// Checks and encodes it.
    fn request(&self, json: &[u8]) -> Result<Vec<u8>, Invalid>;

    /// Checks and decodes its response.
    fn response(&self, bytes: Bytes) -> Result<Value, Invalid>;
}

impl<M, Response, Rejection> Translate for Typed<M, Response, Rejection>
where
    M: Checked<Plain: Json> + Message,
    Response: Checked<Plain: Json> + Message + Default,
{
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn request(&self, json: &[u8]) -> Result<Vec<u8>, Invalid> {
        let mut input = serde_json::Deserializer::from_slice(json);
        let In(plain) =
            serde_path_to_error::deserialize(&mut input).map_err(|error| match error.path().to_string().as_str() {
                "." => Invalid::malformed(error.inner()),
                path => Invalid::malformed(error.inner()).within(path),
            })?;
        input.end().map_err(Invalid::malformed)?;
        encode::<M>(plain)
    }

    fn response(&self, bytes: Bytes) -> Result<Value, Invalid> {
        serde_json::to_value(Out(&decode::<Response>(bytes)?)).map_err(Invalid::malformed)
    }
}
