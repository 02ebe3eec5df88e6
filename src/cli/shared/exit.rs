//! Exit codes. They are a contract with users' scripts.

use crate::error::{Error, ErrorKind};
use crate::model::Ruling;

/// What a command ends with.
pub type Done = anyhow::Result<Exit>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Found = 1,
    BadInput = 2,
    Refused = 3,
    AwaitingSignature = 4,
    PermissionRequired = 5,
    TooMany = 6,
    Failed = 7,
}

pub const EXIT_CODES: &str = "\
Exit codes:
  0  done, or guard says execute          4  waiting for a signature
  1  a check or expectation failed        5  permission required
  2  bad usage or input                   6  too many; try later
  3  refused                              7  the store or a server failed";

impl Exit {
    pub fn found_if(found: bool) -> Self {
        if found { Self::Found } else { Self::Done }
    }
}

impl From<&Error> for Exit {
    fn from(error: &Error) -> Self {
        match error.kind {
            ErrorKind::Input => Self::BadInput,
            ErrorKind::Refused => Self::Refused,
            ErrorKind::TooMany => Self::TooMany,
            ErrorKind::Failed => Self::Failed,
        }
    }
}

impl From<Ruling> for Exit {
    fn from(ruling: Ruling) -> Self {
        match ruling {
            Ruling::Execute => Self::Done,
            Ruling::Refuse => Self::Refused,
            Ruling::Ask => Self::AwaitingSignature,
            Ruling::PermissionRequired => Self::PermissionRequired,
        }
    }
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
