//! `apply` and what was tightened by hand, `apply --merge`, and what counts as widening.

use crate::column;
use crate::common::{Sandbox, tool_list};

const POLICY: &str = "
settings = { editors_sign_money = true, link_minutes = 30 }
agents.bot = { autonomy = 'autonomous', forbids = ['pr.create'] }
agents.plain = {}
connectors.crm.tools.export = { level = 'read' }
servers.s = { tool_list = 's.json', tools = { push = { like = 'github/commit.push' }, look = { level = 'read' } } }
servers.t = { tool_list = 's.json' }
";

fn shop() -> Sandbox {
    let shop = Sandbox::new();
    shop.write("s.json", tool_list(&["push", "look"]));
    shop.apply(POLICY);
    shop
}

impl Sandbox {
    fn try_apply(&self, policy: &str, flags: &str) -> crate::common::Run {
        self.write("next.toml", format!("version = 1\n{policy}"));
        self.run(&format!("apply next.toml --yes {flags}"))
    }
}

#[test]
fn apply_undoes_no_tightening_by_hand_unless_it_is_forced() {
    for (by_hand, named) in [
        ("agent set default --forbid '*'", "agents.default.forbids.*"),
        ("agent set bot --forbid repo.read", "agents.bot.forbids.repo.read"),
        ("agent set bot --autonomy signature", "agents.bot.autonomy"),
        ("agent set plain --autonomy draft", "agents.plain.autonomy"),
        ("agent remove bot", "agents.bot"),
        ("server remove t", "mcp:t:look"),
        ("project set editors_sign_money false", "settings.editors_sign_money"),
        ("project set link_minutes 5", "settings.link_minutes"),
        ("project set safe_verbs list", "settings.safe_verbs.get"),
        ("classify mcp:s:look --level critical", "mcp:s:look.level"),
        ("section crm read ask", "crm/export"),
    ] {
        let shop = shop();
        shop.ok(by_hand);
        let before = shop.contents();
        shop.try_apply(POLICY, "").exits(3).says("set by hand").says(named).says("--force");
        assert_eq!(shop.contents(), before, "{by_hand}");
        shop.try_apply(POLICY, "--force").exits(0);
        shop.try_apply(POLICY, "").exits(0).says("Nothing to change");
    }
}

#[test]
fn a_stop_holds_against_indirect_loosening_too() {
    let shop = shop();
    shop.ok("set commit.push off");
    let stopped = format!("{POLICY}connectors.github.tools.'commit.push' = 'off'");
    shop.try_apply(&stopped.replace("like = 'github/commit.push'", "level = 'critical'"), "")
        .exits(3)
        .says("mcp:s:push");
    shop.try_apply(&stopped, "").exits(0);
}

#[test]
fn what_a_file_set_or_a_command_loosened_is_the_files_to_change() {
    let shop = shop();
    shop.ok("agent set bot --forbid repo.read");
    shop.try_apply(&POLICY.replace("'pr.create'", "'repo.read'"), "").exits(0).says("-pr.create");
    shop.ok("agent set bot --unforbid repo.read");
    shop.ok("project set link_minutes 40");
    shop.try_apply(&POLICY.replace("= 30", "= 60"), "").exits(0);
    shop.try_apply(&POLICY.replace("'pr.create'", ""), "").exits(0);
}

#[test]
fn respelling_a_tool_so_that_it_no_longer_moves_money_widens() {
    let shop = Sandbox::new();
    let policy = "connectors.crm.tools.issueRefund = { level = 'write' }";
    shop.apply(policy);
    shop.write("lower.toml", format!("version = 1\n{}", policy.to_lowercase()));
    shop.run("diff lower.toml --fail-on widening").exits(1).says("ask an owner").says("ask an editor");
    shop.run("diff applied.toml lower.toml --fail-on widening").exits(1);
    assert_eq!(shop.json("apply lower.toml --yes")["widens"], true);
    shop.ok("history").says("crm/issuerefund.money: true -> false (widens)");
}

#[test]
fn removing_a_restriction_that_an_app_action_inherits_widens() {
    let shop = Sandbox::new();
    shop.apply("agents.bot.autonomy = 'autonomous'\nconnectors.crm.tools = { a = { level = 'read' }, wipe = { level = 'write', state = 'off' } }");
    let saved = shop.apply("agents.bot.autonomy = 'autonomous'\nconnectors.crm.tools.a = { level = 'read' }");
    assert_eq!(saved["widens"], true);
    assert!(column(&saved["changes"], "key").contains(&"app/wipe.decision".to_owned()), "{saved}");
}

#[test]
fn a_higher_level_widens_for_a_connection_that_has_only_the_higher_scope() {
    let shop = Sandbox::new();
    shop.server("s", &["t"]);
    shop.ok("classify mcp:s:t --level write");
    assert_eq!(shop.json("classify mcp:s:t --level critical --dry-run")["widens"], false);
    shop.ok(&format!("connection add odd --mode custom --add mcp:s:admin --code {}", shop.enroll("alice").code()));
    assert_eq!(shop.json("classify mcp:s:t --level critical")["widens"], true);
}

#[test]
fn a_merge_is_checked_and_tested_as_a_whole() {
    let shop = Sandbox::new();
    shop.apply(
        "connectors.billing.tools.close = { level = 'write' }
         test = [{ name = 'no pushes', tool = 'commit.push', expect = 'ask' }]",
    );
    let before = shop.contents();
    for (fragment, cause) in [
        ("connectors.github.tools.'commit.push' = 'allow'", "the test 'no pushes' failed"),
        ("scopes.'billing:edit' = { label = 'Anything', kind = 'view' }", "billing:edit"),
        ("agents.a.forbids = ['billing/clos']", "did you mean 'billing/close'"),
        ("connectors.billing.tools.open = 'off'", "billing/open has no level"),
        ("test = [{ tool = 'billing/close', expect = 'execute' }]", "failed"),
    ] {
        shop.try_apply(fragment, "--merge").exits(2).says("nothing was saved").says(cause);
    }
    assert_eq!(shop.contents(), before);
    let fragment = "connectors.billing.tools.close = 'off'\nagents.a.forbids = ['billing/close']
                    test = [{ tool = 'billing/close', expect = 'refuse' }]";
    shop.try_apply(fragment, "--merge").exits(0);
}

#[test]
fn a_merge_keeps_what_the_file_omits() {
    let shop = Sandbox::new();
    shop.apply(
        "agents = { a.autonomy = 'draft', b.autonomy = 'autonomous' }
         scopes.'x:edit' = { label = 'X', kind = 'edit', tier = 'builder', area = 'billing' }
         servers.s = { command = ['one'], env = { MODE = '${MODE}' }, cwd = '/srv' }",
    );
    let fragment = "agents = { a.forbids = ['repo.read'], b.forbids = ['repo.read'] }
                    scopes.'x:edit' = { label = 'Y', kind = 'edit' }
                    servers.s.command = ['two']";
    shop.try_apply(fragment, "--merge").exits(0);
    assert_eq!(column(&shop.json("agent list"), "autonomy"), ["draft", "autonomous", "signature"]);
    shop.ok("export").says("tier = \"builder\"").says("area = \"billing\"").says("${MODE}").says("/srv").says("two");
}
