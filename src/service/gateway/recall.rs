//! What a gateway's calls have read from the store, kept while SQLite says that no one else has written.
//!
//! That is asked under each call's own write lock, so what is used is just what a new read would give.

use super::{ConnectionRef, Relayed, disconnected};
use crate::error::Result;
use crate::model::{Digest, ToolId};
use crate::service::Call;
use crate::service::requests::Requester;
use crate::service::simulate::CallContext;
use crate::store::Tx;
use foldhash::HashMap;
use std::collections::hash_map::Entry;

const MOST_KEPT: usize = 1_024;

#[derive(Default)]
pub struct Recall {
    outside_writes: Option<i64>,
    /// No call changes any of it.
    reads: HashMap<Question, (Requester, CallContext)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Question {
    seat: ConnectionRef,
    key: Option<Digest>,
    tool: ToolId,
    live: Option<Digest>,
}

impl Recall {
    /// All of it, or nothing if another connection has written since.
    pub(super) fn checked(self, tx: &Tx) -> Result<Self> {
        let outside_writes = Some(tx.outside_writes()?);
        let still_holds = outside_writes == self.outside_writes && self.reads.len() < MOST_KEPT;
        Ok(if still_holds { self } else { Self { outside_writes, ..Self::default() } })
    }

    pub(super) fn read(
        &mut self,
        tx: &Tx,
        account: &str,
        relayed: &Relayed,
        call: Call,
    ) -> Result<&(Requester, CallContext)> {
        let Relayed { seat, key, ref tool, .. } = *relayed;
        Ok(match self.reads.entry(Question { seat, key, tool: tool.clone(), live: call.live }) {
            Entry::Occupied(kept) => kept.into_mut(),
            Entry::Vacant(place) => {
                if key.is_some() && key != tx.connection_key(seat.connection)? {
                    return Err(disconnected());
                }
                let asker = seat.asker(tx, account)?;
                let found = asker.situation(tx, call)?;
                place.insert((asker, found))
            }
        })
    }
}
