//! The four tools that are always there.

use super::call::PendingCall;
use super::connection::unknown_tool;
use super::definitions;
use super::wording::{self, OwnResult};
use crate::approval::TokenText;
use crate::error::{Code, Error, Result};
use crate::model::text::counted;
use crate::model::{Ruling, ScopeName, ToolId};
use crate::protocol::names::{DESCRIBE_TOOL, REQUEST_PERMISSIONS, SEARCH_TOOLS};
use crate::protocol::{Answer, Object, Style};
use crate::service::gateway::{Offer, description};
use crate::service::{Commit, Origin, Wanted};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const MOST_FOUND: usize = 20;
const SUMMARY_BYTES: usize = 300;
const NOT_GRANTED: &str = "A tool with \"granted\": false exists, but this connection may not use it yet. \
                           request_permissions gives a link on which the user can grant it.";

fn invalid(message: String) -> Error {
    Error::input(Code::InvalidArguments, message)
}

/// Whether this connection may use the tool, and which scopes it lacks.
fn access(offer: &Offer) -> Value {
    let report = offer.case.report(offer.case.decide());
    let mut fields = json!({ "name": offer.wire, "granted": offer.is_listed(), "decision": report.decision });
    if !report.missing_scopes.is_empty() {
        fields["missingScopes"] = json!(report.missing_scopes);
    }
    fields
}

impl PendingCall<'_> {
    pub async fn answer_own_tool(mut self) -> Answer {
        let result = match self.call.name.as_str() {
            SEARCH_TOOLS => self.search().await,
            DESCRIBE_TOOL => self.describe().await,
            REQUEST_PERMISSIONS => self.request_permissions().await,
            _ => match self.load_signed_call().await {
                Ok(tool) => return self.relay(&tool).await,
                Err(error) => Err(error),
            },
        };
        Ok(result.unwrap_or_else(|error| wording::not_run(&error)).into_json(self.exchange.style, true))
    }

    fn optional<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let arguments = Object::parse(self.call.arguments.raw().get()).unwrap_or_default();
        serde_json::from_str(arguments.get(key).unwrap_or("null"))
            .map_err(|_| invalid(format!("the argument {key} does not fit the schema of {}", self.call.name)))
    }

    fn required<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| invalid(format!("{} needs the argument {key}", self.call.name)))
    }

    /// Takes a wire name, or the `mcp:server:tool` that a refusal shows.
    async fn tool_named(&self, name: &str) -> Result<ToolId> {
        let Some(tool) = name.parse::<ToolId>().ok().filter(|tool| tool.connector.is_server()) else {
            return self.connection.tool_named(name).await;
        };
        let known =
            self.connection.gateway.store.run(|service| service.definition_of(self.connection.id, &tool)).await?;
        known.map(|_| tool).ok_or_else(|| unknown_tool(name))
    }

    async fn search(&self) -> Result<OwnResult> {
        let (query, connection) = (self.required::<String>("query")?, self.connection.id);
        self.connection.discover_briefly().await;
        let search = self.connection.gateway.store.run_off_thread(move |service| {
            service.search(connection, &query, MOST_FOUND + 1, |offer| {
                let (mut found, definition) = (access(offer), offer.definition()?);
                let about = definition.as_ref().map(|json| description(json.get())).unwrap_or_default();
                found["description"] = about[..about.floor_char_boundary(SUMMARY_BYTES)].into();
                Ok(found)
            })
        });
        let mut tools = search.await?;
        let more = tools.len() > MOST_FOUND;
        tools.truncate(MOST_FOUND);
        let mut text = match more {
            true => format!("These are the best {MOST_FOUND} matches; use other words for the rest."),
            false => format!("Found {}.", counted(tools.len(), "tool")),
        };
        if tools.iter().any(|tool| tool["granted"] == false) {
            text.extend([" ", NOT_GRANTED]);
        }
        Ok(OwnResult::success(text, json!({ "tools": tools, "more": more })))
    }

    async fn describe(&self) -> Result<OwnResult> {
        let name: String = self.required("name")?;
        let (tool, connection) = (self.tool_named(&name).await?, self.connection.id);
        let described = self.connection.gateway.store.run_off_thread(move |service| {
            service.offer(connection, &tool, |offer| {
                let decision = offer.case.decide();
                let text = match decision.ruling() {
                    Ruling::Execute => "This tool is granted, and runs at once.",
                    Ruling::Ask => "This tool is granted. Each call needs a person's approval.",
                    Ruling::PermissionRequired => NOT_GRANTED,
                    Ruling::Refuse => {
                        let message = format!("{} is not allowed: {}", offer.wire, offer.case.reason(decision));
                        return Err(Error::refused(Code::Refused, message).hint("only an owner can change that"));
                    }
                };
                let mut fields = access(offer);
                let shown =
                    offer.definition()?.and_then(|json| definitions::server_tool(offer.wire, &json, Style::Modern));
                let definition = shown.and_then(|json| serde_json::from_str::<Value>(&json).ok());
                for key in ["title", "description", "inputSchema", "outputSchema", "annotations"] {
                    if let Some(value) = definition.as_ref().and_then(|definition| definition.get(key)) {
                        fields[key] = value.clone();
                    }
                }
                Ok(OwnResult::success(text.to_owned(), fields))
            })
        });
        described.await?.ok_or_else(|| unknown_tool(&name))
    }

    async fn request_permissions(&self) -> Result<OwnResult> {
        // Models often fill the argument that they do not mean with an empty value.
        let tool = self.optional::<String>("tool")?.filter(|tool| !tool.is_empty());
        let scopes = self.optional::<Vec<ScopeName>>("permissions")?.filter(|scopes| !scopes.is_empty());
        let wanted = match (tool, scopes) {
            (Some(tool), None) => Wanted::Tool(self.tool_named(&tool).await?.into()),
            (None, Some(scopes)) => Wanted::Scopes(scopes),
            _ => return Err(invalid("give either tool or permissions".to_owned())),
        };
        let (gateway, connection, key) = (&self.connection.gateway, self.connection.id, self.exchange.http.key);
        let account = gateway.store.account.clone();
        let minted = gateway.store.run_off_thread(move |service| {
            service.mint_grant(Origin::Assistant { connection, key, account: &account }, &wanted, Commit::Now)
        });
        let mut ticket = minted.await?;
        if let Some(ticket) = &mut ticket {
            gateway.publish(ticket).await;
        }
        Ok(wording::grant(ticket.as_ref()))
    }

    /// Turns this call into the one that its token was made for.
    async fn load_signed_call(&mut self) -> Result<ToolId> {
        let (token, connection) = (self.required::<TokenText>("token")?, self.connection.id);
        self.token = Some(token.clone());
        let (tool, arguments) = self
            .connection
            .gateway
            .store
            .run_off_thread(move |service| service.requested_call(connection, &token))
            .await?;
        (self.call.name, self.call.arguments, self.call.has_arguments) = (tool.to_string(), arguments.into(), true);
        Ok(tool)
    }
}
