//! The encoding of each type that a field can have.

use bytes::Bytes;
use uuid::Uuid;

use super::{DecodeError, EncodeError, MAX_STRING_BYTES, Reader, Writer};
use crate::{
    ApiKey, BrokerEpoch, BrokerId, ErrorCode, LeaderEpoch, Offset, PartitionEpoch, ProducerEpoch,
    ProducerId, Records, TopicId,
};

/// A value inside a message.
pub trait Field: Sized {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;
    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError>;
}

/// A field that starts with a length, and so can be null.
pub trait Nullable: Field + Default {
    /// The width of that length in versions that are not flexible.
    const CLASSIC_LENGTH_BYTES: usize;

    fn read_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError>;

    /// Writes an `Option` in a version that has no null.
    fn write_or_empty(value: Option<&Self>, writer: &mut Writer) -> Result<(), EncodeError> {
        value.unwrap_or(&Self::default()).write(writer)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.fixed().map(Self::from_be_bytes)
            }

            #[inline]
            fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
                writer.put(&self.to_be_bytes());
                Ok(())
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, u128, f64);

macro_rules! newtypes {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Field::read(reader).map(Self)
            }

            #[inline]
            fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
                self.0.write(writer)
            }
        }
    )*};
}

newtypes!(ApiKey, ErrorCode, BrokerId, BrokerEpoch, LeaderEpoch, PartitionEpoch);
newtypes!(Offset, ProducerId, ProducerEpoch, TopicId);

impl Field for bool {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(i8::read(reader)? != 0)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        i8::from(*self).write(writer)
    }
}

impl Field for Uuid {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        u128::read(reader).map(Self::from_u128)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        self.as_u128().write(writer)
    }
}

impl<T: Nullable> Field for Option<T> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        T::read_nullable(reader)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        match self {
            Some(value) => value.write(writer)?,
            None => writer.null(T::CLASSIC_LENGTH_BYTES),
        }
        Ok(())
    }
}

/// Lets a struct be null: a byte before it says whether it is there.
macro_rules! nullable_struct {
    ($name:ident) => {
        impl $crate::codec::Field for Option<$name> {
            fn read(reader: &mut $crate::codec::Reader<'_>) -> Result<Self, $crate::DecodeError> {
                (i8::read(reader)? >= 0).then(|| $name::read(reader)).transpose()
            }

            fn write(&self, writer: &mut $crate::codec::Writer) -> Result<(), $crate::EncodeError> {
                let Some(value) = self else { return (-1_i8).write(writer) };
                1_i8.write(writer)?;
                value.write(writer)
            }
        }
    };
}

pub(crate) use nullable_struct;

impl Field for String {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::read_nullable(reader)?.ok_or(DecodeError::UnexpectedNull)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        writer.string(self)
    }
}

impl Nullable for String {
    const CLASSIC_LENGTH_BYTES: usize = 2;

    fn read_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        let Some(length) = reader.string_length()? else { return Ok(None) };
        let bytes = reader.take(length)?;
        if let Ok(text) = str::from_utf8(bytes)
            && length <= MAX_STRING_BYTES
        {
            reader.charge(length)?;
            return Ok(Some(text.to_owned()));
        }
        // Kafka replaces what is not UTF-8, so clients get away with sending it. The limit applies
        // to the result, so that whatever was read can be written again.
        let pieces = || {
            bytes.utf8_chunks().flat_map(|chunk| {
                [chunk.valid(), if chunk.invalid().is_empty() { "" } else { "\u{fffd}" }]
            })
        };
        let length = pieces().map(str::len).sum();
        if length > MAX_STRING_BYTES {
            return Err(DecodeError::StringTooLong(length));
        }
        reader.charge(length)?;
        let mut text = Self::with_capacity(length);
        text.extend(pieces());
        Ok(Some(text))
    }
}

impl Field for Bytes {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::read_nullable(reader)?.ok_or(DecodeError::UnexpectedNull)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        writer.length(self.len())?;
        writer.put(self);
        Ok(())
    }
}

impl Nullable for Bytes {
    const CLASSIC_LENGTH_BYTES: usize = 4;

    /// Copies, since these fields are kept for long and a slice would pin the whole receive buffer.
    fn read_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        let Some(length) = reader.length()? else { return Ok(None) };
        reader.charge(length)?;
        Ok(Some(Self::copy_from_slice(reader.take(length)?)))
    }
}

impl Field for Records {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let length = reader.length()?.unwrap_or(0);
        reader.take_shared(length).map(Self::Bytes)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        writer.records(self)
    }
}

impl<T: Field> Field for Vec<T> {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::read_nullable(reader)?.ok_or(DecodeError::UnexpectedNull)
    }

    fn write(&self, writer: &mut Writer) -> Result<(), EncodeError> {
        writer.length(self.len())?;
        self.iter().try_for_each(|element| element.write(writer))
    }
}

impl<T: Field> Nullable for Vec<T> {
    const CLASSIC_LENGTH_BYTES: usize = 4;

    fn read_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        let Some(count) = reader.length()? else { return Ok(None) };
        reader.count_entries(count)?;
        // The count is believed only as far as the bytes that have arrived pay for it.
        reader.charge(count.saturating_mul(size_of::<T>()))?;
        let mut elements = Self::with_capacity(count);
        for _ in 0..count {
            elements.push(T::read(reader)?);
        }
        Ok(Some(elements))
    }
}
