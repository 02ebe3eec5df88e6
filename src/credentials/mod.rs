//! Servers' secrets. They are kept apart from the policy, which holds only `${NAME}` references to them.

mod detect;
mod randomness;
mod secrets;

pub use detect::looks_secret;

use crate::error::{Code, Error, Result};
use crate::model::{ConnectorId, Secret};
use crate::policy::references::{Fallback, Reference, references};
use crate::policy::{Server, Transport};
use secrets::Secrets;
use std::collections::BTreeMap;

/// One server's secrets, by the name that its references use.
pub type ServerSecrets = BTreeMap<String, Secret>;

/// The secrets of each server that has any.
pub type Credentials = BTreeMap<ConnectorId, ServerSecrets>;

/// A server with its secrets: all that it takes to start it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ServerSetup {
    pub server: Server,
    pub secrets: ServerSecrets,
}

impl From<Server> for ServerSetup {
    fn from(server: Server) -> Self {
        Self { server, secrets: ServerSecrets::new() }
    }
}

impl Transport {
    /// The credentials inside the values of a revealed transport, such as the password in a `DATABASE_URL`.
    /// A server may repeat one of these alone.
    pub fn credentials(&self) -> Vec<Secret> {
        let mut copy = self.clone();
        let inside = |text: &mut String| {
            let found = detect::in_argument("", text).into_iter();
            Vec::from_iter(found.map(|part| Secret::new(&text[part.span])))
        };
        copy.texts_mut().into_iter().flat_map(inside).collect()
    }
}

impl ServerSetup {
    /// Turns written-out values into secrets, and leaves references in their place: every literal part of an `env`
    /// or header value, and each credential in the command, the folder or the URL. Doing it twice changes nothing.
    ///
    /// Returns the names of those that look like credentials. Secrets that nothing refers to are dropped.
    pub fn conceal(&mut self) -> Vec<String> {
        let stored = std::mem::take(&mut self.secrets);
        let Some(transport) = &mut self.server.transport else {
            return Vec::new();
        };
        let mut secrets = Secrets::used_by(transport.texts_mut().into_iter().map(|text| text.as_str()), &stored);
        match transport {
            Transport::Stdio { command, env, cwd } => {
                env.iter_mut().for_each(|(name, value)| secrets.hide_value(name, value));
                let mut previous = String::new();
                for word in command {
                    secrets.hide_found(word, |text| detect::in_argument(&previous, text));
                    previous.clone_from(word);
                }
                if let Some(cwd) = cwd {
                    secrets.hide_found(cwd, |text| detect::in_argument("", text));
                }
            }
            Transport::Http { url, headers } => {
                headers.iter_mut().for_each(|(name, value)| secrets.hide_value(name, value));
                secrets.hide_found(url, detect::in_url);
            }
        }
        let (secrets, credentials) = secrets.finish();
        self.secrets = secrets;
        credentials
    }

    /// The transport with each reference filled in, from the secrets or else from `environment`.
    pub fn reveal(&self, mut environment: impl FnMut(&str) -> Option<String>) -> Result<Option<Transport>> {
        let mut value_of = |name: &str| {
            let stored = self.secrets.get(name).map(|secret| secret.expose().to_owned());
            stored.or_else(|| environment(name)).ok_or_else(|| {
                Error::failed(Code::MissingSecret, format!("${{{name}}} has no value")).hint(format!(
                    "set {name} in the environment, or store it: permitctl server set NAME --secret {name}=VALUE"
                ))
            })
        };
        let mut transport = self.server.transport.clone();
        for text in transport.iter_mut().flat_map(Transport::texts_mut) {
            let (mut filled, mut done) = (String::new(), 0);
            for Reference { span, name, fallback } in references(text) {
                let value = match (value_of(name), fallback) {
                    (Ok(value), _) if !value.is_empty() => value,
                    (value, None) => value?,
                    (_, Some(Fallback::Text(text))) => text.to_owned(),
                    (_, Some(Fallback::Variable(other))) => value_of(other)?,
                };
                filled.extend([&text[done..span.start], &value]);
                done = span.end;
            }
            *text = filled + &text[done..];
        }
        Ok(transport)
    }
}
