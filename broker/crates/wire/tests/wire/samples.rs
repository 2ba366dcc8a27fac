//! Random messages that owe nothing to our declarations: the oracle decodes them from a source
//! that invents each value as it is asked for.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use fastrand::Rng;
use kafka_protocol::protocol::buf::ByteBuf;
use kafka_protocol::protocol::{Decodable, Encodable, Message};

pub trait Oracle: Decodable + Encodable + Message + std::fmt::Debug {}

impl<T: Decodable + Encodable + Message + std::fmt::Debug> Oracle for T {}

/// Has random values in every field, and some unknown tagged fields.
pub fn sample<T: Oracle>(version: i16, flexible: bool, rng: &mut Rng) -> (T, Bytes) {
    let mut source = Inventor { rng: rng.fork(), draws: Vec::new(), position: 0, flexible };
    for _ in 0..10_000 {
        source.position = 0;
        if let Ok(message) = T::decode(&mut source, version) {
            let mut bytes = Vec::new();
            message.encode(&mut bytes, version).unwrap();
            return (message, bytes.into());
        }
        // A null or a tag that is not allowed here: draw the last few values again.
        source.draws.truncate(source.position.saturating_sub(rng.usize(1..=2)));
    }
    panic!("the oracle accepts no {} in version {version}", std::any::type_name::<T>());
}

/// One to three random changes.
pub fn damage(bytes: &[u8], rng: &mut Rng) -> Bytes {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..=3).min(bytes.len()) {
        let (position, any) = (rng.usize(..bytes.len()), rng.u8(..));
        bytes[position] = rng.choice([0, 1, 0x7f, 0x80, 0xff, any, any]).unwrap();
    }
    bytes.into()
}

struct Inventor {
    rng: Rng,
    draws: Vec<u64>,
    position: usize,
    flexible: bool,
}

impl Inventor {
    fn draw(&mut self) -> u64 {
        if self.position == self.draws.len() {
            self.draws.push(self.rng.u64(..));
        }
        self.position += 1;
        self.draws[self.position - 1]
    }

    /// Small, or -1, in versions where the number might be a length.
    fn number(&mut self, small_values: u64) -> i64 {
        let draw = self.draw();
        if self.flexible { draw as i64 } else { (draw % small_values) as i64 - 1 }
    }
}

impl Buf for Inventor {
    fn remaining(&self) -> usize {
        usize::MAX
    }

    fn chunk(&self) -> &[u8] {
        unreachable!("the oracle reads only through the methods below")
    }

    fn advance(&mut self, _: usize) {
        unreachable!("the oracle reads only through the methods below")
    }

    /// Booleans and varints: lengths, tags and the number of tags.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        Ok((self.draw() % 4) as u8)
    }

    fn try_get_i8(&mut self) -> Result<i8, TryGetError> {
        Ok(self.draw() as i8)
    }

    fn try_get_i16(&mut self) -> Result<i16, TryGetError> {
        Ok(self.number(12) as i16)
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        Ok(self.number(5) as i32)
    }

    fn try_get_i64(&mut self) -> Result<i64, TryGetError> {
        Ok(self.draw() as i64)
    }

    fn try_get_f64(&mut self) -> Result<f64, TryGetError> {
        Ok(f64::from(self.draw() as i32) / 4.0)
    }

    fn try_copy_to_slice(&mut self, target: &mut [u8]) -> Result<(), TryGetError> {
        let mut rng = Rng::with_seed(self.draw());
        target.fill_with(|| rng.lowercase() as u8);
        Ok(())
    }
}

impl ByteBuf for Inventor {
    fn peek_bytes(&mut self, _: Range<usize>) -> Bytes {
        unreachable!("the oracle peeks only into record batches")
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        let mut bytes = vec![0; size];
        self.copy_to_slice(&mut bytes);
        bytes.into()
    }
}
