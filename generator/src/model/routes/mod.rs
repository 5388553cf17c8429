//! The gateway's routes, checked against the contracts and the grants.

mod exposure;
pub(crate) mod path;

use symbolon_wire::Role;
use symbolon_wire::http::Form;

use super::{Count, Field, Kind, Model, Scalar, UnitId, Value, WellKnown};
use crate::config::{self, Config};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span};
pub(crate) use exposure::Exposed;

pub(crate) struct Route {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) owner: UnitId,
    /// An index into the owner's kinds.
    pub(crate) kind: usize,
    pub(crate) aggregate: Option<String>,
    pub(crate) parameters: Vec<Parameter>,
    /// By field number.
    pub(crate) maximums: Vec<(u32, u64)>,
    pub(crate) roles: Vec<String>,
    pub(crate) public: bool,
    pub(crate) exposed: Vec<Exposed>,
    /// A JSON name.
    pub(crate) etag: Option<String>,
}

pub(crate) struct Parameter {
    pub(crate) number: u32,
    pub(crate) in_path: Option<String>,
    pub(crate) form: Form,
}

impl Route {
    pub(crate) fn has_body(&self) -> bool {
        self.method != "GET"
    }
}

impl Model {
    pub(crate) fn kind_of(&self, route: &Route) -> &Kind {
        &self.units[route.owner].kinds[route.kind]
    }

    /// None for a type that is no generated message.
    pub(crate) fn fields_of(&self, value: Option<Value>) -> impl Iterator<Item = &Field> + Clone {
        value
            .and_then(Value::type_id)
            .and_then(|id| self.types[id].message())
            .into_iter()
            .flat_map(super::Message::all_fields)
    }

    pub(crate) fn request_fields(&self, kind: &Kind) -> impl Iterator<Item = &Field> + Clone + use<'_> {
        self.fields_of(Some(Value::Message(kind.message)))
    }
}

pub(super) fn build(config: &Config, model: &Model, diagnostics: &mut Diagnostics) -> Vec<Route> {
    let mut routes = Vec::new();
    let mut taken = path::Taken::new();
    for (owner, (name, declared)) in config.catalogue.owners.iter().enumerate() {
        for (key, written) in &declared.routes {
            let reader = Reader { config, model, place: ["owners", name, "routes", key], written };
            match reader.route(owner, &mut taken) {
                Ok(route) => routes.push(route),
                Err(problem) => diagnostics.push(problem),
            }
        }
    }
    routes
}

struct Reader<'a> {
    config: &'a Config,
    model: &'a Model,
    place: [&'a str; 4],
    written: &'a config::Route,
}

impl Reader<'_> {
    fn span(&self, below: &[&str]) -> Span {
        self.config.catalogue.span(&[&self.place, below].concat())
    }

    fn invalid(&self, below: &[&str], message: String) -> Diagnostic {
        Diagnostic::new(Code::InvalidRoute, message).at(self.span(below))
    }

    fn route(&self, owner: UnitId, taken: &mut path::Taken) -> Result<Route, Diagnostic> {
        let (method, path, variables) = path::parse(self.place[3]).map_err(|problem| self.invalid(&[], problem))?;
        let (index, kind) = self.granted(owner)?;
        self.check_options(method, &variables, kind)?;
        taken
            .claim(method, path)
            .map_err(|problem| Diagnostic::new(Code::RouteCollision, problem).at(self.span(&[])))?;

        let written = self.written;
        let request = self.model.request_fields(kind);
        let maximum =
            |(name, most): (&String, &u64)| Ok((self.integer(request.clone(), name, "maximum")?.number, *most));
        let etag = written.etag.as_ref().map(|name| self.integer(self.model.fields_of(kind.response), name, "etag"));
        Ok(Route {
            method: method.to_owned(),
            path: path.to_owned(),
            owner,
            kind: index,
            aggregate: written.aggregate.clone(),
            parameters: self.parameters(method, &variables, kind)?,
            maximums: written.maximum.iter().map(maximum).collect::<Result<_, Diagnostic>>()?,
            roles: written.roles.iter().cloned().collect(),
            public: written.public,
            exposed: self.exposed(kind)?,
            etag: etag.transpose()?.map(|field| field.json_name.clone()),
        })
    }

    fn granted(&self, owner: UnitId) -> Result<(usize, &Kind), Diagnostic> {
        let unit = &self.model.units[owner];
        let name = &self.written.kind;
        let span = self.span(&["kind", name]);
        let Some((index, kind)) = unit.kinds.iter().enumerate().find(|(_, kind)| kind.name == *name) else {
            let unknown = Diagnostic::new(Code::UnknownKind, format!("`{}` has no kind `{name}`", unit.name));
            return Err(unknown.at(span).suggest(name, unit.kinds.iter().map(|kind| &kind.name)));
        };
        let is_granted =
            self.model.users(owner, index).any(|(context, _)| Some(&context.name) == self.model.gateway.as_ref());
        match is_granted && kind.response.is_some() {
            true => Ok((index, kind)),
            false => {
                Err(Diagnostic::new(Code::RouteNotGranted, format!("no gateway may ask `{}` for `{name}`", unit.name))
                    .at(span))
            }
        }
    }

    fn check_options(&self, method: &str, variables: &[&str], kind: &Kind) -> Result<(), Diagnostic> {
        let written = self.written;
        let is_command = kind.role == Role::Command;
        let names_its_aggregate = written.aggregate.as_deref().is_some_and(|name| variables.contains(&name));
        let mistakes = [
            (is_command && method == "GET", "", "a command cannot be sent with GET"),
            (!is_command && !["GET", "POST"].contains(&method), "", "a query is sent with GET or POST"),
            (
                is_command && !names_its_aggregate,
                "aggregate",
                "a command needs `aggregate`, naming one of its path's parameters",
            ),
            (
                !is_command && written.aggregate.is_some(),
                "aggregate",
                "a query has no aggregate; its path's parameters name fields",
            ),
            (is_command && written.public, "public", "a command always needs an actor, so it cannot be public"),
            (written.public && !written.roles.is_empty(), "public", "a public route cannot need roles"),
            (is_command && written.etag.is_some(), "etag", "a command's ETag is always its aggregate's version"),
        ];
        match mistakes.into_iter().find(|(is_made, ..)| *is_made) {
            Some((_, key, message)) => Err(self.invalid(&[key], message.to_owned())),
            None => Ok(()),
        }
    }

    fn parameters(&self, method: &str, variables: &[&str], kind: &Kind) -> Result<Vec<Parameter>, Diagnostic> {
        let mut parameters = Vec::new();
        let fields = self.model.request_fields(kind);
        for name in variables.iter().filter(|name| Some(**name) != self.written.aggregate.as_deref()) {
            let field = self.field(fields.clone(), name, self.span(&[]).narrow_to(name))?;
            let form = form(field).filter(|_| !matches!(field.count, Count::List { .. }));
            let form = form.ok_or_else(|| {
                self.invalid(&[], format!("`{name}` is not one plain value, so it cannot stand in a path"))
            })?;
            parameters.push(Parameter { number: field.number, in_path: Some((*name).to_owned()), form });
        }
        for field in fields.filter(|field| method == "GET" && !variables.contains(&&*field.name)) {
            match form(field) {
                Some(form) => parameters.push(Parameter { number: field.number, in_path: None, form }),
                None if field.count == Count::Required => {
                    return Err(self.invalid(
                        &[],
                        format!("`{}` is required, and a query string cannot give it; use POST", field.name),
                    ));
                }
                None => {}
            }
        }
        Ok(parameters)
    }

    fn field<'f>(
        &self,
        fields: impl Iterator<Item = &'f Field> + Clone,
        name: &str,
        span: Span,
    ) -> Result<&'f Field, Diagnostic> {
        fields.clone().find(|field| field.name == name).ok_or_else(|| {
            let names = Vec::from_iter(fields.map(|field| &*field.name));
            let unknown = Diagnostic::new(Code::UnknownField, format!("there is no field `{name}` here"));
            unknown.at(span).help(format!("the fields are: {}", names.join(", "))).suggest(name, names)
        })
    }

    fn integer<'f>(
        &self,
        fields: impl Iterator<Item = &'f Field> + Clone,
        name: &str,
        key: &str,
    ) -> Result<&'f Field, Diagnostic> {
        use Scalar::{Bool, Bytes, Double, Float, String};
        let field = self.field(fields, name, self.span(&[key, name]))?;
        match (field.value, field.count) {
            (Value::Scalar(ty), Count::One | Count::Optional | Count::Required)
                if ![Bool, Bytes, Double, Float, String].contains(&ty) =>
            {
                Ok(field)
            }
            _ => {
                Err(Diagnostic::new(Code::UnknownField, format!("`{name}` is not one integer"))
                    .at(self.span(&[key, name])))
            }
        }
    }
}

/// `None` for a field that text cannot give.
fn form(field: &Field) -> Option<Form> {
    match field.value {
        _ if matches!(field.count, Count::Map { .. }) => None,
        Value::Scalar(Scalar::Bool) | Value::WellKnown(WellKnown::Wrapper(Scalar::Bool)) => Some(Form::Bool),
        Value::Enum(_) => Some(Form::Enum),
        Value::Scalar(_)
        | Value::WellKnown(WellKnown::Wrapper(_) | WellKnown::Timestamp | WellKnown::Duration | WellKnown::FieldMask) => {
            Some(Form::Text)
        }
        Value::Message(_) | Value::WellKnown(_) => None,
    }
}
