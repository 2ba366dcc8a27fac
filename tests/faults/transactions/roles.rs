//! What the transactional producers do. Each role is played again and again, and an error ends only
//! the round that it is in.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rdkafka::error::KafkaResult;

use super::writer::Writer;
use super::{PARTITIONS, Shared};
use crate::clients::rest;

/// Beyond any fault, yet short enough for the last of them to end within the run.
const TIMEOUT: Duration = Duration::from_secs(20);
/// librdkafka takes none below its `socket.timeout.ms`.
const SHORT_TIMEOUT: Duration = Duration::from_millis(1500);
/// Outlasts most faults, and holds up the consumer little when a round fails.
const FENCING_TIMEOUT: Duration = Duration::from_secs(6);
/// Of a steady producer, between steps.
const LONGEST_PAUSE_MS: u64 = 20;

pub struct Round<'a> {
    pub shared: &'a Arc<Shared>,
    /// No other round has it, so that no later marker ends what this one leaves hanging.
    pub id: String,
    pub random: &'a mut Rng,
    pub stopping: &'a AtomicBool,
}

/// Commits and aborts under one epoch for as long as it can, so that a late marker or request
/// finds a later transaction to harm.
pub fn steady(mut round: Round<'_>) -> KafkaResult<()> {
    let mut writer = Writer::start(round.shared, &round.id, TIMEOUT)?;
    while !round.stopping.load(Ordering::Relaxed) {
        writer.begin()?;
        let mut transact = || {
            for _ in 0..2 {
                writer.write(&round.partitions())?;
                thread::sleep(Duration::from_millis(round.random.u64(..LONGEST_PAUSE_MS)));
            }
            if round.random.u8(..3) == 0 { writer.abort() } else { writer.commit() }
        };
        match transact() {
            Ok(()) => _ = round.shared.steady_endings.fetch_add(1, Ordering::Relaxed),
            Err(error) => {
                round.shared.log.note(&format!("{} aborts: {error}", round.id));
                writer.abort()?;
            }
        }
    }
    Ok(())
}

/// A successor takes the id of a producer with an open transaction, which then tries to go on.
pub fn fencing(mut round: Round<'_>) -> KafkaResult<()> {
    let (partitions, random) = (round.partitions(), &mut *round.random);
    let mut zombie = Writer::start(round.shared, &round.id, FENCING_TIMEOUT)?;
    zombie.begin()?;
    zombie.write(&partitions)?;
    let mut successor = Writer::start(round.shared, &round.id, FENCING_TIMEOUT)?;
    zombie.note_fenced();
    successor.begin()?;
    if random.bool() {
        successor.write(&partitions)?;
    }
    // The first refusal is fatal, so only a zombie that does not write gets to send its commit.
    // It has added these partitions, and so goes straight to their leaders.
    let written = if random.bool() { zombie.write(&partitions) } else { Ok(()) };
    let committed = zombie.commit();
    round.shared.log.note(&format!("the zombie of {}: {written:?}, {committed:?}", round.id));
    successor.write(&round.partitions())?;
    successor.commit()
}

/// Leaves a transaction for its coordinator to time out.
pub fn abandoning(mut round: Round<'_>) -> KafkaResult<()> {
    let mut writer = Writer::start(round.shared, &round.id, SHORT_TIMEOUT)?;
    writer.begin()?;
    writer.write(&round.partitions())?;
    writer.abandon();
    // So that the live consumer also spends time at the ends of the logs.
    rest(SHORT_TIMEOUT * 2, round.stopping);
    Ok(())
}

impl Round<'_> {
    fn partitions(&mut self) -> Vec<i32> {
        (0..self.random.u8(1..=3)).map(|_| self.random.i32(0..PARTITIONS)).collect()
    }
}
