//! Cuts a connection's bytes into frames. Between requests a connection holds no buffer.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, ready};

use bytes::{Buf, BufMut, Bytes};
use klamm_wire::ApiKey;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;

use crate::memory::{ALLOWANCE_BYTES, Intake, share_buffer, take_buffer};

const PREFIX_BYTES: usize = 4;
/// The size prefix and the API key.
const HEAD_BYTES: usize = PREFIX_BYTES + 2;

thread_local! {
    /// Takes the first read of every request, while its size is still unknown.
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; ALLOWANCE_BYTES - HEAD_BYTES].into());
}

/// What a frame's first bytes tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub key: ApiKey,
    /// With the prefix.
    pub size_bytes: usize,
}

/// The largest frame, and the setting that says so.
pub type Limit = (usize, &'static str);

pub struct Frames<R> {
    source: R,
    received: Bytes,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub fn new(source: R) -> Self {
        Self { source, received: Bytes::new() }
    }

    /// Waits for the next frame to begin. `None` once the peer has closed.
    pub async fn head(&mut self, limit: Limit) -> io::Result<Option<Head>> {
        loop {
            let mut unread = &self.received[..];
            if let Ok(size) = unread.try_get_u32() {
                let size_bytes = PREFIX_BYTES + Self::check(size as usize, limit)?;
                if let Ok(key) = unread.try_get_i16() {
                    return Ok(Some(Head { key: ApiKey(key), size_bytes }));
                }
            }
            if self.read_start().await? == 0 {
                return Ok(None);
            }
        }
    }

    /// The frame that `head` began, without its prefix, and what it has reserved of `intake`.
    pub async fn body(
        &mut self,
        Head { size_bytes, .. }: Head,
        intake: &Intake,
    ) -> io::Result<(Bytes, Option<OwnedSemaphorePermit>)> {
        let progress = &AtomicUsize::new(0);
        if size_bytes <= ALLOWANCE_BYTES {
            self.fill(size_bytes, progress).await?;
            return Ok((self.take(size_bytes), None));
        }
        let reserved = match intake.reserve_on_trust(size_bytes) {
            Some(reserved) => reserved,
            // A peer that only drips never gets this far, and so takes nobody's turn.
            None => {
                self.fill(ALLOWANCE_BYTES, progress).await?;
                intake.reserve(size_bytes).await
            }
        };
        tokio::select! {
            biased;
            filled = self.fill(size_bytes, progress) => filled?,
            error = intake.stalled(size_bytes, progress) => return Err(error),
        }
        Ok((self.take(size_bytes), Some(reserved)))
    }

    fn check(size: usize, (limit, setting): Limit) -> io::Result<usize> {
        let cause = if size > limit {
            format!(
                "a request of {size} bytes exceeds {setting} ({limit}), \
                 or the peer speaks another protocol than the listener, such as TLS"
            )
        } else if PREFIX_BYTES + size < HEAD_BYTES {
            format!("a request of {size} bytes has no room for its header")
        } else {
            return Ok(size);
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, cause))
    }

    fn take(&mut self, size_bytes: usize) -> Bytes {
        let mut frame = self.received.split_to(size_bytes);
        if self.received.len() <= HEAD_BYTES {
            // Or these few bytes would keep the whole frame alive.
            self.received = Bytes::copy_from_slice(&self.received);
        }
        frame.advance(PREFIX_BYTES);
        frame
    }

    async fn read_start(&mut self) -> io::Result<usize> {
        poll_fn(|context| {
            SCRATCH.with_borrow_mut(|scratch| {
                let mut buffer = ReadBuf::new(scratch);
                ready!(Pin::new(&mut self.source).poll_read(context, &mut buffer))?;
                self.received = [&self.received[..], buffer.filled()].concat().into();
                Poll::Ready(Ok(buffer.filled().len()))
            })
        })
        .await
    }

    /// Reads until `wanted_bytes` have arrived.
    async fn fill(&mut self, wanted_bytes: usize, progress: &AtomicUsize) -> io::Result<()> {
        if self.received.len() >= wanted_bytes {
            return Ok(());
        }
        // Room for the next head makes the last read a short one if nothing follows, which spares
        // the read that would only find the socket empty.
        let most_bytes = wanted_bytes + HEAD_BYTES;
        let mut buffer = take_buffer(most_bytes)?;
        buffer.extend_from_slice(&std::mem::take(&mut self.received));
        while buffer.len() < wanted_bytes {
            let room_bytes = most_bytes - buffer.len();
            match self.source.read_buf(&mut (&mut buffer).limit(room_bytes)).await? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => progress.fetch_add(read, Ordering::Relaxed),
            };
        }
        self.received = share_buffer(buffer);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn frames_survive_any_way_of_cutting_the_stream() {
        let mut random = fastrand::Rng::with_seed(1);
        let intake = Intake::new(1 << 20);
        for pipe_bytes in [1, 3, 7, 1000, 1 << 16, 1 << 23] {
            let largest = (pipe_bytes * 100).min(6 << 20);
            let around_allowance = (ALLOWANCE_BYTES - PREFIX_BYTES + 1).min(largest);
            let sent = [2, 3, largest, 5, random.usize(2..largest), around_allowance, 2]
                .map(|size| vec![random.u8(..); size]);
            let (mut client, server) = duplex(pipe_bytes);
            let stream: Vec<u8> = (sent.iter())
                .map(|frame| [&(frame.len() as u32).to_be_bytes(), &frame[..]].concat())
                .collect::<Vec<_>>()
                .concat();
            tokio::spawn(async move { client.write_all(&stream).await });

            let mut frames = Frames::new(server);
            for frame in sent {
                let head = frames.head((largest, "")).await.unwrap().unwrap();
                assert_eq!(head.key, ApiKey(i16::from_be_bytes([frame[0], frame[1]])));
                assert!(frames.body(head, &intake).await.unwrap().0 == frame);
            }
            assert_eq!(frames.head((largest, "")).await.unwrap(), None);
        }
    }

    #[tokio::test]
    async fn the_start_of_the_next_frame_keeps_no_large_buffer_alive() {
        let stream = [&[0, 1, 0, 0][..], &[0; 1 << 16], &[0, 0, 0]].concat();
        let mut frames = Frames::new(&stream[..]);
        let head = frames.head((1 << 20, "")).await.unwrap().unwrap();
        let _frame = frames.body(head, &Intake::new(1 << 20)).await.unwrap();
        assert!(frames.received.len() == 3 && frames.received.is_unique());
    }

    #[tokio::test]
    async fn a_head_alone_reserves_nothing_of_a_pool_that_it_would_crowd() {
        let intake = Intake::new(1 << 20);
        let (mut client, server) = duplex(100);
        client.write_all(&[0, 0x0f, 0, 0, 0, 0]).await.unwrap();
        let mut frames = Frames::new(server);
        let head = frames.head((1 << 20, "")).await.unwrap().unwrap();
        let mut body = std::pin::pin!(frames.body(head, &intake));
        assert!(body.as_mut().now_or_never().is_none());
        assert!(intake.reserve(1 << 20).now_or_never().is_some());
    }

    #[tokio::test]
    async fn an_oversized_or_negative_size_is_refused() {
        for prefix in [101i32, -1] {
            let error =
                Frames::new(&prefix.to_be_bytes()[..]).head((100, "the limit")).await.unwrap_err();
            assert!(error.to_string().contains("the limit (100)"), "{error}");
        }
    }
}
