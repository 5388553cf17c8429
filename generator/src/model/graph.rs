//! What follows from types that hold other types. Nothing here recurses, however long the chains.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::{Count, Field, Shape, Type, TypeId, Unit, UnitId, Value};
use crate::diagnostics::{Code, Diagnostic, Diagnostics, Span};

/// For each node, a number that it shares with exactly those that it reaches and is reached by.
fn components(nodes: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(nodes, 0);
    for _ in 0..nodes {
        graph.add_node(());
    }
    graph.extend_with_edges(edges.map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))));
    let mut component_of = vec![0; nodes];
    for (component, members) in kosaraju_scc(&graph).iter().enumerate() {
        members.iter().for_each(|node| component_of[node.index()] = component);
    }
    component_of
}

fn fields(types: &[Type]) -> impl Iterator<Item = (TypeId, &Field)> {
    let messages = types.iter().enumerate().filter_map(|(id, ty)| Some((id, ty.message()?)));
    messages.flat_map(|(id, message)| message.all_fields().map(move |field| (id, field)))
}

/// The message that a field holds in place.
fn held(field: &Field) -> Option<TypeId> {
    match (field.value, field.count) {
        (Value::Message(id), Count::One | Count::Optional | Count::Required) => Some(id),
        _ => None,
    }
}

/// Records which units use which, and refuses a circle of them.
pub(super) fn link_units(
    units: &mut [Unit],
    types: &[Type],
    span: impl Fn(TypeId) -> Span,
    diagnostics: &mut Diagnostics,
) {
    let by_fields = fields(types).filter_map(|(user, field)| Some((user, field.value.type_id()?)));
    let by_kinds = units.iter().flat_map(|unit| &unit.kinds).flat_map(|kind| {
        [kind.response.and_then(Value::type_id), kind.rejection].into_iter().flatten().map(|used| (kind.message, used))
    });
    let mut uses: BTreeMap<(UnitId, UnitId), (TypeId, TypeId)> = BTreeMap::new();
    for (user, used) in by_fields.chain(by_kinds).filter(|(user, used)| types[*user].unit != types[*used].unit) {
        uses.entry((types[user].unit, types[used].unit)).or_insert((user, used));
    }
    let component = components(units.len(), uses.keys().copied());
    for ((from, to), (user, used)) in uses {
        units[from].dependencies.insert(to);
        if component[from] == component[to] {
            let from = &units[from].name;
            let to = &units[to].name;
            let message = format!(
                "`{}` of `{from}` uses `{}` of `{to}`, which depends on `{from}`",
                types[user].full_name, types[used].full_name
            );
            diagnostics.push(Diagnostic::new(Code::CrateCycle, message).at(span(user)));
        }
    }
}

pub(super) fn mark_recursion(types: &mut [Type]) {
    let component = components(types.len(), fields(types).filter_map(|(id, field)| Some((id, held(field)?))));
    for (id, ty) in types.iter_mut().enumerate() {
        let Shape::Message(message) = &mut ty.shape else { continue };
        for field in message.fields.iter_mut().chain(message.oneofs.iter_mut().flat_map(|oneof| &mut oneof.members)) {
            field.recursive = held(field).is_some_and(|held| component[held] == component[id]);
        }
    }
}

/// A message has a default unless it must choose a oneof's member, or requires a message that has none.
pub(super) fn mark_defaults(types: &mut [Type]) {
    let mut waiting_for = vec![0; types.len()];
    let mut required_by = vec![Vec::new(); types.len()];
    for (id, field) in fields(types).filter(|(_, field)| field.count == Count::Required) {
        if let Some(held) = held(field) {
            waiting_for[id] += 1;
            required_by[held].push(id);
        }
    }
    let mut ready: Vec<TypeId> = (0..types.len()).filter(|id| waiting_for[*id] == 0).collect();
    while let Some(id) = ready.pop() {
        let Shape::Message(message) = &mut types[id].shape else { continue };
        message.has_default = !message.oneofs.iter().any(|oneof| oneof.required);
        for user in required_by[id].iter().filter(|_| message.has_default) {
            waiting_for[*user] -= 1;
            ready.extend((waiting_for[*user] == 0).then_some(*user));
        }
    }
}
