//! A Go module, written as gofmt would leave it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};

use askama::Template;
use symbolon_wire::Role;

use super::layout::{Dialect, Enum, Layout, Message, Module};
use super::{Grants, Output, Rendered, Scalar, comment_lines, count_word, file, scalar_word, support, well_known_word};
use crate::model::{Context, Count, EnumValue, Field, Model, TypeId, Value, WellKnown};
use crate::render::rust::camel;

const DIALECT: Dialect = Dialect {
    reserved_modules: "break case chan const continue default defer else fallthrough for func go goto if import \
        interface map package range return select struct switch type var \
        documentation init internal main symbolon testdata vendor",
    reserved: "",
    member,
    constant: |of, value| (format!("{of}{}", camel(&value.to_lowercase())), true),
};

/// `student_id` is `StudentID`.
fn member(name: &str) -> String {
    let name = camel(name);
    let initialism = ["Id", "Uri", "Url", "Uuid"]
        .iter()
        .find_map(|word| Some(name.strip_suffix(word)?.to_owned() + &word.to_uppercase()));
    initialism.unwrap_or(name)
}

pub(super) fn module(model: &Model, context: &Context) -> Rendered<Vec<Output>> {
    let layout = Layout::new(model, context, &DIALECT);
    let path = format!("{}.local/{}_bindings", model.system, context.name);
    let source = |name: &str, text: &str| file(format!("generated/go/{}/{name}", context.name), "//", text);
    let support = support!("go": "calls.go" "connection.go" "decode.go" "delays.go" "delivery.go" "encode.go"
        "envelope.go" "errors.go" "events.go" "ids.go" "line.go" "link.go" "shape.go" "well_known.go");
    let mut outputs = Vec::from_iter(support.map(|(name, text)| source(&format!("symbolon/{name}"), text)));
    let root = Root { path: &path, system: &model.system, context, grants: Grants::of(model, context) };
    outputs.extend([source("go.mod", &GoMod { path: &path }.render()?), source("bindings.go", &root.render()?)]);
    for module in layout.modules.values() {
        let body = Body { layout: &layout, module, path: &path, imports: RefCell::default() };
        let text = body.render()?;
        let name = &module.name;
        let (local, standard): (Vec<_>, Vec<_>) =
            body.imports.take().into_iter().partition(|(path, _)| path.contains('/'));
        let group = |imports: Vec<(String, String)>| {
            String::from_iter(imports.iter().map(|(path, alias)| format!("\t{alias}\"{path}\"\n")))
        };
        let groups =
            Vec::from_iter([standard, local].map(group).into_iter().filter(|group| !group.is_empty())).join("\n");
        let imports = if groups.is_empty() { groups } else { format!("\n\nimport (\n{groups})") };
        let head = format!("// Package {name} holds the contracts of `{}`.\npackage {name}", module.owner);
        outputs.push(source(&format!("{name}/contracts.go"), &(head + &imports + &text)));
    }
    Ok(outputs)
}

#[derive(Template)]
#[template(path = "bindings/go_mod.txt")]
struct GoMod<'a> {
    path: &'a str,
}

#[derive(Template)]
#[template(path = "bindings/go_root.txt")]
struct Root<'a> {
    path: &'a str,
    system: &'a str,
    context: &'a Context,
    grants: Grants<'a>,
}

#[derive(Template)]
#[template(path = "bindings/go_package.txt")]
struct Body<'a> {
    layout: &'a Layout<'a>,
    module: &'a Module<'a>,
    path: &'a str,
    /// The path and the alias of what has been spelled so far.
    imports: RefCell<BTreeSet<(String, String)>>,
}

impl Body<'_> {
    fn standard(&self, package: &str, name: &str) -> String {
        self.imports.borrow_mut().insert((package.to_owned(), String::new()));
        format!("{package}.{name}")
    }

    fn support(&self, name: &str) -> String {
        self.imports.borrow_mut().insert((format!("{}/symbolon", self.path), String::new()));
        format!("symbolon.{name}")
    }

    /// What stands before a name of the package that `id` is in.
    fn qualifier(&self, id: &TypeId) -> String {
        let home = &self.layout.modules[&self.layout.model.types[*id].unit].name;
        if *home == self.module.name {
            return String::new();
        }
        // An owner's name may be that of a built-in type.
        self.imports.borrow_mut().insert((format!("{}/{home}", self.path), format!("{home}_model ")));
        format!("{home}_model.")
    }

    fn named(&self, id: &TypeId) -> String {
        self.qualifier(id) + &self.layout.names[id]
    }

    fn plain(&self, value: &Value) -> String {
        match value {
            Value::Scalar(scalar) | Value::WellKnown(WellKnown::Wrapper(scalar)) => scalar_type(*scalar).to_owned(),
            Value::Enum(id) | Value::Message(id) => self.named(id),
            Value::WellKnown(WellKnown::Timestamp) => self.standard("time", "Time"),
            Value::WellKnown(WellKnown::Struct) => "map[string]any".to_owned(),
            Value::WellKnown(WellKnown::ListValue) => "[]any".to_owned(),
            Value::WellKnown(WellKnown::Value) => "any".to_owned(),
            Value::WellKnown(WellKnown::NullValue) => self.support("Null"),
            Value::WellKnown(WellKnown::Any) => self.support("Packed"),
            Value::WellKnown(known) => self.support(&well_known_word(*known)),
        }
    }

    fn sort(&self, value: &Value) -> String {
        match value {
            Value::Scalar(scalar) => scalar_word(*scalar),
            Value::Enum(_) => "int32".to_owned(),
            Value::Message(_) | Value::WellKnown(WellKnown::Any | WellKnown::Empty | WellKnown::FieldMask) => {
                "message".to_owned()
            }
            Value::WellKnown(known) => well_known_word(*known),
        }
    }

    fn row<'r>(&self, ident: &str, field: &'r Field) -> Row<'r> {
        let plain = self.plain(&field.value);
        let mut count = count_word(field.count).to_owned();
        let ty = match field.count {
            Count::Optional => format!("*{plain}"),
            Count::Required if field.recursive => format!("*{plain}"),
            Count::One | Count::Required => plain,
            Count::List { .. } => format!("[]{plain}"),
            Count::Map { key } => {
                count = format!("map,{}", scalar_word(key));
                format!("map[{}]{plain}", scalar_type(key))
            }
        };
        let whole = if field.whole_range { ",whole" } else { "" };
        let tag = format!("`proto:\"{},{},{},{count}{whole}\"`", field.name, field.number, self.sort(&field.value));
        (&field.comment, [ident.to_owned(), ty, tag])
    }

    fn structure(&self, message: &Message<'_>) -> String {
        let choices = message.choices.iter().map(|choice| {
            let count = if choice.oneof.required { "required" } else { "optional" };
            let tag = format!("`proto:\"{},0,oneof,{count}\"`", choice.oneof.name);
            (&*choice.oneof.comment, [choice.field.clone(), choice.name.clone(), tag])
        });
        match aligned(message.fields.iter().map(|(ident, field)| self.row(ident, field)).chain(choices).collect()) {
            rows if rows.is_empty() => "struct{}".to_owned(),
            rows => format!("struct {{{rows}\n}}"),
        }
    }

    fn holder(&self, member: &Field) -> String {
        aligned(vec![self.row("Value", member)])
    }

    fn constants(&self, of: &Enum<'_>) -> String {
        aligned(Vec::from_iter(
            of.values
                .iter()
                .map(|(name, value)| (&*value.comment, [name.clone(), of.name.clone(), format!("= {}", value.number)])),
        ))
    }

    fn without_aliases<'e>(&self, of: &'e Enum<'_>) -> Vec<&'e (String, &'e EnumValue)> {
        let mut seen = HashSet::new();
        of.values.iter().filter(|(_, value)| seen.insert(value.number)).collect()
    }

    fn remarks(&self, comment: &str) -> String {
        remarks(comment, "")
    }
}

type Row<'a> = (&'a str, [String; 3]);

/// A comment begins a new block, after a blank line. Each line has a line end before it.
fn aligned(rows: Vec<Row<'_>>) -> String {
    let mut text = String::new();
    for block in rows.chunk_by(|_, (comment, _)| comment.is_empty()) {
        text += if text.is_empty() { "" } else { "\n" };
        text += &remarks(block[0].0, "\t");
        let [first, second] =
            [0, 1].map(|column| block.iter().map(|(_, cells)| cells[column].len()).max().unwrap_or(0));
        text.extend(block.iter().map(|(_, [name, ty, rest])| format!("\n\t{name:first$} {ty:second$} {rest}")));
    }
    text
}

/// One flat paragraph, in which gofmt finds nothing to lay out and the compiler no directive.
fn remarks(comment: &str, indent: &str) -> String {
    let line = |line: String| line.trim().replace("``", "“").replace("''", "”").replace("+build", "+ build");
    let lines = comment_lines(comment).map(line).filter(|line| !line.is_empty());
    lines.map(|line| format!("\n{indent}// {line}")).collect()
}

fn scalar_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::Bytes => "[]byte",
        Scalar::Double => "float64",
        Scalar::Float => "float32",
        Scalar::Int32 | Scalar::Sint32 | Scalar::Sfixed32 | Scalar::Enum => "int32",
        Scalar::Int64 | Scalar::Sint64 | Scalar::Sfixed64 => "int64",
        Scalar::Uint32 | Scalar::Fixed32 => "uint32",
        Scalar::Uint64 | Scalar::Fixed64 => "uint64",
        Scalar::String | Scalar::Group | Scalar::Message => "string",
    }
}
