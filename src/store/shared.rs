//! What belongs to the whole store: its clock, its digest key and its public URL.

use super::Tx;
use crate::error::Result;
use crate::model::Time;

impl Tx<'_> {
    /// The latest time that the store has seen.
    pub fn clock(&self) -> Result<Time> {
        self.one("SELECT clock FROM store", [], |row| row.get(0))
    }

    pub fn set_clock(&self) -> Result<()> {
        self.run("UPDATE store SET clock = ?1", [self.now]).map(drop)
    }

    /// Resets times that a clock which ran ahead has left in the future. They would block saves and codes.
    pub fn forget_future(&self) -> Result<()> {
        self.run("UPDATE projects SET recent_saves = '[]'", [])?;
        self.run("UPDATE people SET last_try = ?1 WHERE last_try > ?1", [self.now])?;
        self.run("UPDATE tokens SET expires_at = ?1 WHERE status = 'declined' AND expires_at > ?1", [self.now])
            .map(drop)
    }

    pub fn digest_key(&self) -> Result<[u8; 64]> {
        self.one("SELECT digest_key FROM store", [], |row| row.get(0))
    }

    pub fn public_url(&self) -> Result<Option<String>> {
        self.one("SELECT public_url FROM store", [], |row| row.get(0))
    }

    pub fn set_public_url(&self, url: Option<&str>) -> Result<()> {
        self.run("UPDATE store SET public_url = ?1", [url]).map(drop)
    }
}
