//! A private, consistent copy of the store that is safe to restore.

use super::closing::close_tokens;
use super::{Service, Who};
use crate::approval::Status;
use crate::error::{Code, Error, Result};
use crate::os;
use std::ffi::OsString;
use std::path::Path;

impl Service {
    /// Open tokens are closed in the copy, so that restoring it cannot revive a signature that has since been used.
    /// Sessions and invitations end there too, for the same reason.
    pub fn backup(&mut self, who: &Who, target: &Path) -> Result<()> {
        self.read(|tx| {
            let everywhere = Who { project: None, ..who.clone() };
            let actors = everywhere.actors(tx)?;
            let owner = actors.iter().find(|actor| actor.is_owner()).or(actors.first());
            owner.map_or(Ok(()), |actor| {
                who.require_person_for_store(
                    tx,
                    &actor.owner("back the store up")?.member.person,
                    "copying the secrets",
                )
            })
        })?;
        let failed = |cause: std::io::Error| {
            Error::input(Code::CannotWrite, format!("cannot write {}: {cause}", target.display()))
                .hint("name a file that does not exist yet")
        };
        // SQLite would take a log that an earlier file of this name left behind for the copy's own.
        let log = [target.as_os_str(), "-wal".as_ref()].into_iter().collect::<OsString>();
        if let Some(taken) = [target, Path::new(&log)].into_iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(failed(std::io::Error::other(format!("{} already exists", taken.display()))));
        }
        // Under another name until it is whole, so that a half copy is never taken for a backup.
        let partial =
            target.with_added_extension(format!("{}.partial", data_encoding::HEXLOWER.encode(&os::random::<4>()?)));
        os::create_private(&partial).map_err(failed)?;
        let copied = self.store.copy_to(&partial).and_then(|copy| {
            Self::on(copy).write(|tx| {
                let why = "it was open when this backup was made";
                tx.projects()?
                    .iter()
                    .try_for_each(|project| close_tokens(tx, project.id, Status::Expired, why, |_| true))?;
                tx.shut_everyone_out()?;
                tx.set_clock()
            })
        });
        copied
            .and_then(|()| std::fs::rename(&partial, target).map_err(failed))
            .inspect_err(|_| drop(std::fs::remove_file(&partial)))
    }
}
