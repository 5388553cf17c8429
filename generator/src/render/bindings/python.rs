//! An installable Python package.

use std::cell::RefCell;
use std::collections::BTreeSet;

use askama::Template;
use symbolon_wire::Role;

use super::layout::{Choice, Dialect, Layout, Module, Offered};
use super::{Grants, Output, Rendered, Scalar, comment_lines, count_word, file, scalar_word, support, well_known_word};
use crate::model::{Context, Count, Field, Model, TypeId, Value, WellKnown};
use crate::render::rust::snake;

macro_rules! keywords {
    () => {
        "and as assert async await break class continue def del elif else except finally for from global if import \
         in is lambda nonlocal not or pass raise return try while with yield symbolon "
    };
}

const DIALECT: Dialect = Dialect {
    reserved_modules: concat!(keywords!(), "connect"),
    // Within a class, a member would hide the type of its name. Linters refuse the single letters.
    reserved: concat!(keywords!(), "bool bytes datetime dict float int list str timedelta self False None True I O l"),
    member: snake,
    constant: |_, value| (snake(value).to_uppercase(), false),
};

pub(super) fn package(model: &Model, context: &Context) -> Rendered<Vec<Output>> {
    let layout = Layout::new(model, context, &DIALECT);
    let folder = format!("generated/python/{}", context.name);
    let source = |name: &str, text: &str| file(format!("{folder}/{}_bindings/{name}", context.name), "#", text);
    let system = &*model.system;
    let grants = Grants::of(model, context);
    let support = support!("python": "__init__.py" "calls.py" "codec.py" "connection.py" "delays.py" "envelope.py"
        "errors.py" "events.py" "link.py" "settings.py" "subscriber.py" "well_known.py");
    let mut outputs = Vec::from_iter(support.map(|(name, text)| source(&format!("symbolon/{name}"), text)));
    outputs.push(file(format!("{folder}/pyproject.toml"), "#", &Project { system, context }.render()?));
    outputs.extend([source("py.typed", ""), source("__init__.py", &Root { system, context, grants }.render()?)]);
    for module in layout.modules.values() {
        let body = Body { layout: &layout, module, imports: RefCell::default() };
        let text = body.render()?;
        let head = format!("\"\"\"The contracts of `{}`.\"\"\"", module.owner);
        let (standard, local): (Vec<_>, Vec<_>) =
            body.imports.take().into_iter().partition(|line| !line.starts_with("from ."));
        let parts = [head, "from __future__ import annotations".to_owned(), standard.join("\n"), local.join("\n")];
        let head = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n");
        outputs.push(source(&format!("{}.py", module.name), &(head + &text)));
    }
    Ok(outputs)
}

#[derive(Template)]
#[template(path = "bindings/pyproject.txt")]
struct Project<'a> {
    system: &'a str,
    context: &'a Context,
}

#[derive(Template)]
#[template(path = "bindings/python_root.txt")]
struct Root<'a> {
    system: &'a str,
    context: &'a Context,
    grants: Grants<'a>,
}

#[derive(Template)]
#[template(path = "bindings/python_module.txt")]
struct Body<'a> {
    layout: &'a Layout<'a>,
    module: &'a Module<'a>,
    /// The lines for what has been spelled so far.
    imports: RefCell<BTreeSet<String>>,
}

impl Body<'_> {
    fn using(&self, import: &str, spelled: &str) -> String {
        self.imports.borrow_mut().insert(import.to_owned());
        spelled.to_owned()
    }

    fn support(&self, name: &str) -> String {
        self.using("from . import symbolon", &format!("symbolon.{name}"))
    }

    fn dataclasses(&self, name: &str) -> String {
        self.using("import dataclasses as _dataclasses", &format!("_dataclasses.{name}"))
    }

    fn named(&self, id: &TypeId) -> String {
        let name = &self.layout.names[id];
        let home = &self.layout.modules[&self.layout.model.types[*id].unit].name;
        match *home == self.module.name {
            true => name.clone(),
            false => self.using(&format!("from . import {home} as _of_{home}"), &format!("_of_{home}.{name}")),
        }
    }

    fn plain(&self, value: &Value) -> String {
        match value {
            Value::Scalar(scalar) | Value::WellKnown(WellKnown::Wrapper(scalar)) => scalar_type(*scalar).0.to_owned(),
            Value::Enum(id) | Value::Message(id) => self.named(id),
            Value::WellKnown(WellKnown::Timestamp) => self.using("import datetime", "datetime.datetime"),
            Value::WellKnown(WellKnown::Duration) => self.using("import datetime", "datetime.timedelta"),
            Value::WellKnown(WellKnown::Struct) => format!("dict[str, {}]", self.support("Value")),
            Value::WellKnown(WellKnown::ListValue) => format!("list[{}]", self.support("Value")),
            Value::WellKnown(WellKnown::NullValue) => self.support("Null"),
            Value::WellKnown(WellKnown::Any) => self.support("Packed"),
            Value::WellKnown(known) => self.support(&well_known_word(*known)),
        }
    }

    /// A field's type, and its default unless it is required.
    fn annotation(&self, field: &Field) -> String {
        let plain = self.plain(&field.value);
        let empty = |of| format!("{}(default_factory={of})", self.dataclasses("field"));
        match (field.count, field.value) {
            (Count::Optional, _) => format!("{plain} | None = None"),
            (Count::List { .. }, _) => format!("list[{plain}] = {}", empty("list")),
            (Count::Map { key }, _) => format!("dict[{}, {plain}] = {}", scalar_type(key).0, empty("dict")),
            (Count::One, Value::Scalar(scalar)) => format!("{plain} = {}", scalar_type(scalar).1),
            (Count::One, Value::Enum(id)) => format!("{plain} = {plain}.{}", self.layout.values(id)[0].0),
            (Count::One, Value::WellKnown(WellKnown::NullValue)) => format!("{plain} = {plain}.NULL"),
            _ => plain,
        }
    }

    fn union(&self, choice: &Choice<'_>) -> String {
        let holders = Vec::from_iter(choice.members.iter().map(|(holder, _)| &**holder)).join(" | ");
        if choice.oneof.required { holders } else { holders + " | None = None" }
    }

    fn sort(&self, value: &Value) -> String {
        match value {
            Value::Scalar(scalar) => format!("\"{}\"", scalar_word(*scalar)),
            Value::Enum(id) | Value::Message(id) => self.named(id),
            Value::WellKnown(known) => format!("\"{}\"", well_known_word(*known)),
        }
    }

    fn row(&self, field: &Field) -> String {
        let option = match field.count {
            Count::Map { key } => format!(", key=\"{}\"", scalar_word(key)),
            _ if field.whole_range => ", whole_range=True".to_owned(),
            _ => String::new(),
        };
        let Field { name, number, .. } = field;
        let sort = self.sort(&field.value);
        let count = count_word(field.count);
        format!("{}(\"{name}\", {number}, {sort}, \"{count}\"{option})", self.support("Field"))
    }

    fn constant(&self, offered: &Offered<'_>) -> String {
        let name = offered.method.to_uppercase();
        if offered.kind.role == Role::Event { name + "_EVENT" } else { format!("_SEND_{name}") }
    }

    /// With a line end before it, if there is one.
    fn docstring(&self, comment: &str) -> String {
        let lines = comment_lines(comment).map(|line| line.replace('\\', r"\\").replace('"', "\\\""));
        let lines = Vec::from_iter(lines.map(|line| if line.is_empty() { line } else { format!("    {line}") }));
        match lines.join("\n").trim() {
            "" => String::new(),
            text => format!("\n    \"\"\"{text}{}\"\"\"", if text.contains('\n') { "\n    " } else { "" }),
        }
    }
}

/// With its zero.
fn scalar_type(scalar: Scalar) -> (&'static str, &'static str) {
    match scalar {
        Scalar::Bool => ("bool", "False"),
        Scalar::Bytes => ("bytes", "b\"\""),
        Scalar::String => ("str", "\"\""),
        Scalar::Double | Scalar::Float => ("float", "0.0"),
        _ => ("int", "0"),
    }
}
