//! A claim about decisions, kept with the policy.

use crate::model::{Autonomy, Json, Name, Pattern, Ruling, ScopeName, Section, Signer, Step, ToolRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A claim that must hold for every tool and agent that it matches.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// An action. With * as wildcard, every known tool that matches; one must exist.
    pub tool: Pattern,
    /// Only the tools of this level.
    pub level: Option<Section>,
    /// Only the tools that move money, or only those that do not.
    pub money: Option<bool>,
    /// An agent, or "*" for every one. Without it, the agent `default`.
    pub agent: Option<Name>,
    /// In place of an agent: one with this autonomy that forbids nothing.
    pub autonomy: Option<Autonomy>,
    /// Call as a connection that has just these scopes.
    pub scopes: Option<BTreeSet<ScopeName>>,
    /// The call's arguments. Without them, the claim must hold for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub args: Option<Json<'static>>,
    /// A tool that the caller has just run. Without it, nothing has happened before the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<ToolRef>,
    /// The decision, or a list of those that pass.
    #[schemars(with = "OneOrMore")]
    pub expect: BTreeSet<Ruling>,
    /// The step that must decide.
    pub step: Option<Step>,
    /// The rule that must decide.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Name>,
    /// Who must sign, where the decision is ask.
    pub signer: Option<Signer>,
}

/// How `expect` may be written.
struct OneOrMore;

impl JsonSchema for OneOrMore {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Decisions".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [generator.subschema_for::<Ruling>(), generator.subschema_for::<Vec<Ruling>>()] })
    }
}
