//! Expands generated tables. Paths are absolute because a contract may shadow any prelude name.

/// Implements serde's traits by a type's [`Json`](crate::json::Json) form.
#[doc(hidden)]
#[macro_export]
macro_rules! serde_by_json {
    ($ty:ty) => {
        impl $crate::json::serde::Serialize for $ty {
            fn serialize<S_: $crate::json::serde::Serializer>(
                &self,
                out: S_,
            ) -> ::core::result::Result<S_::Ok, S_::Error> {
                $crate::json::Json::write(self, out)
            }
        }

        impl<'de> $crate::json::serde::Deserialize<'de> for $ty {
            fn deserialize<D_: $crate::json::serde::Deserializer<'de>>(
                input: D_,
            ) -> ::core::result::Result<Self, D_::Error> {
                $crate::json::Json::read(input)
            }
        }
    };
}

/// A message: each field's presence, JSON name and other accepted name, then its oneofs.
#[doc(hidden)]
#[macro_export]
macro_rules! json_message {
    ($ty:ident {
        $($field:ident: $presence:ident $name:literal $(| $alias:literal)?,)*
        $(..$oneof:ident: $oneof_presence:ident $oneof_name:literal,)*
    }) => {
        $crate::serde_by_json!($ty);

        #[allow(unused_mut, clippy::never_loop, clippy::match_single_binding)]
        impl $crate::json::Json for $ty {
            fn write<S_: $crate::json::serde::Serializer>(&self, out: S_) -> ::core::result::Result<S_::Ok, S_::Error> {
                let mut object = out.serialize_map(::core::option::Option::None)?;
                $($crate::json::member::write_field($name, $crate::json::member::$presence::get(&self.$field), &mut object)?;)*
                $(if let ::core::option::Option::Some(member) = $crate::json::member::$oneof_presence::get(&self.$oneof) {
                    $crate::json::member::Oneof::write(member, &mut object)?;
                })*
                $crate::json::serde::ser::SerializeMap::end(object)
            }

            fn read<'de, D_: $crate::json::serde::Deserializer<'de>>(input: D_) -> ::core::result::Result<Self, D_::Error> {
                struct Visitor_;

                impl<'de> $crate::json::serde::de::Visitor<'de> for Visitor_ {
                    type Value = $ty;

                    fn expecting(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                        f.write_str("an object")
                    }

                    fn visit_map<A_: $crate::json::serde::de::MapAccess<'de>>(self, mut object: A_) -> ::core::result::Result<$ty, A_::Error> {
                        $(let mut $field = ::core::option::Option::None;)*
                        $(let mut $oneof = ::core::option::Option::None;)*
                        while let ::core::option::Option::Some($crate::json::member::Key(key)) = object.next_key()? {
                            match &*key {
                                $($name $(| $alias)? => $crate::json::member::read_field($name, &mut object, &mut $field)?,)*
                                key => {
                                    $(if $crate::json::member::Oneof::read(key, &mut object, &mut $oneof)? {
                                        continue;
                                    })*
                                    let unknown = ::core::format_args!("unknown field `{}`", key.escape_debug());
                                    return ::core::result::Result::Err($crate::json::serde::de::Error::custom(unknown));
                                }
                            }
                        }
                        ::core::result::Result::Ok($ty {
                            $($field: $crate::json::member::$presence::finish::<_, A_::Error>($name, ::core::option::Option::flatten($field))?,)*
                            $($oneof: $crate::json::member::$oneof_presence::finish::<_, A_::Error>($oneof_name, $oneof)?,)*
                        })
                    }
                }

                input.deserialize_map(Visitor_)
            }
        }
    };
}

/// A oneof: each variant's JSON name and other accepted name.
#[doc(hidden)]
#[macro_export]
macro_rules! json_oneof {
    ($ty:ident { $($variant:ident: $name:literal $(| $alias:literal)?,)+ }) => {
        impl $crate::json::member::Oneof for $ty {
            fn write<M_: $crate::json::serde::ser::SerializeMap>(&self, object: &mut M_) -> ::core::result::Result<(), M_::Error> {
                match self {
                    $($ty::$variant(value) => object.serialize_entry($name, &$crate::json::Out(value)),)+
                }
            }

            fn read<'de, A_: $crate::json::serde::de::MapAccess<'de>>(
                key: &str,
                object: &mut A_,
                slot: &mut ::core::option::Option<Self>,
            ) -> ::core::result::Result<bool, A_::Error> {
                match key {
                    $($name $(| $alias)? => $crate::json::member::read_variant($name, $ty::$variant, object, slot),)+
                    _ => ::core::result::Result::Ok(false),
                }
            }
        }
    };
}

/// An enum: each variant's number, name and aliases.
#[doc(hidden)]
#[macro_export]
macro_rules! enumeration {
    ($ty:ident { $($variant:ident = $number:literal $name:literal $(| $alias:literal)*,)+ }) => {
        $crate::serde_by_json!($ty);

        impl $crate::Enumeration for $ty {
            fn name(self) -> ::core::option::Option<&'static str> {
                match <i32 as ::core::convert::From<Self>>::from(self) {
                    $($number => ::core::option::Option::Some($name),)+
                    _ => ::core::option::Option::None,
                }
            }

            fn from_name(name: &str) -> ::core::option::Option<Self> {
                match name {
                    $($name $(| $alias)* => ::core::option::Option::Some($ty::$variant),)+
                    _ => ::core::option::Option::None,
                }
            }
        }

        impl ::core::convert::From<i32> for $ty {
            fn from(number: i32) -> Self {
                match number {
                    $($number => $ty::$variant,)+
                    number => $ty::Unrecognized(number),
                }
            }
        }

        impl ::core::convert::From<$ty> for i32 {
            fn from(value: $ty) -> i32 {
                match value {
                    $($ty::$variant => $number,)+
                    $ty::Unrecognized(number) => number,
                }
            }
        }

        impl $crate::json::Json for $ty {
            fn write<S_: $crate::json::serde::Serializer>(&self, out: S_) -> ::core::result::Result<S_::Ok, S_::Error> {
                $crate::json::write_enum(*self, out)
            }

            fn read<'de, D_: $crate::json::serde::Deserializer<'de>>(input: D_) -> ::core::result::Result<Self, D_::Error> {
                $crate::json::read_enum(input)
            }
        }
    };
}
