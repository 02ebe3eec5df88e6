//! The use cases of the gateway.

use super::Service;
use crate::error::Result;

impl Service {
    pub fn public_url(&mut self) -> Result<Option<String>> {
        self.read(|tx| tx.public_url())
    }
}
