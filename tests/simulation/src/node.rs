//! A broker's host: its volume, and the process that may be running on it.

use std::mem;
use std::time::Duration;

use klamm_wire::PartitionId;

use crate::broker::Process;
use crate::disk::{MemoryLog, Volume};

pub struct Node {
    pub state: State,
    pub paused_until: Duration,
}

pub enum State {
    Up(Box<Process>),
    /// A host without power `refuses` no connection.
    Down {
        volume: Volume,
        refuses: bool,
    },
}

/// How a process ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Clean,
    Killed,
    /// Its host falls silent with it.
    HostLost,
}

impl Node {
    pub fn process(&self) -> Option<&Process> {
        match &self.state {
            State::Up(process) => Some(process),
            State::Down { .. } => None,
        }
    }

    pub fn log(&self, partition: PartitionId) -> Option<&MemoryLog> {
        match &self.state {
            State::Up(process) => process.log(partition).or(process.volume.logs.get(&partition)),
            State::Down { volume, .. } => volume.logs.get(&partition),
        }
    }

    pub fn volume(&mut self) -> &mut Volume {
        match &mut self.state {
            State::Up(process) => &mut process.volume,
            State::Down { volume, .. } => volume,
        }
    }

    pub fn end(&mut self, ending: Ending) {
        let refuses = ending != Ending::HostLost;
        let placeholder = State::Down { volume: Volume::default(), refuses };
        let volume = match mem::replace(&mut self.state, placeholder) {
            State::Up(process) => process.end(ending == Ending::Clean),
            State::Down { volume, .. } => volume,
        };
        self.state = State::Down { volume, refuses };
    }
}
