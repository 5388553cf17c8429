//! Resolves names and options across files.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::{DescriptorError, DescriptorPool};
use prost_types::{DescriptorProto, FileDescriptorProto};

use super::imports::Parsed;
use super::parse::{each_error, marked, parse};
use super::{Contracts, File};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span, Stop, closest};

/// Each broken file costs one more pass over the sound ones.
const MAX_BROKEN_FILES: usize = 50;

pub(super) fn link(mut parsed: Parsed, order: &[String], diagnostics: &mut Diagnostics) -> Result<Contracts, Stop> {
    let mut files = BTreeMap::new();
    let mut pool = DescriptorPool::global();
    let mut linked = true;
    for (import, (file, descriptor)) in order.iter().filter_map(|import| parsed.remove_entry(import)) {
        linked = linked && pool.add_file_descriptor_proto(descriptor).is_ok();
        files.insert(import, file);
    }
    if !linked {
        explain_failure(&files, order, diagnostics);
        return Err(Stop);
    }
    Ok(Contracts { pool, files })
}

/// Links again with source locations, to report every file whose imports are sound.
fn explain_failure(files: &BTreeMap<String, File>, order: &[String], diagnostics: &mut Diagnostics) {
    let mut pool = DescriptorPool::global();
    let mut sound = Vec::new();
    let mut skipped = BTreeSet::new();
    let mut broken = 0;
    for (import, file) in order.iter().filter_map(|import| files.get_key_value(import)) {
        let Ok(mut descriptor) = parse(import, &file.source) else { continue };
        if descriptor.dependency.iter().any(|imported| skipped.contains(imported)) {
            skipped.insert(import);
        } else if let Err(error) = pool.add_file_descriptor_proto(descriptor.clone()) {
            // A pool's own rollback leaves a failed file's extensions behind.
            pool = DescriptorPool::global();
            let _ = pool.add_file_descriptor_protos(sound.iter().cloned());
            diagnostics.extend(link_errors(error, file, &descriptor, &pool));
            skipped.insert(import);
            broken += 1;
        } else {
            descriptor.source_code_info = None;
            sound.push(descriptor);
        }
        if broken == MAX_BROKEN_FILES {
            break;
        }
    }
}

fn link_errors(
    error: DescriptorError,
    file: &File,
    descriptor: &FileDescriptorProto,
    pool: &DescriptorPool,
) -> Vec<Diagnostic> {
    let fallback = file.span(error.path().filter(|_| error.file() == Some(descriptor.name())).unwrap_or_default());
    // protox counts columns in bytes and prost-reflect in characters. In ASCII they agree.
    let ascii: String =
        file.source.text.bytes().map(|byte| if byte.is_ascii() { char::from(byte) } else { '?' }).collect();
    let error = error.with_source_code(&ascii);
    let types = type_names(descriptor, pool);
    let diagnose = |error: &dyn miette::Diagnostic| {
        let span = marked(error).map_or_else(|| fallback.clone(), |range| file.source.span(range));
        let message = error.to_string();
        let diagnostic = if let Some(cause) = error.diagnostic_source() {
            return option_value_error(&message, &cause.to_string(), span, pool);
        } else if message.ends_with("is not defined") && (message.starts_with("option") || span.text().contains('=')) {
            return unknown_option(quoted(&message, 0), descriptor, pool).at(span);
        } else if message.starts_with("option ") || message.contains(" for option '") {
            Diagnostic::new(Code::InvalidOption, message)
        } else if message.ends_with("is not defined") || message.starts_with('\'') {
            let name = quoted(&message, 0);
            if let Some(hint) = closest(name, &types).filter(|hint| *hint != name) {
                return Diagnostic::new(Code::UnknownType, format!("unknown type `{name}`"))
                    .at(span)
                    .suggest(name, [hint]);
            }
            Diagnostic::new(Code::UnknownType, message)
        } else if message.contains("JSON name") {
            let clash =
                Diagnostic::new(Code::InvalidContract, "this field has the same name in JSON as an earlier one");
            clash.help("rename it, or give it a `json_name` of its own")
        } else {
            Diagnostic::new(Code::InvalidContract, message)
        };
        let help = error.help().map_or_else(|| diagnostic.help.clone(), |help| help.to_string());
        diagnostic.help(help).at(span)
    };
    each_error(&error).map(diagnose).collect()
}

fn unknown_option(name: &str, descriptor: &FileDescriptorProto, pool: &DescriptorPool) -> Diagnostic {
    const OURS: &str = "symbolon/v1/options.proto";
    let unknown = Diagnostic::new(Code::InvalidOption, format!("unknown option `{name}`"));
    let declared_in = pool.get_extension_by_name(name).map(|option| option.parent_file().name().to_owned());
    let declared_in = declared_in.or_else(|| name.starts_with("symbolon.v1.").then(|| OURS.to_owned()));
    match declared_in.filter(|file| !descriptor.dependency.contains(file)) {
        Some(file) => unknown.help(format!("add `import \"{file}\";`")),
        None => unknown.suggest(name, pool.all_extensions().map(|option| option.full_name().to_owned())),
    }
}

/// The error's own label covers the whole literal. Its cause names the word that is wrong.
fn option_value_error(message: &str, cause: &str, literal: Span, pool: &DescriptorPool) -> Diagnostic {
    let word = if cause.contains("found '") { cause.rsplit('\'').nth(1).unwrap_or_default() } else { quoted(cause, 0) };
    let within = quoted(cause, 1);
    let fields =
        pool.get_message_by_name(within).map(|message| message.fields().map(|field| field.name().to_owned()).collect());
    let values =
        pool.get_enum_by_name(within).map(|values| values.values().map(|value| value.name().to_owned()).collect());
    let candidates: Vec<String> = fields.or(values).unwrap_or_default();
    let diagnostic = Diagnostic::new(Code::InvalidOption, format!("in option '{}': {cause}", quoted(message, 1)));
    diagnostic.at(literal.narrow_to(word)).suggest(word, candidates)
}

fn quoted(message: &str, index: usize) -> &str {
    message.split('\'').nth(2 * index + 1).unwrap_or_default()
}

/// The names that a misspelt type may have meant: this file's, its imports' and the scalars.
fn type_names(descriptor: &FileDescriptorProto, pool: &DescriptorPool) -> Vec<String> {
    let mut names: Vec<String> =
        ["string", "bytes", "bool", "double", "float", "int32", "int64", "uint32", "uint64"].map(str::to_owned).into();
    let imports: Vec<_> = descriptor.dependency.iter().filter_map(|import| pool.get_file_by_name(import)).collect();
    for file in imports.iter().map(|file| file.file_descriptor_proto()).chain([descriptor]) {
        let mut messages: Vec<&DescriptorProto> = file.message_type.iter().collect();
        let mut declared: Vec<&str> = file.enum_type.iter().map(|declared| declared.name()).collect();
        while let Some(message) = messages.pop() {
            declared.extend(message.enum_type.iter().map(|declared| declared.name()).chain([message.name()]));
            messages.extend(&message.nested_type);
        }
        names.extend(declared.iter().map(|name| format!("{}.{name}", file.package())));
        if file.package == descriptor.package {
            names.extend(declared.into_iter().map(str::to_owned));
        }
    }
    names
}
