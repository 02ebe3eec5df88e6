//! `hook install` and `hook uninstall`.

use crate::common::{Run, Sandbox};
use crate::{CLIENTS, settings_file};
use std::os::unix::fs::PermissionsExt;

#[test]
fn nothing_is_made_until_the_plan_is_accepted() {
    let sandbox = Sandbox::empty();
    sandbox.run("hook install codex").exits(2).says("--yes").says("rules.secret-files").says(".codex/hooks.json");
    sandbox.ok("hook install codex --dry-run").says("agents.codex");
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn it_is_safe_to_repeat_and_to_undo() {
    let sandbox = Sandbox::empty();
    for client in CLIENTS {
        let others = "{\r\n    \"version\": 1,\r\n    \"n\": 1.50,\r\n    \"hooks\": {\r\n        \"Stop\": [{ \"command\": \"mine\" }]\r\n    }\r\n}\r\n";
        sandbox.write(settings_file(client), others);
        sandbox.ok(&format!("hook install {client} --yes"));
        let installed = sandbox.read(settings_file(client));
        sandbox.ok(&format!("hook install {client}")).says("Nothing to change");
        assert_eq!(sandbox.read(settings_file(client)), installed);
        sandbox.ok(&format!("hook install {client} --no-lift --yes"));
        assert_eq!(sandbox.read(settings_file(client)).replace(" --no-lift", ""), installed);
        sandbox.ok(&format!("hook uninstall {client} --yes"));
        assert_eq!(sandbox.read(settings_file(client)), others);
        sandbox.ok(&format!("hook uninstall {client}")).says("Nothing to change");
    }
}

#[test]
fn a_file_as_people_save_it_is_kept_as_it_is() {
    let sandbox = Sandbox::empty();
    sandbox.write("dotfiles/gemini.json", "\u{feff}{\n  // Mine.\n  \"theme\": \"dark\"\n}\n");
    std::fs::set_permissions(sandbox.path("dotfiles/gemini.json"), PermissionsExt::from_mode(0o640)).unwrap();
    std::fs::create_dir(sandbox.path(".gemini")).unwrap();
    std::os::unix::fs::symlink("../dotfiles/gemini.json", sandbox.path(".gemini/settings.json")).unwrap();
    sandbox.ok("hook install gemini --yes");
    let text = sandbox.read("dotfiles/gemini.json");
    assert!(text.contains("// Mine.") && text.contains("hook run gemini"), "{text}");
    assert_eq!(sandbox.path("dotfiles/gemini.json").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(std::fs::read_dir(sandbox.path("dotfiles")).unwrap().count(), 1);
}

#[test]
fn settings_that_do_not_parse_are_left_alone() {
    let sandbox = Sandbox::empty();
    for text in [
        "{",
        "{\"a\": 1,}",
        "// Claude Code takes none.\n{}",
        "[]",
        "{\"hooks\": []}",
        "{\"hooks\": {}, \"hooks\": {}}",
    ] {
        sandbox.write(".claude/settings.json", text);
        sandbox.run("hook install claude-code --yes").exits(2).says(".claude/settings.json");
        assert!(sandbox.read(".claude/settings.json") == text && !sandbox.store().exists(), "{text}");
    }
}

#[test]
fn a_second_client_leaves_the_owners_rules_alone() {
    let sandbox = Sandbox::new();
    sandbox.ok("hook install codex --yes");
    sandbox.ok("rule remove runs-later");
    sandbox.ok("hook install gemini --yes").says("agents.gemini").never_says("rules.");
    sandbox.write("all.toml", sandbox.ok("export").stdout);
    sandbox.ok("apply all.toml").says("Nothing to change");
    sandbox.ok("check --strict all.toml");
}

#[test]
fn the_hook_keeps_to_its_store_and_project() {
    let sandbox = Sandbox::with_hooks(&[]);
    sandbox.ok("--store \"it's here/a.db\" --project mine hook install claude-code --yes");
    sandbox.ok("--store \"it's here/a.db\" project add other");
    assert_eq!(sandbox.shell("claude-code", "ls").0, "allow");
}

#[test]
fn an_agents_shell_can_neither_remove_the_hook_nor_loosen_its_rules() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    let before = sandbox.read(".codex/hooks.json");
    for line in ["hook uninstall codex --yes", "--store mine.db hook install codex --yes", "rule remove secret-files"] {
        Run::of(sandbox.command(line).env("CODEX_THREAD_ID", "1"), b"").exits(3).says("ask your person");
    }
    assert_eq!(sandbox.read(".codex/hooks.json"), before);
}

#[test]
fn a_damaged_store_does_not_stop_a_person_from_removing_the_hook() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    sandbox.write(sandbox.store().to_str().unwrap(), "not a database");
    sandbox.ok("hook uninstall codex --yes");
    assert!(!sandbox.read(".codex/hooks.json").contains("permitctl"));
}
