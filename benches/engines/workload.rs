//! One seeded set of tools, agents and calls, written out for each engine.

use anyhow::Result;
use serde_json::{Map, Value, json};
use std::fmt::Write;
use std::fs;
use std::path::Path;

const AGENTS: usize = 6;

struct Tool {
    connector: String,
    name: String,
    level: &'static str,
    state: Option<&'static str>,
}

struct Agent {
    name: String,
    autonomy: &'static str,
    forbidden_tool: String,
    forbidden_connector: String,
}

pub struct Workload {
    tools: Vec<Tool>,
    agents: Vec<Agent>,
    /// Each is `{"tool", "agent"}`. One in ten is an application's own action.
    pub calls: Vec<Value>,
}

impl Tool {
    fn id(&self) -> String {
        format!("{}/{}", self.connector, self.name)
    }
}

impl Workload {
    pub fn new(size: usize, calls: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(size as u64);
        let mut pick = |count: usize| random.usize(..count);
        let tool = |number: usize| Tool {
            connector: format!("service{}", number / size.isqrt()),
            name: format!("records{number}.{}", ["list", "create", "update", "delete"][pick(4)]),
            level: ["read", "write", "critical"][pick(3)],
            state: ["off", "ask", "allow"].get(pick(6)).copied(),
        };
        // Allow on a critical tool is a warning, and printing warnings is not the job being timed.
        let tamed = |tool: Tool| Tool {
            state: tool.state.filter(|state| *state != "allow" || tool.level != "critical"),
            ..tool
        };
        let tools: Vec<Tool> = (0..size).map(tool).map(tamed).collect();
        let agent = |number: usize| Agent {
            name: format!("agent{number}"),
            autonomy: ["draft", "signature", "autonomous"][number % 3],
            forbidden_tool: tools[pick(size)].id(),
            forbidden_connector: tools[pick(size)].connector.clone(),
        };
        let agents: Vec<Agent> = (0..AGENTS).map(agent).collect();
        let call = |_| {
            let app = format!("app/job{}.{}", pick(size), ["list", "cancel", "refund"][pick(3)]);
            json!({ "tool": if pick(10) == 0 { app } else { tools[pick(size)].id() }, "agent": agents[pick(AGENTS)].name })
        };
        let calls = (0..calls).map(call).collect();
        Self { tools, agents, calls }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::write(folder.join("policy.toml"), self.toml()?)?;
        fs::write(folder.join("calls.jsonl"), self.calls.iter().map(|call| format!("{call}\n")).collect::<String>())?;
        fs::write(folder.join("calls.json"), json!(self.calls).to_string())?;
        write_bundle(&folder.join("bundle"), &self.opa_data())?;
        fs::write(folder.join("policy.cedar"), include_str!("policy.cedar"))?;
        fs::write(folder.join("schema.cedarschema"), include_str!("schema.cedarschema"))?;
        Ok(fs::write(folder.join("entities.json"), self.cedar_entities().to_string())?)
    }

    /// Tests that the first calls get `answers`, each "decision step".
    pub fn write_tests(&self, folder: &Path, answers: &[String]) -> Result<()> {
        let (mut toml, mut data) = (self.toml()?, self.opa_data());
        let mut cases = Vec::new();
        for (number, (call, answer)) in self.calls.iter().zip(answers).enumerate() {
            let (tool, agent, (decision, step)) =
                (&call["tool"], &call["agent"], answer.split_once(' ').unwrap_or_default());
            writeln!(
                toml,
                "[[test]]\nname = \"case {number}\"\ntool = {tool}\nagent = {agent}\nexpect = \"{decision}\"\nstep = \"{step}\""
            )?;
            cases.push(json!({ "tool": tool, "agent": agent, "expect": answer }));
        }
        data["cases"] = cases.into();
        write_bundle(&folder.join("tested"), &data)?;
        fs::write(folder.join("tested/policy_test.rego"), include_str!("policy_test.rego"))?;
        Ok(fs::write(folder.join("tested.toml"), toml)?)
    }

    fn toml(&self) -> Result<String> {
        let mut file = "version = 1\n".to_owned();
        for group in self.tools.chunk_by(|a, b| a.connector == b.connector) {
            writeln!(file, "[connectors.{}.tools]", group[0].connector)?;
            for Tool { name, level, state, .. } in group {
                let state = state.map(|state| format!(", state = \"{state}\"")).unwrap_or_default();
                writeln!(file, "\"{name}\" = {{ level = \"{level}\"{state} }}")?;
            }
        }
        for Agent { name, autonomy, forbidden_tool, forbidden_connector } in &self.agents {
            writeln!(
                file,
                "[agents.{name}]\nautonomy = \"{autonomy}\"\nforbids = [\"{forbidden_tool}\", \"{forbidden_connector}/*\"]"
            )?;
        }
        Ok(file)
    }

    fn opa_data(&self) -> Value {
        let agents = self.agents.iter().map(|Agent { name, autonomy, forbidden_tool, forbidden_connector }| {
            (name.clone(), json!({ "autonomy": autonomy, "forbids": { forbidden_tool: true }, "connectors": { forbidden_connector: true } }))
        });
        let tools = self.tools.iter().map(|tool| (tool.id(), attributes(tool)));
        json!({ "tools": tools.collect::<Map<_, _>>(), "agents": agents.collect::<Map<_, _>>() })
    }

    fn cedar_entities(&self) -> Value {
        let entity =
            |kind, id: &str, attrs: Value| json!({ "uid": { "type": kind, "id": id }, "attrs": attrs, "parents": [] });
        let agents = self.agents.iter().map(|Agent { name, autonomy, forbidden_tool, forbidden_connector }| {
            let forbids = json!([{ "__entity": { "type": "Tool", "id": forbidden_tool } }]);
            entity(
                "Agent",
                name,
                json!({ "autonomy": autonomy, "forbids": forbids, "connectors": [forbidden_connector] }),
            )
        });
        self.tools.iter().map(|tool| entity("Tool", &tool.id(), attributes(tool))).chain(agents).collect()
    }
}

fn attributes(tool: &Tool) -> Value {
    let fields = [("connector", tool.connector.as_str()), ("level", tool.level)]
        .into_iter()
        .chain(tool.state.map(|state| ("state", state)));
    Value::Object(fields.map(|(key, value)| (key.to_owned(), json!(value))).collect())
}

fn write_bundle(folder: &Path, data: &Value) -> Result<()> {
    fs::create_dir(folder)?;
    fs::write(folder.join("policy.rego"), include_str!("policy.rego"))?;
    Ok(fs::write(folder.join("data.json"), data.to_string())?)
}
