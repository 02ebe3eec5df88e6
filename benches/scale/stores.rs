//! Stores of three sizes, filled through the product's own use cases.

use anyhow::{Context, Result};
use permitctl::analysis::Edit;
use permitctl::approval::TokenText;
use permitctl::model::{Arguments, Mode, Name, Secret, State, ToolRef};
use permitctl::policy_file::{self, Depth};
use permitctl::service::{
    Answer, ApplyOptions, Call, Commit, ConnectionEdit, Ending, Origin, Outcome, Proof, Service, Who,
};
use serde_json::json;
use std::fmt::Write;
use std::fs;
use std::path::Path;

pub const PASSWORD: &str = "a few unrelated words";

/// A share of the large store: 100,000 tools, 1,000 agents and connections, 100 projects, a million History rows.
#[derive(Clone, Copy)]
pub struct Size {
    pub name: &'static str,
    pub divisor: usize,
}

pub struct Filled {
    pub folder: tempfile::TempDir,
    service: Option<Service>,
    /// The owner, with a code given.
    owner: Who,
    recovery_codes: Vec<String>,
    /// Those of the connections `k0`, `k1` and so on.
    pub keys: Vec<Secret>,
    pub runs: usize,
    minted: usize,
    toggles: usize,
}

impl Size {
    fn of(self, large: usize) -> usize {
        (large / self.divisor).max(1)
    }

    /// Half of the tools are on servers with saved lists, and half in the project's own connectors. The server `e` runs.
    fn write_policy(self, folder: &Path) -> Result<()> {
        let (groups, each) = (self.of(50), self.of(49_950) / self.of(50));
        let echo = json!([std::env::current_exe()?, "echo"]);
        let mut file = format!("version = 1\n[servers.e]\ncommand = {echo}\ntools.tool_0.level = 'read'\n");
        fs::write(folder.join("mcp.json"), json!({ "mcpServers": { "z": { "command": "true" } } }).to_string())?;
        for group in 0..groups {
            let definition = |number| json!({ "name": format!("tool_{number}"), "description": "Does one thing to a record. ".repeat(6), "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": number % 3 == 0 } });
            fs::write(
                folder.join(format!("list{group}.json")),
                json!({ "tools": (0..each).map(definition).collect::<Vec<_>>() }).to_string(),
            )?;
            writeln!(file, "[servers.s{group}]\ntool_list = 'list{group}.json'")?;
            for (table, name) in [(format!("servers.s{group}"), "tool_"), (format!("connectors.c{group}"), "job_")] {
                writeln!(file, "[{table}.tools]")?;
                for number in 0..each {
                    writeln!(file, "{name}{number} = {{ level = '{}' }}", ["read", "write", "critical"][number % 3])?;
                }
            }
        }
        for number in 0..self.of(1_000) {
            let autonomy = ["signature", "autonomous"][number % 2];
            writeln!(
                file,
                "[agents.a{number}]\nautonomy = '{autonomy}'\nforbids = ['stripe/*', 'c0/job_{}', '*_{}']",
                number % (each - 2) + 2,
                each - 1
            )?;
        }
        writeln!(file, "[rules.r0]\ntool = 'slack/*'\nstate = 'ask'\nwhen.channel = 'general'")?;
        fs::write(
            folder.join("changed.toml"),
            file.replace("job_1 = { level = 'write'", "job_1 = { state = 'off', level = 'write'"),
        )?;
        Ok(fs::write(folder.join("permitctl.toml"), file)?)
    }

    pub fn fill(self) -> Result<Filled> {
        let folder = tempfile::tempdir()?;
        self.write_policy(folder.path())?;
        for (name, bytes) in [("1k.json", 1_000), ("10m.json", 10_000_000)] {
            let rows: Vec<_> = (0..bytes / 50)
                .map(|number| json!({ "text": "some words of a record", "id": 1_000_000 + number }))
                .collect();
            fs::write(folder.path().join(name), json!({ "rows": rows }).to_string())?;
        }
        fs::write(folder.path().join("password.txt"), PASSWORD)?;
        let lines = (0..100_000).map(|number| {
            format!(
                "{}\n",
                json!({ "tool": format!("app/job{number}.run"), "agent": format!("a{}", number % self.of(1_000)) })
            )
        });
        fs::write(folder.path().join("calls.jsonl"), lines.collect::<String>())?;

        let mut service = Service::create(&folder.path().join("store.db"))?;
        let mut owner = Who { project: Some("shop".parse()?), ..Who::on_account(permitctl::os::account()) };
        service.init(&owner, &"shop".parse()?, Some(&"alice".parse()?), Commit::Now)?;
        service.add_member(&owner, &"signer".parse()?, "owner".parse()?, Commit::Now)?;
        for number in 1..self.of(100) {
            service.add_project(&owner, &format!("project{number}").parse()?, Commit::Now)?;
        }
        let proposal = policy_file::read(&folder.path().join("permitctl.toml"), Depth::Errors)?.into_proposal()?;
        service.apply(&owner, &proposal, ApplyOptions::default(), Commit::Now)?;
        let recovery_codes = enrol(&mut service, &mut owner)?;
        let connections: Vec<Name> =
            (0..self.of(1_000)).map(|number| format!("k{number}").parse()).collect::<Result<_, _>>()?;
        let mut keys = Vec::new();
        for (number, connection) in connections.iter().enumerate() {
            // So no two see the tools through the same `forbids`.
            let agent = (number > 0).then(|| format!("a{number}").parse()).transpose()?.map(Some);
            let changes = ConnectionEdit { mode: Some(Mode::Changes), agent, ..ConnectionEdit::default() };
            keys.extend(service.connect(&owner, connection, &changes, Commit::Now)?.2);
        }
        let mut filled =
            Filled { folder, service: Some(service), owner, recovery_codes, keys, runs: 0, minted: 0, toggles: 0 };
        for _ in 0..self.of(2_000) {
            let tokens = (0..50).map(|_| filled.request()).collect::<Result<Vec<_>>>()?;
            filled.answer(&tokens, &Answer::Deny { note: None })?;
        }
        // With three rows for each token and one for each tool, that makes the million. Outcomes are the quickest to add.
        for number in 0..self.of(20_000) {
            let tool = format!("c0/job_{}", number % 3 * 3).parse()?;
            let guarded = filled.call(&tool, &"{}".parse()?, Some(&connections[number % connections.len()]))?;
            // A few agents forbid the tool, and a refused call has no outcome.
            let Some(call) = guarded.allowed else { continue };
            filled.open()?.0.authorize_all(&[], &vec![Outcome { call, ending: Ending::Ok, reason: None }; 29])?;
        }
        Ok(filled)
    }
}

/// Gives the recovery codes that are left.
fn enrol(service: &mut Service, who: &mut Who) -> Result<Vec<String>> {
    let mut codes = service.begin_enrolment(who, &Secret::new(PASSWORD))?.recovery_codes;
    who.proof = service.confirm_enrolment(who, &codes.remove(0))?;
    Ok(codes)
}

impl Filled {
    fn open(&mut self) -> Result<(&mut Service, &Who)> {
        let service = self.service.take().map_or_else(|| Service::open(&self.folder.path().join("store.db")), Ok)?;
        Ok((self.service.insert(service), &self.owner))
    }

    /// With no other process on the store, each run pays to open and close it, as the bare one does.
    pub fn close(&mut self) {
        self.service = None;
    }

    pub fn answer(&mut self, tokens: &[TokenText], answer: &Answer) -> Result<()> {
        let (service, who) = self.open()?;
        Ok(service.answer(who, tokens, answer, Commit::Now).map(drop)?)
    }

    /// Takes a tool off every connection's list, or puts it back.
    pub fn toggle_tool(&mut self) -> Result<()> {
        self.toggles += 1;
        let edit = Edit::Set(vec!["mcp:s0:tool_0".parse()?], [State::Allow, State::Off][self.toggles % 2]);
        let (service, who) = self.open()?;
        Ok(service.edit(who, &edit, Commit::Now).map(drop)?)
    }

    /// One of the owner's. With none left they enrol again, which ends their sessions.
    pub fn recovery_code(&mut self) -> Result<String> {
        if self.recovery_codes.is_empty() {
            let (service, who) = self.open()?;
            self.recovery_codes = enrol(service, &mut who.clone())?;
        }
        Ok(self.recovery_codes.remove(0))
    }

    /// A member who has no login, in place of the last one.
    pub fn newcomer(&mut self) -> Result<Name> {
        let ((service, who), name) = (self.open()?, "newcomer".parse()?);
        if service.member(who, Some(&name)).is_ok() {
            service.remove_member(who, &name, Commit::Now)?;
        }
        service.add_member(who, &name, "viewer".parse()?, Commit::Now)?;
        Ok(name)
    }

    /// The code that confirms a newcomer's enrolment.
    pub fn newcomers_code(&mut self) -> Result<String> {
        let person = Some(self.newcomer()?);
        let (service, who) = self.open()?;
        let who = Who { person, proof: Proof::None, ..who.clone() };
        Ok(service.begin_enrolment(&who, &Secret::new(PASSWORD))?.recovery_codes.remove(0))
    }

    /// The path of a newcomer's invitation.
    pub fn invitation(&mut self) -> Result<String> {
        let name = self.newcomer()?;
        let (service, who) = self.open()?;
        let link = service.invite(who, &name, Commit::Now)?.invite_url.context("no link")?;
        Ok(url::Url::parse(&link)?.path().to_owned())
    }

    pub fn connect(&mut self, name: &str) -> Result<()> {
        let changes = ConnectionEdit { mode: Some(Mode::Changes), ..ConnectionEdit::default() };
        let (service, who) = self.open()?;
        Ok(service.connect(who, &name.parse()?, &changes, Commit::Now).map(drop)?)
    }

    pub fn deny_all(&mut self) -> Result<()> {
        let (service, who) = self.open()?;
        let open: Vec<_> = service.open_tokens(who)?.into_iter().map(|view| view.ticket.token).collect();
        self.answer(&open, &Answer::Deny { note: None })
    }

    fn call(
        &mut self,
        tool: &ToolRef,
        arguments: &Arguments,
        connection: Option<&Name>,
    ) -> Result<permitctl::service::Authorization> {
        let (service, who) = self.open()?;
        Ok(service.authorize(
            Origin::Person { who, connection },
            Call { tool, arguments, agent: None, cwd: None, relay: None, hook: None },
        )?)
    }

    /// Arguments that no earlier request had.
    pub fn fresh_arguments(&mut self) -> String {
        self.minted += 1;
        format!("{{\"n\":{}}}", self.minted)
    }

    pub fn request_with(&mut self, arguments: &str) -> Result<TokenText> {
        Ok(self.call(&"c0/job_1".parse()?, &arguments.parse()?, None)?.ticket.context("no request was made")?.token)
    }

    /// A new pending signature.
    pub fn request(&mut self) -> Result<TokenText> {
        let arguments = self.fresh_arguments();
        self.request_with(&arguments)
    }
}
