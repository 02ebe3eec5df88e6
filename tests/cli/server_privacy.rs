//! Only owners see how a server is reached.

use crate::common::Sandbox;

#[test]
fn a_servers_command_or_url_is_kept_from_other_members_and_from_history() {
    let shop = Sandbox::with_team();
    shop.ok("server add a --no-sync --url https://inner.example.com/mcp");
    shop.ok("server add b --no-sync -- inner-program");
    shop.ok("server set b -- inner-other");
    shop.write("permitctl.toml", "version = 1\nservers.a.url = 'https://example.com'");
    for line in ["export", "server list", "server show a", "server show b", "diff", "history"] {
        for (person, format) in [("vi", "table"), ("vi", "json"), ("ed", "json")] {
            shop.ok(&format!("--as {person} {line} -o {format}")).never_says("inner");
        }
    }
    shop.ok("--as vi export").says("not the whole policy");
    shop.run("--as vi diff --fail-on widening").exits(1);
    shop.ok("history --json").says("servers.b").never_says("inner");
    shop.ok("export").says("inner.example.com").says("inner-other");
    shop.ok("diff").says("inner.example.com");
}
