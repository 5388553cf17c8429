//! The command line of `dead`, and which letters it chooses.

use super::letter::Letter;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// One line for each dead letter, without its payload. Looking changes nothing
    List {
        #[command(flatten)]
        filter: Filter,
        /// Print one JSON array in place of a table
        #[arg(long)]
        json: bool,
    },
    /// One JSON object for each dead letter, with its payload
    Show(Filter),
    /// Send dead commands and events back to their queues, as they were
    Replay {
        #[command(flatten)]
        filter: Filter,
        /// Change nothing; list what would be replayed
        #[arg(long)]
        dry_run: bool,
        /// Run them even if they are older than the retention period, and so may have been applied
        /// already. It needs SYMBOLON_DATABASE_ADMIN_URL
        #[arg(long)]
        allow_old: bool,
    },
    /// Delete dead letters for good, after asking. It needs SYMBOLON_DATABASE_ADMIN_URL, to keep `recover` from
    /// sending them again
    Discard {
        #[command(flatten)]
        filter: Filter,
        /// Change nothing; list what would be discarded
        #[arg(long)]
        dry_run: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args, Default)]
pub(crate) struct Filter {
    /// Only these request, command or event ids
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The same as ID
    #[arg(long)]
    id: Vec<String>,
    /// Only those that this context failed to handle
    #[arg(long)]
    pub(super) context: Option<String>,
    /// Only this kind: plan_saved, practice.plan_saved or practice.event.plan_saved. It may be repeated
    #[arg(long)]
    kind: Vec<String>,
    /// Only this subscription's
    #[arg(long, value_name = "NAME")]
    subscription: Option<String>,
    /// Only those issued longer ago than this, such as 2h or 7d
    #[arg(long, value_name = "AGE")]
    older_than: Option<humantime::Duration>,
    /// Only those issued more recently than this
    #[arg(long, value_name = "AGE")]
    newer_than: Option<humantime::Duration>,
    /// Stop after this many
    #[arg(long, value_name = "COUNT")]
    pub(super) limit: Option<usize>,
    /// The broker's address, if it is not the management API's host
    #[arg(long, value_name = "URL")]
    pub(super) amqp_url: Option<url::Url>,
}

impl Filter {
    pub(super) fn names_ids(&self) -> bool {
        !self.ids.is_empty() || !self.id.is_empty()
    }

    pub(super) fn takes(&self, letter: &Letter) -> bool {
        let is_id = |id: &String| id.eq_ignore_ascii_case(&letter.id) || letter.metadata["command_id"] == **id;
        let is_kind = |kind: &String| match letter.kind.split('.').collect::<Vec<_>>()[..] {
            [owner, _, name] if *kind == name || *kind == format!("{owner}.{name}") => true,
            _ => *kind == letter.kind,
        };
        (!self.names_ids() || self.ids.iter().chain(&self.id).any(is_id))
            && (self.kind.is_empty() || self.kind.iter().any(is_kind))
            && (self.subscription.is_none() || self.subscription == letter.subscription)
            && self.older_than.is_none_or(|bound| letter.age().is_some_and(|age| age > *bound))
            && self.newer_than.is_none_or(|bound| letter.age().is_some_and(|age| age < *bound))
    }
}

impl Command {
    pub(super) fn filter(&self) -> &Filter {
        match self {
            Self::List { filter, .. }
            | Self::Show(filter)
            | Self::Replay { filter, .. }
            | Self::Discard { filter, .. } => filter,
        }
    }
}
