//! The machine's limit: a thread for each connection that copies frames from its socket to a file,
//! and later sends them back with `sendfile`. It checks and indexes nothing.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures::future::try_join_all;
use klamm_security::Dialer;

use super::link::Link;
use super::produce::{Sent, pump};
use super::{Extent, Traffic, event_loop};

/// An acknowledgement, or a request for the next stored frame.
const EMPTY_FRAME: [u8; 4] = [0; 4];

pub struct BareLoop {
    pub sent: Sent,
    /// Of one pass over all that was sent.
    pub read_time: Duration,
}

impl BareLoop {
    /// Driven as the brokers are: the same connections, requests in flight and bytes.
    pub fn run(folder: &Path, traffic: Traffic, extent: Extent, passes: u32) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let batch = traffic.shape.batch();
        let body = batch.to_bytes();
        let frame = Bytes::from([&(body.len() as u32).to_be_bytes(), &body[..]].concat());
        let files = (0..traffic.connections).map(|_| tempfile::tempfile_in(folder));
        let files = files.collect::<io::Result<Vec<_>>>()?;
        let connect = async |file: &File| {
            let link = Link::open(listener.local_addr()?, &Dialer::default()).await?;
            let (socket, file, frame_bytes) =
                (listener.accept()?.0, file.try_clone()?, frame.len());
            // It ends with its connection, and the client notices any other error.
            thread::spawn(move || serve(socket, file, frame_bytes));
            anyhow::Ok(link)
        };

        event_loop()?.block_on(async {
            let mut senders = Vec::new();
            for file in &files {
                senders.push((connect(file).await?, frame.clone()));
            }
            let sent = pump(senders, batch, traffic, extent, |_| Ok(())).await?;
            let mut read_time = Duration::ZERO;
            for _ in 0..passes {
                let mut readers = Vec::new();
                for file in &files {
                    let frames = file.metadata()?.len() / frame.len() as u64;
                    readers.push(read(connect(file).await?, frames));
                }
                let start = Instant::now();
                let frames: u64 = try_join_all(readers).await?.iter().sum();
                read_time += start.elapsed() / passes;
                ensure!(frames == sent.requests, "{frames} of {} frames came back", sent.requests);
            }
            Ok(Self { sent, read_time })
        })
    }
}

async fn read(mut link: Link, frames: u64) -> Result<u64> {
    for _ in 0..frames {
        link.outgoing.send(&EMPTY_FRAME).await?;
        link.incoming.frame().await?;
    }
    Ok(frames)
}

fn serve(mut socket: TcpStream, mut file: File, frame_bytes: usize) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let (mut frame, mut read_to) = (vec![0; frame_bytes], 0);
    loop {
        let (size, body) = frame.split_at_mut(EMPTY_FRAME.len());
        socket.read_exact(size)?;
        if size == EMPTY_FRAME {
            let end = read_to + frame_bytes as u64;
            while let left @ 1.. = (end - read_to) as usize {
                rustix::fs::sendfile(&socket, &file, Some(&mut read_to), left)?;
            }
        } else {
            socket.read_exact(body)?;
            file.write_all(&frame)?;
            socket.write_all(&EMPTY_FRAME)?;
        }
    }
}
