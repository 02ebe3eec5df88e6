//! The four tools that are always there.

use super::call::Asked;
use super::listing::presented;
use super::routes::unknown_tool;
use super::wording::{self, Told};
use crate::approval::TokenText;
use crate::error::{Code, Error, Result};
use crate::model::text::counted;
use crate::model::{Ruling, ScopeName, ToolId};
use crate::protocol::names::{DESCRIBE_TOOL, REQUEST_PERMISSIONS, RUN_APPROVED, SEARCH_TOOLS};
use crate::protocol::{Answer, Object, Style};
use crate::service::gateway::{Offer, description};
use crate::service::{Commit, Wanted};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const MOST_FOUND: usize = 20;
const SUMMARY_BYTES: usize = 300;
const NOT_GRANTED: &str = "A tool with \"granted\": false exists, but this connection may not use it yet. \
                           request_permissions gives a link on which the user can grant it.";

pub fn definitions() -> Vec<String> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let tool = |name: &str, only_reads: bool, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": description, "inputSchema": schema, "annotations": { "readOnlyHint": only_reads } })
            .to_string()
    };
    vec![
        tool(
            SEARCH_TOOLS,
            true,
            "Find tools by words in their names and descriptions, including those that this connection has not been \
             granted yet. Use it before you tell the user that something cannot be done.",
            json!({ "query": text("A few words, such as: write file") }),
            &["query"],
        ),
        tool(
            DESCRIBE_TOOL,
            true,
            "Show a tool's description and input schema, whether it is granted, and whether a call needs approval.",
            json!({ "name": text("The tool's name") }),
            &["name"],
        ),
        tool(
            REQUEST_PERMISSIONS,
            false,
            "Get a link on which the user can grant this connection more permission. Give either tool or \
             permissions. It grants nothing by itself: show the user the link.",
            json!({
                "tool": text("The tool that you want to use"),
                "permissions": { "type": "array", "items": { "type": "string" }, "description": "Scopes, as in missingScopes" },
            }),
            &[],
        ),
        tool(
            RUN_APPROVED,
            false,
            "Run a call that came back as signature_required, once a person has approved it. It runs once, with the \
             arguments that they saw. If they have not decided yet, it waits a short while.",
            json!({ "token": text("The token from the signature_required result") }),
            &["token"],
        ),
    ]
}

fn invalid(message: String) -> Error {
    Error::input(Code::InvalidArguments, message)
}

/// Where a tool stands for this connection.
fn standing(offer: &Offer) -> Value {
    let report = offer.case.report(offer.case.decide());
    let mut fields = json!({ "name": offer.wire, "granted": offer.is_listed(), "decision": report.decision });
    if !report.missing_scopes.is_empty() {
        fields["missingScopes"] = json!(report.missing_scopes);
    }
    fields
}

impl Asked<'_> {
    pub async fn own_tool(mut self) -> Answer {
        let told = match self.call.name.as_str() {
            SEARCH_TOOLS => self.search().await,
            DESCRIBE_TOOL => self.describe().await,
            REQUEST_PERMISSIONS => self.request_permissions().await,
            _ => match self.take_up_request().await {
                Ok(tool) => return self.relay(&tool).await,
                Err(error) => Err(error),
            },
        };
        Ok(told.unwrap_or_else(|error| wording::not_run(&error)).into_result(self.exchange.style, true))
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
            return self.caller.route(name).await;
        };
        let known = self.caller.gateway.desk.quick(|service| service.definition_of(self.caller.seat, &tool)).await?;
        known.map(|_| tool).ok_or_else(|| unknown_tool(name))
    }

    async fn search(&self) -> Result<Told> {
        let (query, seat) = (self.required::<String>("query")?, self.caller.seat);
        self.caller.discover_briefly().await;
        let search = self.caller.gateway.desk.slow(move |service| {
            service.search(seat, &query, MOST_FOUND + 1, |offer| {
                let (mut found, definition) = (standing(offer), offer.definition()?);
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
        Ok(Told::success(text, json!({ "tools": tools, "more": more })))
    }

    async fn describe(&self) -> Result<Told> {
        let name: String = self.required("name")?;
        let (tool, seat) = (self.tool_named(&name).await?, self.caller.seat);
        let described = self.caller.gateway.desk.slow(move |service| {
            service.offer(seat, &tool, |offer| {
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
                let mut fields = standing(offer);
                let shown = offer.definition()?.and_then(|json| presented(offer.wire, &json, Style::Modern));
                let definition = shown.and_then(|json| serde_json::from_str::<Value>(&json).ok());
                for key in ["title", "description", "inputSchema", "outputSchema", "annotations"] {
                    if let Some(value) = definition.as_ref().and_then(|definition| definition.get(key)) {
                        fields[key] = value.clone();
                    }
                }
                Ok(Told::success(text.to_owned(), fields))
            })
        });
        described.await?.ok_or_else(|| unknown_tool(&name))
    }

    async fn request_permissions(&self) -> Result<Told> {
        // Models often fill the argument that they do not mean with an empty value.
        let tool = self.optional::<String>("tool")?.filter(|tool| !tool.is_empty());
        let scopes = self.optional::<Vec<ScopeName>>("permissions")?.filter(|scopes| !scopes.is_empty());
        let wanted = match (tool, scopes) {
            (Some(tool), None) => Wanted::Tool(self.tool_named(&tool).await?.into()),
            (None, Some(scopes)) => Wanted::Scopes(scopes),
            _ => return Err(invalid("give either tool or permissions".to_owned())),
        };
        let (gateway, seat) = (&self.caller.gateway, self.caller.seat);
        let account = gateway.desk.account.clone();
        let minted = gateway.desk.slow(move |service| service.mint_grant(&seat.origin(&account), &wanted, Commit::Now));
        let mut ticket = minted.await?;
        if let Some(ticket) = &mut ticket {
            gateway.hand_out(ticket).await;
        }
        Ok(wording::grant(ticket.as_ref()))
    }

    /// Turns this call into the one that its token was made for.
    async fn take_up_request(&mut self) -> Result<ToolId> {
        let (token, seat) = (self.required::<TokenText>("token")?, self.caller.seat);
        self.token = Some(token.clone());
        let (tool, arguments) =
            self.caller.gateway.desk.slow(move |service| service.requested_call(seat, &token)).await?;
        (self.call.name, self.call.arguments, self.call.has_arguments) = (tool.to_string(), arguments.into(), true);
        Ok(tool)
    }
}
