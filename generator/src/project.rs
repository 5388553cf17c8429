//! A project's inputs, read and checked. Every command begins here.

use crate::check::{self, Declarations};
use crate::config::{self, Config};
use crate::diagnostics::{Diagnostics, Stop};
use crate::load::{self, Contracts};
use crate::model::{self, Model};
use crate::tree::Tree;

pub(crate) struct Project {
    pub(crate) config: Config,
    pub(crate) contracts: Contracts,
    pub(crate) declarations: Declarations,
    pub(crate) model: Model,
}

impl Project {
    /// Each phase reports all that it finds, and the first that finds an error is the last.
    pub(crate) fn read(tree: &Tree, diagnostics: &mut Diagnostics) -> Result<Self, Stop> {
        let config = config::read(tree, diagnostics)?;
        let contracts = load::contracts(tree, &config, diagnostics)?;
        let declarations = check::all(&config, &contracts, diagnostics);
        let model = model::build(&config, &contracts, &declarations, diagnostics)?;
        Ok(Self { config, contracts, declarations, model })
    }

    /// Freeing millions of small descriptors need not hold up the report.
    pub(crate) fn forget(self) {
        rayon::spawn(move || drop(self));
    }
}
