//! A scope limits checkpoints and not events, so a subscription would show what a prefix is meant to hide.

use crate::config::Config;
use crate::diagnostics::{Code, Diagnostic, Diagnostics};

pub(crate) fn check(config: &Config, diagnostics: &mut Diagnostics) {
    for (owner, grants) in &config.broker.owners {
        for (context, subscriber) in &grants.subscribers {
            if context == owner || subscriber.kinds.is_empty() || subscriber.scope.is_some() {
                continue;
            }
            let mut views = grants.readers.get(context).into_iter().flatten();
            let limited = views.find(|(_, reading)| reading.id_prefix().is_some_and(|prefix| !prefix.is_empty()));
            if let Some((view, _)) = limited {
                let message =
                    format!("`{context}` may read only a part of `{view}`, but would get the events of every id");
                let span = config.broker.span(&["owners", owner, "subscribers", context]);
                diagnostics.push(Diagnostic::new(Code::EventsBeyondScope, message).at(span));
            }
        }
    }
}
