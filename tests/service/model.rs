//! A small model of the guard, written from its description and sharing no code with it; and random worlds to try it on.

use crate::common::tool_list;
use fastrand::Rng;
use permitctl::analysis::Proposal;
use permitctl::policy_file::{self, Depth};
use std::collections::BTreeMap;

const STATES: [&str; 3] = ["off", "ask", "allow"];
const LEVELS: [&str; 3] = ["read", "write", "critical"];
/// Each name, and whether a word of it is about money.
const NAMES: [(&str, bool); 5] =
    [("sync", false), ("pr.create", false), ("sendPayout", true), ("payload", false), ("charges.list", true)];
const FORBIDS: [&str; 9] =
    ["crm/*", "one/*", "mcp:two:*", "sync", "pr.create", "crm/sendPayout", "*pay*", "app/*", "mcp:one:payload"];
pub const APP: [(&str, bool); 4] =
    [("orders.list", false), ("orders.cancel", false), ("refund.get", true), ("orders.refund", true)];
pub const AGENTS: [&str; 3] = ["default", "a", "b"];

#[derive(Clone, Default)]
pub struct Tool {
    state: Option<&'static str>,
    level: Option<&'static str>,
    money: Option<bool>,
    like: Option<(&'static str, &'static str)>,
    unreviewed: bool,
}

#[derive(Clone)]
pub struct World {
    /// By connector and name. `one` and `two` are servers.
    tools: BTreeMap<(&'static str, &'static str), Tool>,
    agents: [(&'static str, Vec<&'static str>); 3],
    editors_sign_money: bool,
    cancel_is_safe: bool,
}

fn is_server(connector: &str) -> bool {
    ["one", "two"].contains(&connector)
}

pub fn id((connector, name): (&str, &str)) -> String {
    if is_server(connector) { format!("mcp:{connector}:{name}") } else { format!("{connector}/{name}") }
}

fn sometimes<T: Copy>(random: &mut Rng, choices: &[T]) -> Option<T> {
    random.bool().then(|| choices[random.usize(..choices.len())])
}

fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => {
            text.strip_prefix(start).is_some_and(|tail| (0..=tail.len()).any(|at| matches(rest, &tail[at..])))
        }
    }
}

impl World {
    pub fn random(random: &mut Rng) -> Self {
        let mut world = Self {
            tools: BTreeMap::new(),
            agents: [(); 3].map(|()| ("draft", Vec::new())),
            editors_sign_money: false,
            cancel_is_safe: false,
        };
        let keys =
            ["crm", "erp", "one", "two"].into_iter().flat_map(|connector| NAMES.map(|(name, _)| (connector, name)));
        for key in keys.chain([("github", "pr.create")]) {
            world.redraw_tool(key, random);
        }
        (0..8).for_each(|_| world.redraw_other(random));
        world
    }

    /// Changes one thing, or a few.
    pub fn disturb(&mut self, random: &mut Rng) {
        for _ in 0..random.usize(1..3) {
            let key = *random.choice(self.tools.keys()).unwrap();
            if random.u8(..4) > 0 { self.redraw_tool(key, random) } else { self.redraw_other(random) }
        }
    }

    fn redraw_tool(&mut self, key: (&'static str, &'static str), random: &mut Rng) {
        let mut tool = Tool { state: sometimes(random, &STATES), ..Tool::default() };
        if key.0 == "github" {
            tool.level = Some("write");
        } else if is_server(key.0) && random.u8(..3) == 0 {
            tool.like =
                Some(if random.bool() { ("github", "pr.create") } else { ("crm", random.choice(NAMES).unwrap().0) });
        } else {
            tool.level = sometimes(random, &LEVELS).or(random.choice(LEVELS).filter(|_| !is_server(key.0)));
            tool.money = sometimes(random, &[true, false]).filter(|_| random.bool());
        }
        tool.unreviewed = is_server(key.0) && random.u8(..6) == 0;
        self.tools.insert(key, tool);
    }

    fn redraw_other(&mut self, random: &mut Rng) {
        let agent = &mut self.agents[random.usize(..3)];
        match random.u8(..6) {
            0 => self.editors_sign_money ^= true,
            1 => self.cancel_is_safe ^= true,
            2 | 3 => agent.0 = random.choice(["draft", "signature", "autonomous", "autonomous"]).unwrap(),
            _ => agent.1 = FORBIDS.into_iter().filter(|_| random.u8(..7) == 0).collect(),
        }
    }

    pub fn actions(&self) -> Vec<(&'static str, &'static str)> {
        self.tools.keys().copied().chain(APP.map(|(name, _)| ("app", name))).collect()
    }

    pub fn proposal(&self) -> Proposal {
        let verbs = if self.cancel_is_safe { "['list', 'get', 'cancel']" } else { "['list', 'get']" };
        let mut file = format!(
            "version = 1\nsettings = {{ editors_sign_money = {}, safe_verbs = {verbs} }}\n",
            self.editors_sign_money
        );
        file += "servers.one.tool_list = 'list'\nservers.two.tool_list = 'list'\n";
        for (&(connector, name), tool) in &self.tools {
            let fields = [
                tool.state.map(|state| format!("state = '{state}'")),
                tool.level.map(|level| format!("level = '{level}'")),
                tool.money.map(|money| format!("money = {money}")),
                tool.like.map(|like| format!("like = '{}'", id(like))),
                tool.unreviewed.then(|| "pin = 'unreviewed'".to_owned()),
            ];
            let table = if is_server(connector) { "servers" } else { "connectors" };
            file += &format!(
                "{table}.{connector}.tools.'{name}' = {{ {} }}\n",
                fields.into_iter().flatten().collect::<Vec<_>>().join(", ")
            );
        }
        for (name, (autonomy, forbids)) in AGENTS.iter().zip(&self.agents) {
            file += &format!("agents.{name} = {{ autonomy = '{autonomy}', forbids = {forbids:?} }}\n");
        }
        read(&file)
    }

    /// "decision step signer", with `-` for no signer. `scopes` are those of a calling connection.
    pub fn decide(&self, key: (&'static str, &'static str), agent: usize, scopes: Option<&[String]>) -> String {
        let (connector, name) = key;
        let tool = self.tools.get(&key).cloned().unwrap_or_default();
        let model = tool.like.map_or(&tool, |like| &self.tools[&like]);
        let default = model.level.map(|level| if level == "read" { "allow" } else { "ask" });
        let strictest =
            |states: Vec<Option<&'static str>>| STATES.into_iter().find(|state| states.contains(&Some(state)));
        let namesakes =
            self.tools.iter().filter(|((other, same), _)| is_server(connector) && !is_server(other) && *same == name);
        let inherited = match tool.like {
            Some(_) => model.state.or(default),
            None => strictest(namesakes.map(|(_, other)| other.state.filter(|state| *state != "allow")).collect()),
        };
        let state =
            strictest(vec![strictest(vec![tool.state, inherited]).or(default), tool.unreviewed.then_some("ask")]);

        let verb = name.rsplit('.').next().unwrap();
        let safe = connector == "app" && (verb == "list" || verb == "get" || (verb == "cancel" && self.cancel_is_safe));
        let reads = safe || model.level == Some("read");
        let spellings: Vec<_> = [Some(key), tool.like].into_iter().flatten().collect();
        let sounds_like_money =
            spellings.iter().any(|(_, name)| NAMES.iter().chain(&APP).any(|known| *known == (*name, true)));
        let money = model.money.unwrap_or(!reads && sounds_like_money);

        let home = tool.like.map_or(connector, |like| like.0);
        let kind = if money || model.level == Some("critical") {
            "admin"
        } else if reads {
            "view"
        } else {
            "edit"
        };
        let scope = format!("{}{home}:{kind}", if is_server(home) { "mcp:" } else { "" });
        let (autonomy, forbids) = &self.agents[agent];
        let covers = |pattern: &&str| {
            let pattern = pattern.to_lowercase();
            spellings.iter().any(|&(connector, name)| match pattern.contains(['/', ':']) {
                true => matches(&pattern, &id((connector, name)).to_lowercase()) || pattern == format!("{connector}/*"),
                false => matches(&pattern, &name.to_lowercase()),
            })
        };
        let signer = if money && !self.editors_sign_money { "owner" } else { "editor" };
        match state {
            _ if forbids.iter().any(covers) => "refuse forbidden -".into(),
            Some("off") => "refuse permission -".into(),
            _ if scopes.is_some_and(|scopes| !scopes.contains(&scope)) => "permission_required wall -".into(),
            Some("ask") => format!("ask permission {signer}"),
            Some(_) => "execute permission -".into(),
            None if safe => "execute safe_verb -".into(),
            None if *autonomy == "autonomous" && !money => "execute autonomous -".into(),
            None => format!("ask signature {signer}"),
        }
    }
}

pub fn read(file: &str) -> Proposal {
    let list = tool_list(&NAMES.map(|(name, _)| name));
    let checked = policy_file::check("world".into(), file, &|_| Ok(list.clone()), Depth::Errors);
    checked.into_proposal().unwrap_or_else(|error| panic!("{error}\n{file}"))
}

/// For each connector, the scopes up to a random kind, as roles and modes give them.
pub fn random_scopes(random: &mut Rng) -> Vec<String> {
    let connectors = ["github", "crm", "erp", "mcp:one", "mcp:two", "app"];
    let kinds = |connector| {
        ["view", "edit", "admin"][..random.usize(..=3)].iter().map(move |kind| format!("{connector}:{kind}"))
    };
    connectors.into_iter().flat_map(kinds).collect()
}
