//! The words of a generated codec's table. A field names one rule, which serves both directions, so
//! that encoding and decoding cannot disagree.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use crate::{Checked, Depth, Invalid, Problem};

pub trait Rule<Wire, Plain> {
    fn plain(wire: Wire, depth: Depth) -> Result<Plain, Invalid>;

    fn wire(plain: Plain, depth: Depth) -> Result<Wire, Invalid>;
}

/// Nothing to check or convert.
pub struct Unchecked;
/// A 64-bit integer within ±(2^53 − 1).
pub struct FitsJson;
/// An enum. Unknown numbers are kept.
pub struct Enum;
/// `google.protobuf.NullValue`.
pub struct Null;
/// A nested message.
pub struct Message;
/// A oneof, which is no level of nesting.
pub struct Oneof;
pub struct Optional<R>(PhantomData<R>);
pub struct Required<R>(PhantomData<R>);
pub struct Boxed<R>(PhantomData<R>);
pub struct Repeated<R>(PhantomData<R>);
pub struct Map<K, V>(PhantomData<(K, V)>);

macro_rules! rule {
    ([$($generics:tt)*] $rule:ty: $wire:ty => $plain:ty, |$value:pat_param, $depth:pat_param| $to_plain:expr, $to_wire:expr) => {
        impl<$($generics)*> Rule<$wire, $plain> for $rule {
            #[inline(always)]
            fn plain($value: $wire, $depth: Depth) -> Result<$plain, Invalid> {
                $to_plain
            }

            #[inline(always)]
            fn wire($value: $plain, $depth: Depth) -> Result<$wire, Invalid> {
                $to_wire
            }
        }
    };
}

rule!([T] Unchecked: T => T, |value, _| Ok(value), Ok(value));
rule!([] FitsJson: u64 => u64, |n, _| safe(n, n), safe(n, n));
rule!([] FitsJson: i64 => i64, |n, _| safe(n, n.unsigned_abs()), safe(n, n.unsigned_abs()));
rule!([E: From<i32> + Into<i32>] Enum: i32 => E, |value, _| Ok(value.into()), Ok(value.into()));
rule!([] Null: i32 => symbolon_core::NullValue, |_, _| Ok(symbolon_core::NullValue), Ok(0));
rule!([P, W: Checked<Plain = P>] Message: W => P, |value, depth|
    value.into_plain(depth.deeper()?),
    W::from_plain(value, depth.deeper()?));
rule!([P, W: Checked<Plain = P>] Oneof: W => P, |value, depth|
    value.into_plain(depth),
    W::from_plain(value, depth));
rule!([W, P, R: Rule<W, P>] Optional<R>: Option<W> => Option<P>, |value, depth|
    value.map(|wire| R::plain(wire, depth)).transpose(),
    value.map(|plain| R::wire(plain, depth)).transpose());
rule!([W, P, R: Rule<W, P>] Required<R>: Option<W> => P, |value, depth|
    R::plain(value.ok_or_else(|| Invalid::from(Problem::Missing))?, depth),
    // As everywhere, a closure keeps one message's `from_plain` from being forced into another's.
    Some(value).map(|plain| R::wire(plain, depth)).transpose());
rule!([W, P, R: Rule<W, P>] Boxed<R>: Box<W> => Box<P>, |value, depth|
    R::plain(*value, depth).map(Box::new),
    R::wire(*value, depth).map(Box::new));
rule!([W, P, R: Rule<W, P>] Repeated<R>: Vec<W> => Vec<P>, |items, depth|
    each_item(items, |item| R::plain(item, depth)),
    each_item(items, |item| R::wire(item, depth)));
rule!([E: Entry<Key: Ord>, P, KR: Rule<E::Key, E::Key>, R: Rule<E::Value, P>] Map<KR, R>: Vec<E> => BTreeMap<E::Key, P>, |map, depth|
    // Of entries with one key, a `BTreeMap` keeps the last, as Protobuf does.
    each_entry(map.into_iter().map(E::split), depth, |key, value, depth| Ok((KR::plain(key, depth)?, R::plain(value, depth)?))).map(BTreeMap::from_iter),
    each_entry(map, depth, |key, value, depth| Ok(E::join(KR::wire(key, depth)?, R::wire(value, depth)?))));

/// A map whose keys or values need a rule is a list of entries on the wire. The bytes are the same,
/// and only one tree is built.
pub trait Entry {
    type Key;
    type Value;

    fn split(self) -> (Self::Key, Self::Value);

    fn join(key: Self::Key, value: Self::Value) -> Self;
}

#[inline(always)]
pub(crate) fn safe<T>(value: T, magnitude: u64) -> Result<T, Invalid> {
    if magnitude < 1 << 53 { Ok(value) } else { Err(Problem::UnsafeInteger.into()) }
}

#[inline(always)]
fn each_item<A, B>(items: Vec<A>, convert: impl Fn(A) -> Result<B, Invalid>) -> Result<Vec<B>, Invalid> {
    if size_of::<B>() == size_of::<A>() && align_of::<B>() == align_of::<A>() {
        // The standard library reuses the allocation.
        let converted = items.into_iter().enumerate();
        return converted.map(|(index, item)| convert(item).map_err(|invalid| at_index(invalid, index))).collect();
    }
    // Collecting results would forget the length, and grow step by step.
    let mut list = Vec::with_capacity(items.len());
    for item in items {
        match convert(item) {
            Ok(item) => list.push(item),
            Err(invalid) => return Err(at_index(invalid, list.len())),
        }
    }
    Ok(list)
}

#[cold]
fn at_index(invalid: Invalid, index: usize) -> Invalid {
    invalid.within(&format!("[{index}]"))
}

/// An entry is a level of nesting on the wire.
#[inline]
pub(crate) fn each_entry<K, V, E>(
    map: impl IntoIterator<Item = (K, V), IntoIter: ExactSizeIterator>,
    depth: Depth,
    convert: impl Fn(K, V, Depth) -> Result<E, Invalid>,
) -> Result<Vec<E>, Invalid> {
    let entries = map.into_iter();
    let mut list = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        list.push(
            depth.deeper().and_then(|depth| convert(key, value, depth)).map_err(|invalid| invalid.within("[*]"))?,
        );
    }
    Ok(list)
}

/// A member's path leaves its oneof's name out, as in JSON. Only an unset oneof is named.
#[cold]
pub fn in_oneof(invalid: Invalid, name: &str) -> Invalid {
    if invalid.path().is_empty() { invalid.within(name) } else { invalid }
}

/// A message: each field's name in the contract and its rule, then its oneofs.
#[doc(hidden)]
#[macro_export]
macro_rules! checked_message {
    ($wire:ty => $plain:path {
        $($field:ident $name:literal: $rule:ty,)*
        $(..$oneof:ident $oneof_name:literal: $oneof_rule:ty,)*
    }) => {
        impl $crate::Codec<self::Marker> for $plain {
            type Wire = $wire;
        }

        #[allow(unused_variables)]
        impl $crate::Checked for $wire {
            type Plain = $plain;

            #[inline]
            fn into_plain(self, depth: $crate::Depth) -> Result<$plain, $crate::Invalid> {
                Ok(Self::Plain {
                    $($field: <$rule as $crate::rules::Rule<_, _>>::plain(self.$field, depth).map_err(|e| e.within($name))?,)*
                    $($oneof: <$oneof_rule as $crate::rules::Rule<_, _>>::plain(self.$oneof, depth).map_err(|e| $crate::rules::in_oneof(e, $oneof_name))?,)*
                })
            }

            #[inline(always)]
            fn from_plain(plain: $plain, depth: $crate::Depth) -> Result<Self, $crate::Invalid> {
                Ok(Self {
                    $($field: <$rule as $crate::rules::Rule<_, _>>::wire(plain.$field, depth).map_err(|e| e.within($name))?,)*
                    $($oneof: <$oneof_rule as $crate::rules::Rule<_, _>>::wire(plain.$oneof, depth).map_err(|e| $crate::rules::in_oneof(e, $oneof_name))?,)*
                })
            }
        }
    };
}

/// A oneof: each member's name in the contract and its rule.
#[doc(hidden)]
#[macro_export]
macro_rules! checked_oneof {
    ($wire:ty => $plain:path { $($variant:ident $name:literal: $rule:ty,)+ }) => {
        impl $crate::Checked for $wire {
            type Plain = $plain;

            #[inline]
            fn into_plain(self, depth: $crate::Depth) -> Result<$plain, $crate::Invalid> {
                // `Self::Plain` would be ambiguous if a member were named `plain`.
                type Model = $plain;
                Ok(match self {
                    $(Self::$variant(value) => Model::$variant(
                        <$rule as $crate::rules::Rule<_, _>>::plain(value, depth).map_err(|e| e.within($name))?,
                    ),)+
                })
            }

            #[inline]
            fn from_plain(plain: $plain, depth: $crate::Depth) -> Result<Self, $crate::Invalid> {
                type Model = $plain;
                Ok(match plain {
                    $(Model::$variant(value) => Self::$variant(
                        <$rule as $crate::rules::Rule<_, _>>::wire(value, depth).map_err(|e| e.within($name))?,
                    ),)+
                })
            }
        }
    };
}

/// A map's entry, with the wire types of its key and value.
#[doc(hidden)]
#[macro_export]
macro_rules! map_entry {
    ($entry:ty: $key:ty => $value:ty) => {
        impl $crate::rules::Entry for $entry {
            type Key = $key;
            type Value = $value;

            #[inline]
            fn split(self) -> ($key, $value) {
                (self.key, self.value)
            }

            #[inline]
            fn join(key: $key, value: $value) -> Self {
                Self { key, value }
            }
        }
    };
}
