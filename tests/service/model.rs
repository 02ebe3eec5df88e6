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
pub const APP: [(&str, bool); 6] = [
    ("orders.list", false),
    ("orders.cancel", false),
    ("refund.get", true),
    ("orders.refund", true),
    ("sync", false),
    ("charges.list", true),
];
const KINDS: [&str; 3] = ["view", "edit", "admin"];
pub const AGENTS: [&str; 3] = ["default", "a", "b"];

#[derive(Clone, Default)]
pub struct Tool {
    state: Option<&'static str>,
    level: Option<&'static str>,
    money: Option<bool>,
    like: Option<(&'static str, &'static str)>,
    unreviewed: bool,
    /// Its name is written in lower case, which hides a money word in `sendPayout`.
    respelt: bool,
    /// It needs the declared scope `data:move`.
    names_scope: bool,
}

#[derive(Clone)]
pub struct World {
    /// By connector and name. `one` and `two` are servers.
    tools: BTreeMap<(&'static str, &'static str), Tool>,
    agents: [(&'static str, Vec<&'static str>); 3],
    editors_sign_money: bool,
    cancel_is_safe: bool,
    /// The kind of `data:move`, and whether it is in a reserved area.
    scope: (&'static str, bool),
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

impl Tool {
    fn line(&self, (connector, name): (&str, &str)) -> String {
        let fields = [
            self.state.map(|state| format!("state = '{state}'")),
            self.level.map(|level| format!("level = '{level}'")),
            self.money.map(|money| format!("money = {money}")),
            self.like.map(|like| format!("like = '{}'", id(like))),
            self.unreviewed.then(|| "pin = 'unreviewed'".to_owned()),
            self.names_scope.then(|| "scopes = ['data:move']".to_owned()),
        ];
        let table = if is_server(connector) { "servers" } else { "connectors" };
        let name = if self.respelt { name.to_lowercase() } else { name.to_owned() };
        format!(
            "{table}.{connector}.tools.'{name}' = {{ {} }}\n",
            fields.into_iter().flatten().collect::<Vec<_>>().join(", ")
        )
    }
}

impl World {
    pub fn random(random: &mut Rng) -> Self {
        let mut world = Self {
            tools: BTreeMap::new(),
            agents: [(); 3].map(|()| ("draft", Vec::new())),
            editors_sign_money: false,
            cancel_is_safe: false,
            scope: ("edit", true),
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
            // Nothing is like a tool of `erp`, so those can come and go. One stays, so that its scopes do.
            let optional = ("erp", random.choice(NAMES).unwrap().0);
            match random.u8(..8) {
                0 | 1 => self.redraw_other(random),
                2 if optional.1 != "payload" && self.tools.remove(&optional).is_some() => {}
                2 => self.redraw_tool(optional, random),
                3 => self.tools.get_mut(&("crm", "sendPayout")).unwrap().respelt ^= true,
                _ => self.redraw_tool(key, random),
            }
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
            tool.names_scope = random.u8(..6) == 0;
            tool.respelt = !is_server(key.0) && random.u8(..4) == 0;
        }
        tool.unreviewed = is_server(key.0) && random.u8(..6) == 0;
        self.tools.insert(key, tool);
    }

    fn redraw_other(&mut self, random: &mut Rng) {
        let agent = &mut self.agents[random.usize(..3)];
        match random.u8(..7) {
            6 => self.scope = (random.choice(KINDS).unwrap(), random.bool()),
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
        let area = if self.scope.1 { ", area = 'billing'" } else { "" };
        file += &format!("scopes.'data:move' = {{ label = 'Move', kind = '{}'{area} }}\n", self.scope.0);
        file.extend(self.tools.iter().map(|(key, tool)| tool.line(*key)));
        for (name, (autonomy, forbids)) in AGENTS.iter().zip(&self.agents) {
            file += &format!("agents.{name} = {{ autonomy = '{autonomy}', forbids = {forbids:?} }}\n");
        }
        read(&file, Depth::Errors)
    }

    /// Makes a few changes, and gives a file that says only those, to be merged.
    pub fn disturb_by_merge(&mut self, random: &mut Rng) -> Proposal {
        let mut file = "version = 1\n".to_owned();
        for (key, tool) in self.tools.iter_mut().filter(|_| random.u8(..6) == 0).collect::<Vec<_>>() {
            let state = random.choice(STATES);
            file += &Tool { state, respelt: tool.respelt, ..Tool::default() }.line(*key);
            tool.state = state;
        }
        for (name, (autonomy, forbids)) in AGENTS.iter().zip(&mut self.agents) {
            let (new, entry) = (sometimes(random, &["draft", "signature", "autonomous"]), sometimes(random, &FORBIDS));
            file.extend(new.map(|autonomy| format!("agents.{name}.autonomy = '{autonomy}'\n")));
            file.extend(entry.map(|entry| format!("agents.{name}.forbids = ['{entry}']\n")));
            *autonomy = new.unwrap_or(autonomy);
            forbids.extend(entry);
        }
        read(&file, Depth::Fragment)
    }

    pub fn knows(&self, key: (&'static str, &'static str)) -> bool {
        key.0 == "app" || self.tools.contains_key(&key)
    }

    /// How many of the three roles hold `data:move`.
    pub fn roles_with_scope(&self) -> usize {
        match self.scope {
            ("view", _) => 3,
            ("edit", false) => 2,
            _ => 1,
        }
    }

    /// "decision step signer", with `-` for no signer. `scopes` are those of a calling connection.
    pub fn decide(&self, key: (&'static str, &'static str), agent: usize, scopes: Option<&[String]>) -> String {
        if !self.knows(key) {
            return "refuse unknown -".into();
        }
        let (connector, name) = key;
        let inherits = is_server(connector) || connector == "app";
        let tool = self.tools.get(&key).cloned().unwrap_or_default();
        let model = tool.like.map_or(&tool, |like| &self.tools[&like]);
        let default = model.level.map(|level| if level == "read" { "allow" } else { "ask" });
        let strictest =
            |states: Vec<Option<&'static str>>| STATES.into_iter().find(|state| states.contains(&Some(state)));
        let namesakes = self.tools.iter().filter(|((other, same), _)| inherits && !is_server(other) && *same == name);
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
        let sounds_like_money = spellings.iter().any(|key| {
            let is_hidden = key.1 == "sendPayout" && self.tools[key].respelt;
            !is_hidden && NAMES.iter().chain(&APP).any(|known| *known == (key.1, true))
        });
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
        let scope = if model.names_scope { "data:move".to_owned() } else { scope };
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

pub fn read(file: &str, depth: Depth) -> Proposal {
    let list = tool_list(&NAMES.map(|(name, _)| name));
    let checked = policy_file::check("world".into(), file, &|_| Ok(list.clone()), depth);
    checked.into_proposal().unwrap_or_else(|error| panic!("{error}\n{file}"))
}

/// Any set of scopes, even a connector's higher one without its lower.
pub fn random_scopes(random: &mut Rng) -> Vec<String> {
    let connectors = ["github", "crm", "erp", "mcp:one", "mcp:two", "app"];
    let all = connectors.into_iter().flat_map(|connector| KINDS.map(|kind| format!("{connector}:{kind}")));
    all.chain(["data:move".to_owned()]).filter(|_| random.u8(..3) > 0).collect()
}
