//! A project's kinds and grants at run time, for tools that have no generated code.

use std::path::Path;

use prost_reflect::MessageDescriptor;
use symbolon_wire::{Role, Visibility};

use crate::diagnostics::{Diagnostics, Stop};
use crate::project::Project;
use crate::tree::Tree;
use crate::{Diagnostic, check};

/// What the contracts offer, and who may use it.
#[derive(Debug)]
pub struct Outline {
    /// The catalogue's `system`.
    pub system: String,
    /// In order of owner and name.
    pub kinds: Vec<OutlinedKind>,
}

/// A query, command or event.
#[derive(Debug)]
#[expect(missing_docs, reason = "as in `symbolon_wire::Kind`")]
pub struct OutlinedKind {
    pub owner: String,
    pub name: String,
    pub role: Role,
    pub visibility: Visibility,
    pub number: u32,
    pub reply_number: u32,
    pub message: MessageDescriptor,
    pub response: Option<MessageDescriptor>,
    pub callers: Vec<Grant>,
}

/// A deployed context that may send a kind.
#[derive(Debug)]
pub struct Grant {
    /// Its name.
    pub context: String,
    /// Whether it may vouch for an actor.
    pub allow_actor: bool,
}

/// Reads the project whose `catalogue.json` is in `root`.
pub fn outline(root: &Path) -> Result<Outline, Vec<Diagnostic>> {
    let mut diagnostics = Diagnostics::default();
    read(root, &mut diagnostics).map_err(|Stop| diagnostics.finish())
}

fn read(root: &Path, diagnostics: &mut Diagnostics) -> Result<Outline, Stop> {
    let Project { declarations, model, .. } = Project::read(&Tree::Disk(root.to_owned()), diagnostics)?;
    let mut kinds = Vec::new();
    for (unit, (owner, declared)) in declarations.kinds.into_iter().enumerate() {
        for (index, check::Kind { name, number, reply_number, declared }) in declared.into_iter().enumerate() {
            let callers = model.users(unit, index).filter(|_| declared.role != Role::Event);
            let callers: Vec<_> =
                callers.map(|(context, allow_actor)| Grant { context: context.name.clone(), allow_actor }).collect();
            let check::Declared { message, role, visibility, response, .. } = declared;
            kinds.push(OutlinedKind {
                owner: owner.clone(),
                name,
                role,
                visibility,
                number,
                reply_number,
                message,
                response,
                callers,
            });
        }
    }
    Ok(Outline { system: model.system, kinds })
}
