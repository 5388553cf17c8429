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
        Self::with(config, tree, diagnostics, check::scopes::check)
    }

    /// An earlier state is only compared with, so it need not keep a rule that the change is there to satisfy.
    pub(crate) fn read_baseline(tree: &Tree, diagnostics: &mut Diagnostics) -> Result<Self, Stop> {
        let config = config::read(tree, diagnostics)?;
        Self::with(config, tree, diagnostics, |_, _| {})
    }

    fn with(
        config: Config,
        tree: &Tree,
        diagnostics: &mut Diagnostics,
        check_scopes: fn(&Config, &mut Diagnostics),
    ) -> Result<Self, Stop> {
        let contracts = load::contracts(tree, &config, diagnostics)?;
        let declarations = check::all(&config, &contracts, diagnostics);
        check_scopes(&config, diagnostics);
        let model = model::build(&config, &contracts, &declarations, diagnostics)?;
        Ok(Self { config, contracts, declarations, model })
    }

    /// Freeing millions of small descriptors need not hold up the report.
    pub(crate) fn forget(self) {
        rayon::spawn(move || drop(self));
    }
}
