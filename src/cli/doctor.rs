//! `doctor`.

use super::shared::{Context, Done, Exit};
use crate::clients::hook::{self, CodingClient, HookCommand, SettingsFile};
use crate::clients::{self, Places};
use crate::error::Result;
use crate::model::text::listed;
use crate::model::{keyword, limits};
use crate::os;
use crate::service::DEFAULT_PUBLIC_URL;
use serde::Serialize;
use serde_json::{Value, json};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

keyword! {
    Status, "status", UnknownStatus { Ok = "ok", Warning = "warning", Problem = "problem" }
}

#[derive(Serialize)]
struct Finding {
    client: Option<CodingClient>,
    check: &'static str,
    status: Status,
    message: String,
    fix: Option<String>,
}

struct Doctor {
    home: PathBuf,
    folder: PathBuf,
    client: Option<CodingClient>,
    findings: Vec<Finding>,
}

pub fn run(cx: &mut Context) -> Done {
    let mut doctor =
        Doctor { home: hook::home()?, folder: std::env::current_dir()?, client: None, findings: Vec::new() };
    let mut stores = vec![cx.store_path()?];
    for &client in CodingClient::ALL {
        if doctor.has(client) {
            doctor.client = Some(client);
            let hook = doctor.check_hook(cx, client);
            doctor.check_servers(cx, client, hook.is_some());
            stores.extend(hook.and_then(|hook| hook.option("--store").map(PathBuf::from)));
        }
    }
    if doctor.client.take().is_none() {
        doctor.add("hook", Status::Warning, "no coding agent has settings in this account", None);
    }
    stores.sort();
    stores.dedup();
    stores.iter().filter(|store| store.exists()).for_each(|store| doctor.check_store(store));
    cx.out.list(&doctor.findings, &["Client", "Check", "Status", "Finding", "Fix"], |finding| {
        let Finding { client, check, status, message, fix } = finding;
        let client = client.map_or("all", CodingClient::as_str);
        [client, check, status.as_str(), message, fix.as_deref().unwrap_or_default()].map(str::to_owned).into()
    });
    Ok(Exit::found_if(doctor.findings.iter().any(|finding| finding.status == Status::Problem)))
}

impl Doctor {
    fn add(&mut self, check: &'static str, status: Status, message: impl Into<String>, fix: Option<&str>) {
        self.findings.push(Finding {
            client: self.client,
            check,
            status,
            message: message.into(),
            fix: fix.map(str::to_owned),
        });
    }

    fn has(&self, client: CodingClient) -> bool {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let is_on_path = std::env::split_paths(&folders).any(|folder| folder.join(client.program()).is_file());
        is_on_path || client.folder(&self.home, hook::folder_in).is_dir()
    }

    /// Returns the hook if it is installed.
    fn check_hook(&mut self, cx: &Context, client: CodingClient) -> Option<HookCommand> {
        let install = format!("permitctl hook install {client}");
        let file = SettingsFile::read(client)
            .map_err(|error| self.add("hook", Status::Problem, error.message, error.hint.as_deref()))
            .ok()?;
        let Some(hook) = file.hook.clone() else {
            self.add("hook", Status::Problem, "not installed, so its own tools are not guarded", Some(&install));
            return None;
        };
        match self.probe(client, &hook) {
            Ok(()) => self.add("hook", Status::Ok, "installed, and it refuses a read of the store", None),
            Err(why) => self.add("hook", Status::Problem, format!("installed, but {why}"), Some(&install)),
        }
        let last_call = cx.open_hooks_store(&hook).and_then(|(mut service, who)| service.last_hook_call(&who, client));
        match (self.switched_off(client, &file), last_call) {
            (Some((why, fix)), _) => self.add("fires", Status::Problem, why, Some(fix)),
            (None, Ok(Some(time))) => self.add("fires", Status::Ok, format!("it last called the hook at {time}"), None),
            (None, Ok(None)) => {
                let fix = "restart it, have it run ls, and run doctor again";
                self.add("fires", Status::Warning, "History has no recent call from it", Some(fix));
            }
            (None, Err(error)) => self.add("fires", Status::Problem, error.message, error.hint.as_deref()),
        }
        Some(hook)
    }

    /// Starts the hook as the client would, with a call that it must refuse.
    fn probe(&self, client: CodingClient, hook: &HookCommand) -> std::result::Result<(), String> {
        let input = json!({ "path": hook.option("--store") });
        let call =
            json!({ "hook_event_name": "preToolUse", "cwd": self.folder, "tool_name": "Read", "tool_input": input });
        let line = HookCommand([hook.0.as_slice(), &["--dry-run".to_owned()]].concat()).words();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &line]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = shell.spawn().and_then(|mut child| {
            // A hook that cannot start reads nothing, and its own message says why.
            let _ = child.stdin.take().map(|mut input| input.write_all(call.to_string().as_bytes()));
            child.wait_with_output()
        });
        match output.map_err(|cause| format!("it cannot be started: {cause}"))? {
            output if !output.status.success() => {
                Err(format!("{client} can do nothing: {}", String::from_utf8_lossy(&output.stderr).trim()))
            }
            output if String::from_utf8_lossy(&output.stdout).contains(r#""deny""#) => Ok(()),
            _ => Err("it does not refuse a read of the store".to_owned()),
        }
    }

    /// Why the client would skip an installed hook here, and the fix.
    fn switched_off(&self, client: CodingClient, file: &SettingsFile) -> Option<(String, &'static str)> {
        let own = client.folder(&self.home, hook::folder_in);
        if client == CodingClient::Codex {
            let config: toml::Table =
                read(&own.join("config.toml")).ok().and_then(|text| text.parse().ok()).unwrap_or_default();
            let states = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table());
            let is_trusted = states.into_iter().flatten().any(|(key, state)| {
                let is_enabled = state.get("enabled").and_then(toml::Value::as_bool) != Some(false);
                key.contains("hooks.json:pre_tool_use") && state.get("trusted_hash").is_some() && is_enabled
            });
            return (!is_trusted).then(|| {
                ("Codex skips the hook until you trust it".to_owned(), "start codex, and trust it in /hooks")
            });
        }
        let in_project =
            self.folder.ancestors().flat_map(|folder| client.controlling_paths().iter().map(|path| folder.join(path)));
        let mut files =
            client.controlling_files().iter().map(|name| own.join(name)).chain([file.path.clone()]).chain(in_project);
        let is_off =
            |settings: Value| settings["disableAllHooks"] == true || settings["hooksConfig"]["enabled"] == false;
        let found =
            files.find(|path| read(path).and_then(|text| hook::parse_settings(client, &text)).is_ok_and(is_off))?;
        Some((format!("{} switches all hooks off", found.display()), "remove that setting"))
    }

    fn check_servers(&mut self, cx: &mut Context, client: CodingClient, has_hook: bool) {
        let public_url = cx.service().and_then(|(service, _)| service.public_url()).ok().flatten();
        let public_url = public_url.unwrap_or_else(|| DEFAULT_PUBLIC_URL.to_owned());
        let places = Places { current: self.folder.clone(), home: Some(self.home.clone()), public_url };
        let mut files =
            client.server_lists(&self.home, &client.folder(&self.home, hook::folder_in), &self.folder).to_vec();
        files.dedup();
        for file in files {
            let found = clients::read_config(&file, &places).unwrap_or_default();
            let names: Vec<String> =
                found.into_iter().filter(|found| found.goes_round).map(|found| found.entry).collect();
            if !names.is_empty() {
                let (status, guard) =
                    if has_hook { (Status::Warning, "only the hook") } else { (Status::Problem, "nothing") };
                let message =
                    format!("it reaches {} without the gateway, and {guard} guards those calls", listed(names, "and"));
                let fix = format!("permitctl server import {}, then remove them there", file.display());
                self.add("servers", status, message, Some(&fix));
            }
        }
    }

    fn check_store(&mut self, store: &Path) {
        if os::is_writable(store) {
            let message = format!("a program that an agent may run in this account can write {}", store.display());
            self.add(
                "store",
                Status::Warning,
                message,
                Some("allow only programs that you trust, or turn on the client's sandbox"),
            );
        } else {
            self.add("store", Status::Ok, format!("this account cannot write {}", store.display()), None);
        }
    }
}

fn read(path: &Path) -> Result<String> {
    os::read_regular(path, limits::FILE_BYTES)
}
