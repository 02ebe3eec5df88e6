//! Tokens, and the arguments that signatures are for.

use super::values::{Json, json};
use super::{ConnectionId, Person, PersonId, ProjectId, Tx};
use crate::approval::{Lifecycle, Request, RequestedBy, TokenText};
use crate::error::Result;
use crate::model::{Arguments, Digest, Time};
use rusqlite::Row;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub text: TokenText,
    pub project: ProjectId,
    pub person: PersonId,
    pub connection: Option<ConnectionId>,
    /// A digest of all that the token is bound to.
    pub binding: Digest,
    pub arguments_digest: Option<Digest>,
    pub asking: RequestedBy,
    pub request: Request,
    pub life: Lifecycle,
    pub created_at: Time,
    pub decider: Option<Person>,
    pub note: Option<String>,
}

impl Token {
    /// Identifies a caller: its connection if it has one, or else its person and agent.
    pub fn caller_key(project: ProjectId, connection: Option<ConnectionId>, person: PersonId, agent: &str) -> String {
        match connection {
            Some(connection) => format!("{}:{}", project.0, connection.0),
            None => format!("{}:{}:{agent}", project.0, person.0),
        }
    }
}

macro_rules! select_tokens {
    ($rest:literal) => {
        concat!(
            "SELECT token, project, person, connection, binding, arguments_digest, asking, request, status, expires_at,
                    closed_at, created_at, decider, decider_name, note FROM tokens ",
            $rest
        )
    };
}

fn token(row: &Row) -> rusqlite::Result<Token> {
    Ok(Token {
        text: row.get(0)?,
        project: row.get(1)?,
        person: row.get(2)?,
        connection: row.get(3)?,
        binding: row.get(4)?,
        arguments_digest: row.get(5)?,
        asking: json(row, 6)?,
        request: json(row, 7)?,
        life: Lifecycle { written: row.get(8)?, expires_at: row.get(9)?, closed_at: row.get(10)? },
        created_at: row.get(11)?,
        decider: row.get::<_, Option<_>>(12)?.zip(row.get(13)?).map(|(id, name)| Person { id, name }),
        note: row.get(14)?,
    })
}

impl Tx<'_> {
    /// Looks up a whole token. A prefix finds nothing.
    pub fn token(&self, whole: &TokenText) -> Result<Option<Token>> {
        self.maybe(select_tokens!("WHERE token = ?1"), [whole], token)
    }

    /// Visits the tokens that start with `start`, until `visit` answers `false`.
    pub fn tokens_starting(&self, start: &TokenText, mut visit: impl FnMut(Token) -> Result<bool>) -> Result<()> {
        self.each(select_tokens!("WHERE token >= ?1 AND token < ?1 || 'g'"), [start], |row| visit(token(row)?))
    }

    /// The same for all of a project's tokens, newest first.
    pub fn tokens_of(&self, project: ProjectId, mut visit: impl FnMut(Token) -> Result<bool>) -> Result<()> {
        self.each(select_tokens!("WHERE project = ?1 ORDER BY id DESC"), [project], |row| visit(token(row)?))
    }

    /// A newer token for the same request takes the place of an older one.
    pub fn latest_token(&self, binding: Digest) -> Result<Option<Token>> {
        self.maybe(select_tokens!("WHERE binding = ?1 ORDER BY id DESC LIMIT 1"), [binding], token)
    }

    /// Oldest first.
    pub fn open_tokens(&self, project: ProjectId) -> Result<Vec<Token>> {
        let sql = select_tokens!(
            "INDEXED BY tokens_open WHERE project = ?1 AND closed_at IS NULL AND expires_at > ?2 ORDER BY id"
        );
        self.all(sql, (project, self.now), token)
    }

    pub fn any_token_expired_since(&self, time: Time) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM tokens INDEXED BY tokens_open WHERE project IN (SELECT id FROM projects)
                   AND closed_at IS NULL AND expires_at > ?1 AND expires_at <= ?2)";
        self.one(sql, (time, self.now), |row| row.get(0))
    }

    pub fn pending_count(&self, project: ProjectId, caller: &str) -> Result<u32> {
        let sql = "SELECT count(*) FROM tokens INDEXED BY tokens_by_caller
                   WHERE project = ?1 AND caller = ?2 AND closed_at IS NULL AND expires_at > ?3 AND status = 'pending'";
        self.one(sql, (project, caller, self.now), |row| row.get(0))
    }

    pub fn add_token(&self, token: &Token, caller: &str, arguments: Option<&Arguments>) -> Result<()> {
        let sql = "INSERT INTO tokens (token, project, person, connection, caller, binding, arguments_digest, asking, request,
                                       status, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let Token { text, project, person, connection, binding, arguments_digest, life, created_at, .. } = token;
        let (asking, request) = (Json(&token.asking), Json(&token.request));
        self.run(
            sql,
            (
                text,
                project,
                person,
                connection,
                caller,
                binding,
                arguments_digest,
                asking,
                request,
                life.written,
                created_at,
                life.expires_at,
            ),
        )?;
        if let Some(arguments) = arguments {
            let sql = "INSERT INTO token_arguments VALUES (last_insert_rowid(), ?1, ?2)";
            self.run(sql, (life.erase_arguments_at(), arguments.raw().get()))?;
        }
        Ok(())
    }

    /// Writes the parts that change: its life, who decided it and the note.
    pub fn update_token(&self, token: &Token) -> Result<()> {
        let Token { text, life, decider, note, .. } = token;
        let (id, name) = decider.as_ref().map(|person| (person.id, &person.name)).unzip();
        let sql = "UPDATE tokens SET status = ?2, expires_at = ?3, closed_at = ?4, decider = ?5, decider_name = ?6, note = ?7 WHERE token = ?1";
        self.run(sql, (text, life.written, life.expires_at, life.closed_at, id, name, note))?;
        let sql = "UPDATE token_arguments SET erase_at = ?2 WHERE token = (SELECT id FROM tokens WHERE token = ?1)";
        self.run(sql, (text, life.erase_arguments_at())).map(drop)
    }

    /// `None` once they are due to be erased, whether or not that has happened yet.
    pub fn token_arguments(&self, token: &TokenText) -> Result<Option<Arguments>> {
        let sql =
            "SELECT json FROM token_arguments WHERE token = (SELECT id FROM tokens WHERE token = ?1) AND erase_at > ?2";
        self.maybe(sql, (token, self.now), |row| json(row, 0))?.map(Arguments::new).transpose()
    }

    /// Erases a batch of the arguments that are due by `time`, and says how many.
    pub fn erase_arguments(&self, time: Time) -> Result<usize> {
        let sql = "DELETE FROM token_arguments WHERE token IN (SELECT token FROM token_arguments WHERE erase_at <= ?1 LIMIT 500)";
        Ok(self.run(sql, [time])? + self.erase_prompt_arguments(time)?)
    }
}
