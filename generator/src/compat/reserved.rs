//! The names and numbers that a type has given up.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use prost_reflect::{EnumDescriptor, MessageDescriptor};

use super::Comparison;
use super::usage::Usage;
use crate::diagnostics::{Code, Span};

#[derive(Default)]
pub(super) struct Reserved {
    names: BTreeSet<String>,
    /// In order.
    numbers: Vec<RangeInclusive<i64>>,
}

impl Reserved {
    fn new<'a>(names: impl Iterator<Item = &'a str>, numbers: impl Iterator<Item = RangeInclusive<i64>>) -> Self {
        let mut numbers: Vec<_> = numbers.collect();
        numbers.sort_by_key(|range| *range.start());
        Self { names: names.map(str::to_owned).collect(), numbers }
    }

    pub(super) fn of_message(message: &MessageDescriptor) -> Self {
        Self::new(
            message.reserved_names(),
            message.reserved_ranges().map(|range| i64::from(range.start)..=i64::from(range.end) - 1),
        )
    }

    pub(super) fn of_enum(declared: &EnumDescriptor) -> Self {
        Self::new(
            declared.reserved_names(),
            declared.reserved_ranges().map(|range| i64::from(*range.start())..=i64::from(*range.end())),
        )
    }

    pub(super) fn covers(&self, name: &str, number: i64) -> bool {
        self.names.contains(name) && self.first_free(&(number..=number)).is_none()
    }

    fn first_free(&self, wanted: &RangeInclusive<i64>) -> Option<i64> {
        let next = self
            .numbers
            .iter()
            .fold(*wanted.start(), |next, range| if range.contains(&next) { range.end() + 1 } else { next });
        wanted.contains(&next).then_some(next)
    }
}

impl Comparison<'_> {
    pub(super) fn reservations(&mut self, of: &str, before: &Reserved, after: &Reserved, span: &Span, usage: &Usage) {
        let numbers =
            before.numbers.iter().filter_map(|range| after.first_free(range)).map(|number| number.to_string());
        for freed in before.names.difference(&after.names).cloned().chain(numbers) {
            self.breaks(
                Code::ReservationRemoved,
                &format!("{of}.{freed}"),
                format!("`{of}` no longer reserves `{freed}`"),
                span.clone(),
                usage,
            );
        }
    }
}
