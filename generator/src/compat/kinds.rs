//! Kinds and envelopes: what the options say, which no Protobuf tool sees.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::MessageDescriptor;

use super::Comparison;
use super::reserved::Reserved;
use super::usage::Usage;
use crate::check::{Carries, Kind};
use crate::diagnostics::{Code, Span};
use crate::project::Project;

type Named<'a> = (&'a str, &'a str);

fn by_name(project: &Project) -> BTreeMap<Named<'_>, &Kind> {
    let owners = project.declarations.kinds.iter();
    owners
        .flat_map(|(owner, kinds)| kinds.iter().map(move |kind| ((owner.as_str(), kind.name.as_str()), kind)))
        .collect()
}

impl<'a> Comparison<'a> {
    pub(super) fn kinds(&mut self) {
        let old = by_name(self.old);
        let new = by_name(self.new);
        let mut added: BTreeSet<Named<'_>> = new.keys().filter(|name| !old.contains_key(name)).copied().collect();
        for (&(owner, name), before) in &old {
            let usage = Usage::of_kind(self.old, owner, before);
            let subject = format!("{owner}.{name}");
            if let Some(after) = new.get(&(owner, name)) {
                self.kind(owner, before, after, &usage);
                continue;
            }
            let has_its_message =
                |other: &&Named<'_>| new[*other].declared.message.full_name() == before.declared.message.full_name();
            let has_its_place = |other: &&Named<'_>| {
                other.0 == owner
                    && before.declared.view.is_none()
                    && (new[*other].declared.role, new[*other].number) == (before.declared.role, before.number)
            };
            let Some(successor) =
                added.iter().find(has_its_message).or_else(|| added.iter().find(has_its_place)).copied()
            else {
                self.removed(owner, before, &usage);
                continue;
            };
            added.remove(&successor);
            let after = new[&successor];
            let (new_owner, new_name) = successor;
            if new_owner == owner {
                self.kind(owner, before, after, &usage);
            }
            match new_owner == owner {
                true => self.breaks(
                    Code::KindRenamed,
                    &subject,
                    format!("`{subject}` is now named `{new_name}`"),
                    self.member_span(owner, after),
                    &usage,
                ),
                false => self.breaks(
                    Code::OwnerChanged,
                    &subject,
                    format!("`{subject}` now belongs to `{new_owner}`"),
                    self.option_span(after, "owner"),
                    &usage,
                ),
            }
        }
        for (owner, name) in added {
            let kind = new[&(owner, name)];
            self.safe(format!("new {} `{owner}.{name}`", kind.declared.role.name()), self.member_span(owner, kind));
        }
        self.envelopes();
    }

    fn kind(&mut self, owner: &str, before: &Kind, after: &Kind, usage: &Usage) {
        let was = &before.declared;
        let is = &after.declared;
        let subject = format!("{owner}.{}", before.name);
        let mut changes = Vec::new();
        let mut compare = |code, what: &str, [old, new]: [String; 2], span| {
            changes.extend(
                (old != new).then(|| (code, format!("the {what} of `{subject}` was `{old}` and is now `{new}`"), span)),
            );
        };
        let both = [was, is];
        let none = || "none".to_owned();
        if was.role != is.role {
            compare(
                Code::RoleChanged,
                "role",
                both.map(|kind| kind.role.name().to_owned()),
                self.span(&is.message.parent_file(), is.message.path()),
            );
        } else {
            let member = self.member_span(owner, after);
            compare(
                Code::KindRenumbered,
                "number",
                [before, after].map(|kind| kind.number.to_string()),
                member.clone(),
            );
            compare(Code::MessageChanged, "message", both.map(|kind| kind.message.full_name().to_owned()), member);
            let streams = both.map(|kind| kind.view.clone().unwrap_or_default().1.join(", "));
            compare(Code::StreamsChanged, "list of streams", streams, self.option_span(after, "streams"));
            let visibilities = both.map(|kind| format!("{:?}", kind.visibility).to_uppercase());
            compare(Code::VisibilityChanged, "visibility", visibilities, self.option_span(after, "visibility"));
            if let [Some(old), Some(new)] = both.map(|kind| kind.response.as_ref()) {
                let reply = self.envelope_span(owner, Carries::Replies, &after.name);
                compare(
                    Code::KindRenumbered,
                    "reply number",
                    [before, after].map(|kind| kind.reply_number.to_string()),
                    reply,
                );
                compare(
                    Code::ResponseChanged,
                    "response",
                    [old, new].map(|response| response.full_name().to_owned()),
                    self.option_span(after, "response"),
                );
            }
            let rejections = both
                .map(|kind| kind.rejection.as_ref().map_or_else(none, |rejection| rejection.full_name().to_owned()));
            match (&was.rejection, &is.rejection) {
                (None, Some(_)) => self.safe(
                    format!("`{subject}` may now be rejected with `{}`", rejections[1]),
                    self.option_span(after, "rejection"),
                ),
                _ => compare(Code::RejectionChanged, "rejection", rejections, self.option_span(after, "rejection")),
            }
        }
        changes.into_iter().for_each(|(code, message, span)| self.breaks(code, &subject, message, span, usage));
    }

    fn removed(&mut self, owner: &str, before: &Kind, usage: &Usage) {
        let name = &before.name;
        let carries = Carries::Kinds(before.declared.role);
        let subject = format!("{owner}.{name}");
        let span = self.envelope_span(owner, carries, name);
        if !usage.consumers.is_empty() {
            return self.breaks(
                Code::KindRemoved,
                &subject,
                format!("`{subject}` is gone, though the baseline still grants it"),
                span,
                usage,
            );
        }
        let is_free = |(carries, number): &(Carries, u32)| {
            *number > 0
                && before.declared.view.is_none()
                && !self
                    .envelope(owner, *carries)
                    .is_some_and(|envelope| Reserved::of_message(envelope).covers(name, i64::from(*number)))
        };
        let free = [(carries, before.number), (Carries::Replies, before.reply_number)].into_iter().find(is_free);
        match free.filter(|_| self.new.declarations.kinds.contains_key(owner)) {
            Some((carries, number)) => {
                let message = format!(
                    "`{subject}` is gone, but its envelope lacks `reserved {number};` or `reserved \"{name}\";`"
                );
                self.breaks(Code::KindNotReserved, &subject, message, self.envelope_span(owner, carries, name), usage);
            }
            None => self.safe(format!("`{subject}`, which nobody was granted, is retired"), span),
        }
    }

    fn envelopes(&mut self) {
        for ((owner, carries), before) in self
            .old
            .declarations
            .carriers
            .iter()
            .filter(|((owner, _), _)| self.new.declarations.kinds.contains_key(owner))
        {
            let after = self.envelope(owner, *carries).map(Reserved::of_message).unwrap_or_default();
            let span = self.envelope_span(owner, *carries, "");
            let usage = self.usages.of_type(self.old, "", Some(owner));
            self.reservations(before.full_name(), &Reserved::of_message(before), &after, &span, &usage);
        }
    }

    fn envelope(&self, owner: &str, carries: Carries) -> Option<&'a MessageDescriptor> {
        self.new.declarations.carriers.get(&(owner.to_owned(), carries))
    }

    /// The member, or else its envelope, or else its owner.
    fn envelope_span(&self, owner: &str, carries: Carries, member: &str) -> Span {
        match self.envelope(owner, carries) {
            Some(envelope) => self.span(
                &envelope.parent_file(),
                envelope.get_field_by_name(member).as_ref().map_or(envelope.path(), |field| field.path()),
            ),
            None => self.new.config.catalogue.span(&["owners", owner]),
        }
    }

    fn member_span(&self, owner: &str, kind: &Kind) -> Span {
        match kind.declared.view {
            Some(_) => self.option_span(kind, "name"),
            None => self.envelope_span(owner, Carries::Kinds(kind.declared.role), &kind.name),
        }
    }

    fn option_span(&self, Kind { declared, .. }: &Kind, key: &str) -> Span {
        self.new
            .contracts
            .option_span(&declared.message.parent_file(), declared.message.path(), declared.role.name(), key)
            .narrow_to(key)
    }
}
