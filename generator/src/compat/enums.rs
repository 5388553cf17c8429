//! The values of one enum.

use std::collections::BTreeSet;

use prost_reflect::EnumDescriptor;

use super::Comparison;
use super::reserved::Reserved;
use super::usage::Usage;
use crate::diagnostics::Code;

impl Comparison<'_> {
    pub(super) fn enumeration(&mut self, before: &EnumDescriptor, after: &EnumDescriptor, usage: &Usage) {
        let of = before.full_name();
        let file = after.parent_file();
        let reserved = Reserved::of_enum(after);
        let whole = self.span(&file, after.path());
        for value in before.values() {
            let name = value.name();
            let number = value.number();
            let subject = format!("{of}.{name}");
            match after.get_value(number) {
                Some(_) if after.get_value_by_name(name).is_some_and(|same| same.number() == number) => {}
                Some(other) => {
                    let message = format!("{number} of `{of}` was `{name}` and is now `{}`", other.name());
                    self.breaks(Code::EnumValueRenamed, &subject, message, self.span(&file, other.path()), usage);
                }
                None if usage.is_routed && reserved.covers(name, number.into()) => {
                    let message = format!("`{subject}` is gone, so the gateway refuses a page that still sends it");
                    self.breaks(Code::RouteChanged, &subject, message, whole.clone(), usage);
                }
                None if reserved.covers(name, number.into()) => {
                    self.safe(format!("`{subject}` is removed and reserved"), whole.clone())
                }
                None => {
                    let message =
                        format!("`{subject} = {number}` is gone, and its name and number are not both reserved");
                    self.breaks(Code::EnumValueRemoved, &subject, message, whole.clone(), usage);
                }
            }
        }
        let known: BTreeSet<i32> = before.values().map(|value| value.number()).collect();
        for value in after.values().filter(|value| !known.contains(&value.number())) {
            self.safe(format!("new value `{of}.{}`", value.name()), self.span(&file, value.path()));
        }
        self.reservations(of, &Reserved::of_enum(before), &reserved, &whole, usage);
    }
}
