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
pub struct Same;
/// A 64-bit integer within ±(2^53 − 1).
pub struct Safe;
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

rule!([T] Same: T => T, |value, _| Ok(value), Ok(value));
rule!([] Safe: u64 => u64, |n, _| safe(n, n), safe(n, n));
rule!([] Safe: i64 => i64, |n, _| safe(n, n.unsigned_abs()), safe(n, n.unsigned_abs()));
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
    R::wire(value, depth).map(Some));
rule!([W, P, R: Rule<W, P>] Boxed<R>: Box<W> => Box<P>, |value, depth|
    R::plain(*value, depth).map(Box::new),
    R::wire(*value, depth).map(Box::new));
rule!([W, P, R: Rule<W, P>] Repeated<R>: Vec<W> => Vec<P>, |items, depth|
    each_item(items, |item| R::plain(item, depth)),
    each_item(items, |item| R::wire(item, depth)));
rule!([K: Ord, W, P, KR: Rule<K, K>, R: Rule<W, P>] Map<KR, R>: BTreeMap<K, W> => BTreeMap<K, P>, |map, depth|
    each_entry(map, depth, KR::plain, R::plain),
    each_entry(map, depth, KR::wire, R::wire));

#[inline(always)]
pub(crate) fn safe<T>(value: T, magnitude: u64) -> Result<T, Invalid> {
    if magnitude < 1 << 53 { Ok(value) } else { Err(Problem::UnsafeInteger.into()) }
}

#[inline]
fn each_item<A, B>(items: Vec<A>, convert: impl Fn(A) -> Result<B, Invalid>) -> Result<Vec<B>, Invalid> {
    let converted =
        items.into_iter().enumerate().map(|(index, item)| convert(item).map_err(|invalid| at_index(invalid, index)));
    if size_of::<B>() <= size_of::<A>() && align_of::<B>() == align_of::<A>() {
        // The standard library reuses the allocation.
        return converted.collect();
    }
    // Collecting results would forget the length, and grow step by step.
    let mut list = Vec::with_capacity(converted.len());
    for item in converted {
        list.push(item?);
    }
    Ok(list)
}

#[cold]
fn at_index(invalid: Invalid, index: usize) -> Invalid {
    invalid.within(&format!("[{index}]"))
}

/// An entry is a level of nesting on the wire.
pub(crate) fn each_entry<K, A, B, Out: FromIterator<(K, B)>>(
    map: impl IntoIterator<Item = (K, A)>,
    depth: Depth,
    key: impl Fn(K, Depth) -> Result<K, Invalid>,
    value: impl Fn(A, Depth) -> Result<B, Invalid>,
) -> Result<Out, Invalid> {
    let convert = |(k, v)| {
        let depth = depth.deeper()?;
        Ok((key(k, depth)?, value(v, depth)?))
    };
    map.into_iter().map(convert).collect::<Result<_, Invalid>>().map_err(|invalid| invalid.within("[*]"))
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

            #[inline]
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
                Ok(match self {
                    $(Self::$variant(value) => Self::Plain::$variant(
                        <$rule as $crate::rules::Rule<_, _>>::plain(value, depth).map_err(|e| e.within($name))?,
                    ),)+
                })
            }

            #[inline]
            fn from_plain(plain: $plain, depth: $crate::Depth) -> Result<Self, $crate::Invalid> {
                Ok(match plain {
                    $(Self::Plain::$variant(value) => Self::$variant(
                        <$rule as $crate::rules::Rule<_, _>>::wire(value, depth).map_err(|e| e.within($name))?,
                    ),)+
                })
            }
        }
    };
}
