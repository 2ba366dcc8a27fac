//! The macros with which messages are declared.

/// Declares structs with public fields, `Default`, and their encoding in every version.
///
/// | After the type | Meaning |
/// |---|---|
/// | nothing | In every version that has the struct. |
/// | `[3..]`, `[0..=7]` | In these versions. Others do not write it, and read its default. |
/// | `[0.., null 2..]` | An `Option` that may be null only from version 2. Before, `None` is written as empty. |
/// | `[3.., tag 0]` | A tagged field, written unless it has its default. Declare tags in rising order. |
/// | `= value` | The default. Otherwise it is the type's: `None` for an `Option`, -1 for ids and offsets. |
///
/// ```
/// use klamm_wire::{Message, Offset, message, structs};
///
/// message!(Bookmark, versions 0..=2, flexible from 2);
///
/// structs! {
///     pub struct Bookmark {
///         offset: Offset,
///         expires_ms: i64 [1..] = -1,
///         note: Option<String> [2.., tag 0],
///     }
/// }
///
/// let bookmark = Bookmark { offset: Offset(7), expires_ms: 60_000, note: None };
/// assert_eq!(Bookmark::decode(bookmark.encode(2)?, 2)?, bookmark);
/// assert_eq!(Bookmark::decode(bookmark.encode(0)?, 0)?.expires_ms, -1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[macro_export]
macro_rules! structs {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {$(
            $(#[$field_attribute:meta])*
            $field:ident: $type:ty
            $([$versions:pat $(, null $nullable:pat)? $(, tag $tag:literal)?])?
            $(= $default:expr)?,
        )*}
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {
            $($(#[$field_attribute])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::field!(default $type $(, $default)?),)* }
            }
        }

        impl $crate::codec::Field for $name {
            fn read(
                reader: &mut $crate::codec::Reader<'_>,
            ) -> ::std::result::Result<Self, $crate::DecodeError> {
                let mut this = Self::default();
                $(if $crate::field!(is_inline reader $(, $versions $(, $tag)?)?) {
                    this.$field = $crate::field!(read reader $($(, $nullable)?)?)?;
                })*
                reader.tagged_fields(|_tag, _reader| {
                    $(if $crate::field!(tag _reader $(, $versions $(, $tag)?)?) == Some(_tag) {
                        this.$field = $crate::field!(read _reader $($(, $nullable)?)?)?;
                    })*
                    Ok(())
                })?;
                Ok(this)
            }

            fn write(
                &self,
                writer: &mut $crate::codec::Writer,
            ) -> ::std::result::Result<(), $crate::EncodeError> {
                $(if $crate::field!(is_inline writer $(, $versions $(, $tag)?)?) {
                    $crate::field!(write writer, &self.$field $($(, $nullable)?)?)?;
                })*
                if writer.is_flexible() {
                    // For each field, its tag if it is to be written with one.
                    $(let $field = $crate::field!(tag writer $(, $versions $(, $tag)?)?)
                        .filter(|_| self.$field != $crate::field!(default $type $(, $default)?));)*
                    writer.varint(0 $(+ u32::from($field.is_some()))*);
                    $(if let Some(tag) = $field {
                        writer.tagged_field(tag, |writer| {
                            $crate::field!(write writer, &self.$field $($(, $nullable)?)?)
                        })?;
                    })*
                }
                Ok(())
            }
        }
    )*};
}

/// The parts of [`structs!`] that depend on which options a field has.
#[doc(hidden)]
#[macro_export]
macro_rules! field {
    (default $type:ty) => {
        <$type>::default()
    };
    (default $type:ty, $default:expr) => {
        $default
    };

    (is_inline $io:ident) => {
        true
    };
    (is_inline $io:ident, $versions:pat) => {
        matches!($io.version(), $versions)
    };
    (is_inline $io:ident, $versions:pat, $tag:literal) => {
        false
    };

    (tag $io:ident $(, $versions:pat)?) => {
        None::<u32>
    };
    (tag $io:ident, $versions:pat, $tag:literal) => {
        matches!($io.version(), $versions).then_some::<u32>($tag)
    };

    (read $reader:ident) => {
        $crate::codec::Field::read($reader)
    };
    (read $reader:ident, $nullable:pat) => {
        match $reader.version() {
            $nullable => $crate::codec::Field::read($reader),
            _ => $crate::codec::Field::read($reader).map(Some),
        }
    };

    (write $writer:ident, $value:expr) => {
        $crate::codec::Field::write($value, $writer)
    };
    (write $writer:ident, $value:expr, $nullable:pat) => {
        match $writer.version() {
            $nullable => $crate::codec::Field::write($value, $writer),
            _ => $crate::codec::Nullable::write_or_empty(Option::as_ref($value), $writer),
        }
    };
}

/// Makes a struct from [`structs!`] a [`Message`](crate::Message) with these versions.
#[macro_export]
macro_rules! message {
    ($name:ident, versions $versions:expr $(, flexible from $first_flexible:expr)?) => {
        impl $crate::Message for $name {
            const NAME: &'static str = stringify!($name);

            fn has_version(version: i16) -> bool {
                ($versions).contains(&version)
            }

            fn is_flexible(_version: i16) -> bool {
                false $(|| _version >= $first_flexible)?
            }
        }
    };
}

/// Makes two structs from [`structs!`] a [`Request`](crate::Request) and its response.
/// The API also needs its line in [`with_kafka_requests!`](crate::with_kafka_requests).
#[macro_export]
macro_rules! api {
    (
        $key:ident: $request:ident => $response:ident,
        versions $versions:expr, flexible from $first_flexible:expr
    ) => {
        $crate::message!($request, versions $versions, flexible from $first_flexible);
        $crate::message!($response, versions $versions, flexible from $first_flexible);

        impl $crate::Request for $request {
            const KEY: $crate::ApiKey = $crate::ApiKey::$key;
            const VERSIONS: ::std::ops::RangeInclusive<i16> = $versions;
            const FIRST_FLEXIBLE: i16 = $first_flexible;
            type Response = $response;
        }
    };
}
