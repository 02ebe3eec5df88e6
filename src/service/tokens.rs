//! Finding, listing and deciding requests.

use super::actor::Actor;
use super::closing::about;
use super::connections::require_held;
use super::{Commit, Proof, Service, TokenView, Who};
use crate::approval::{Kind, Request, Status, TokenText, beyond_sign_in, next_step};
use crate::error::{Code, Error, Result};
use crate::guard::Pause;
use crate::model::limits;
use crate::store::{EventKind, Token, Tx};
use serde_json::json;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Approve,
    Deny { note: Option<String> },
}

impl Service {
    /// The open requests that this person may see, oldest first, in every project that fits.
    pub fn open_tokens(&mut self, who: &Who) -> Result<Vec<TokenView>> {
        self.read_timed(|tx| {
            let mut views = Vec::new();
            for actor in who.actors(tx)? {
                for token in tx.open_tokens(actor.project.id)?.iter().filter(|token| actor.sees(token)) {
                    views.push(actor.brief_view(tx, token)?);
                }
            }
            views.sort_by_key(|view| view.created_at);
            Ok(views)
        })
    }

    /// The latest `limit` requests, open or not, oldest first.
    pub fn recent_tokens(&mut self, who: &Who, status: Option<Status>, limit: usize) -> Result<Vec<TokenView>> {
        self.read_timed(|tx| {
            let mut views = Vec::new();
            for actor in who.actors(tx)? {
                let enough = views.len().saturating_add(limit);
                tx.tokens_of(actor.project.id, |token| {
                    if actor.sees(&token) && status.is_none_or(|status| status == token.life.status(tx.now)) {
                        views.push(actor.brief_view(tx, &token)?);
                    }
                    Ok(views.len() < enough)
                })?;
            }
            views.reverse();
            views.sort_by_key(|view| view.created_at);
            Ok(views.split_off(views.len().saturating_sub(limit)))
        })
    }

    pub fn inspect(&mut self, who: &Who, typed: &TokenText) -> Result<TokenView> {
        self.read_timed(|tx| {
            let actors = who.actors(tx)?;
            let (actor, token) = find(tx, &actors, typed)?;
            actor.full_view(tx, &token)
        })
    }

    /// The token's status, once a caller can stop waiting on it: it is decided or closed, or its caller is paused.
    pub fn settled_status(&mut self, token: &TokenText) -> Result<Option<Status>> {
        self.read_timed(|tx| {
            let Some(Token { project, asking, life, .. }) = tx.token(token)? else { return Ok(Some(Status::Expired)) };
            let pauses = tx.pauses(project)?;
            let is_paused = Pause::covering(&pauses, Some(&asking.agent), asking.connection.as_ref()).is_some();
            Ok(Some(life.status(tx.now)).filter(|status| is_paused || *status != Status::Pending))
        })
    }

    /// Decides all of the tokens, or none.
    pub fn answer(
        &mut self,
        who: &Who,
        tokens: &[TokenText],
        answer: &Answer,
        commit: Commit,
    ) -> Result<Vec<TokenView>> {
        if matches!(answer, Answer::Deny { note: Some(note) } if note.len() > limits::NOTE_BYTES) {
            return Err(Error::input(Code::TooLarge, format!("the note is longer than {} bytes", limits::NOTE_BYTES))
                .hint("shorten it"));
        }
        let answered = self.transact(commit, |tx| {
            let actors = who.actors(tx)?;
            let mut views: Vec<TokenView> = Vec::new();
            let mut decided = Vec::new();
            for typed in tokens {
                let (actor, mut token) = find(tx, &actors, typed)?;
                if views.iter().all(|view| view.ticket.token != token.text) {
                    decided.push((actor, actor.decide(tx, &mut token, answer)?));
                    views.push(actor.brief_view(tx, &token)?);
                }
            }
            // The code is checked last, so that none is spent on a decision that would fail anyway.
            for (actor, takes_code) in decided.into_iter().filter(|_| *answer == Answer::Approve) {
                match takes_code {
                    Some(purpose) => who.require_code(tx, &actor.member.person, purpose)?,
                    None => actor.require_person(tx, "signing")?,
                }
            }
            Ok(views)
        });
        if answered.as_ref().is_err_and(|error| error.code == Code::Expired) {
            self.write(|tx| tx.set_clock())?;
        }
        answered
    }
}

/// The same error for a token that does not exist and for one that this person may not see.
fn find<'a>(tx: &Tx, actors: &'a [Actor<'a>], typed: &TokenText) -> Result<(&'a Actor<'a>, Token)> {
    let mut found = Vec::new();
    if !typed.as_str().is_empty() {
        tx.tokens_starting(typed, |token| {
            found.extend(actors.iter().find(|actor| actor.sees(&token)).map(|actor| (actor, token)));
            Ok(found.len() < 2)
        })?;
    }
    match found.pop() {
        Some(only) if found.is_empty() => Ok(only),
        Some(_) => {
            Err(Error::input(Code::AmbiguousToken, "more than one token starts like that").hint("give more of it"))
        }
        None => Err(Error::refused(Code::UnknownToken, "there is no such request")
            .hint("check the token or link, and who you act as; `permitctl token list` shows yours")),
    }
}

impl Actor<'_> {
    /// Writes the decision. If it takes a code, returns the reason in words.
    fn decide(&self, tx: &Tx, token: &mut Token, answer: &Answer) -> Result<Option<&'static str>> {
        let (kind, person) = (token.request.kind(), &self.member.person);
        let signer = self.signer_for(tx, token)?;
        if let Some((money, signer)) = signer.filter(|(_, signer)| !signer.admits(self.member.access.role)) {
            let why = if money { "this call moves money, so " } else { "" };
            let message = format!(
                "{why}only {} can decide it, and {} is the project's {}",
                signer.in_words(),
                person.name,
                self.member.access.role
            );
            return Err(Error::refused(Code::NotASigner, message).hint("send them the link"));
        }
        let settings = tx.settings(self.project.id)?;
        let (life, event, note) = match answer {
            Answer::Approve => (token.life.approve(kind, &settings, tx.now), EventKind::Approved, None),
            Answer::Deny { note } => (token.life.decline(&settings, tx.now), EventKind::Declined, note.clone()),
        };
        token.life =
            life.map_err(|status| Error::refused(status.into(), next_step(kind, status)).at(token.text.short()))?;
        (token.decider, token.note) = (Some(person.clone()), note.filter(|note| !note.trim().is_empty()));
        tx.update_token(token)?;
        tx.record(self.project.id, [about(token, self.event(event, json!({ "kind": kind, "note": token.note })))])?;
        if *answer != Answer::Approve {
            return Ok(None);
        }
        if kind == Kind::Grant {
            self.add_granted_scopes(tx, token)?;
        } else if self.who.proof != Proof::SignedIn {
            return Ok(tx.login(person.id, true)?.map(|_| "signing"));
        }
        Ok(beyond_sign_in(kind, signer.is_some_and(|(money, _)| money)))
    }

    fn add_granted_scopes(&self, tx: &Tx, token: &Token) -> Result<()> {
        let link = token.connection.map(|connection| tx.link(self.project.id, connection)).transpose()?.flatten();
        let (Some(link), Request::Grant { scopes, .. }) = (link, &token.request) else {
            return Err(Error::refused(Code::Disconnected, next_step(token.request.kind(), Status::Disconnected)));
        };
        let wanted: Vec<_> = scopes.iter().map(|wanted| wanted.scope.clone()).collect();
        require_held(&link, &tx.policy(self.project.id)?, wanted.iter())?;
        let before = tx.granted(&link)?;
        self.regrant(tx, &link, &before, &before.iter().cloned().chain(wanted).collect()).map(drop)
    }
}
