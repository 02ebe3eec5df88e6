//! A server's secrets: found however they are written, and masked in its errors.

use crate::client::words;
use crate::fixture::Remote;
use crate::rig::{Rig, tools, with};
use data_encoding::BASE64;
use permitctl::credentials::ServerSetup;
use permitctl::policy::{Server, Transport};
use serde_json::json;

/// The end of a `server add` line. `PLAIN` is found by a name or its place, and each of the others by its randomness.
const SPELLINGS: [&str; 50] = [
    "--env 'DATABASE_URL=postgres://app:PLAIN@${DB_HOST}/db' -- x",
    "--env 'A=${B}PLAIN' -- x",
    "--env 'A=${B:-PLAIN}' -- x",
    "--url https://a.example --header 'X-Team=${TEAM} PLAIN'",
    "--url https://a.example/HEX/mcp",
    "--url https://a.example/api/mcp/s/MIXED/mcp",
    "--url https://a.example/mcp/UUID",
    "--url https://LOWER.a.example/mcp",
    "--url https://a.example/mcp?MIXED",
    "--url https://a.example/mcp#access_token=PLAIN",
    "--url https://a.example/token/PLAIN/mcp",
    "--url 'https://me:PLAIN@${HOST}/mcp'",
    "--url '${BASE}/mcp?k=PLAIN${SUFFIX}'",
    "--url 'https://a.example/mcp?k=${K:-PLAIN}'",
    "-- docker run --env=GITHUB_TOKEN=PLAIN image",
    "-- docker run -e GITHUB_TOKEN=PLAIN image",
    "-- docker run -eDB_PASS=PLAIN image",
    "-- x 'Server=db;Password=PLAIN'",
    "-- x 'Server=db; Pwd=two PLAIN;Database=shop'",
    "-- x '--connection=Server=db;Password={a;PLAIN}'",
    "-- x 'host=db password=PLAIN user=app'",
    r#"-- x --config '{"region":"eu","apiKey":"PLAIN","n":1}'"#,
    r#"-- x --config '{"a": {"client_secret" : "a\"b PLAIN"}}'"#,
    r#"-- x --config '"{\"url\":\"https://a.example\",\"token\":\"PLAIN\"}"'"#,
    r#"-- x --config '{"auth":{"user":"me","word":"PLAIN"}}'"#,
    r#"-- x --config '{"args":["--api-key","PLAIN"]}'"#,
    r#"-- x --config '{"id":"MIXED"}'"#,
    "-- cmd /c 'set API_KEY=PLAIN&& npx server'",
    r#"-- cmd /c 'set "API_KEY=two PLAIN" && npx server'"#,
    "-- cmd /c 'npx server --token PLAIN --verbose'",
    "-- cmd /c 'npx server --id HEX --verbose'",
    r#"-- pwsh -c '$env:TOKEN = "PLAIN"; server'"#,
    r#"-- sh -c 'exec remote --header "Authorization: Bearer PLAIN"'"#,
    "-- sh -c 'remote https://a.example/?k=PLAIN --verbose'",
    "-- sh -c 'curl -u me:PLAIN a.example'",
    "-- x '--header=Authorization: Bearer PLAIN'",
    "-- x --header 'X-Who: Bearer PLAIN'",
    "-- x --pass -PLAIN",
    "-- x --user me:PLAIN",
    "-- x /password:PLAIN",
    "-- x -Ddb.password=PLAIN",
    "-- x '<password>PLAIN</password>'",
    "-- x 'app:PLAIN@tcp(db:3306)/shop'",
    "-- x postgres://app:a/PLAIN@db/shop",
    "-- x 'jdbc:sqlserver://db;user=app;password=PLAIN'",
    "-- x '--api-key=${PREFIX}PLAIN'",
    "-- x '${API_TOKEN:-PLAIN}'",
    "-- x MIXED",
    "-- x -k sk-proj-MIXED",
    "-- x -s BASE64",
];

const VALUES: [(&str, &str); 6] = [
    ("PLAIN", "hunter22"),
    ("HEX", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"),
    ("MIXED", "q7ZkT2mWx9LpR4vNc8HbY3sJd6FgA1eU5oKiM0tX"),
    ("LOWER", "k3v9x2m7q4w8z1p6t5r0b8n2"),
    ("UUID", "123e4567-e89b-12d3-a456-426614174000"),
    ("BASE64", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzq81LmnoPq"),
];

#[test]
fn no_spelling_of_a_secret_reaches_any_output() {
    let rig = Rig::new();
    let mut outputs = Vec::new();
    for (number, spelling) in SPELLINGS.iter().enumerate() {
        let line = VALUES.iter().fold((*spelling).to_owned(), |line, (name, value)| line.replace(name, value));
        outputs.push(rig.ok(&format!("server add s{number} --no-sync {line}")).says("in clear"));
    }
    rig.write("empty.toml", "version = 1");
    outputs
        .extend(["export", "server list", "history --json --limit 1000", "diff empty.toml"].map(|line| rig.ok(line)));
    for run in outputs {
        let lines = run.stdout.lines().chain(run.stderr.lines());
        let shows_part = |line: &&str| {
            VALUES.iter().any(|(_, value)| line.contains(&value[..8]) || line.contains(&value[value.len() - 8..]))
        };
        assert_eq!(Vec::from_iter(lines.filter(shows_part)), [""; 0]);
    }
    rig.write("permitctl.toml", rig.ok("export").stdout);
    assert_eq!(rig.json("apply --yes")["changes"], json!([]));
}

fn concealed(command: Vec<String>) -> (ServerSetup, Transport) {
    let transport = Transport::Stdio { command, env: Default::default(), cwd: None };
    let mut server = ServerSetup::from(Server { transport: Some(transport.clone()), ..Server::default() });
    server.conceal();
    (server, transport)
}

#[test]
fn what_is_hidden_still_reaches_the_server_as_it_was_written() {
    for spelling in SPELLINGS.iter().filter(|spelling| !spelling.contains("${")) {
        let (server, written) = concealed(shlex::split(spelling).unwrap());
        assert_eq!(server.reveal(|_| None), Ok(Some(written)));
    }
}

#[test]
fn random_keys_are_found_whatever_their_alphabet() {
    let mut random = fastrand::Rng::with_seed(7);
    let (lower, upper, digits) = ("abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789");
    let alphabets = [
        &["abcdef", digits][..],
        &[lower],
        &[upper, digits],
        &[lower, upper, digits, "-_"],
        &[lower, upper, digits, "+/"],
    ];
    for alphabet in alphabets.map(<[&str]>::concat) {
        let is_missed = |_: &usize| {
            let key: String =
                (0..40).filter_map(|_| random.choice(alphabet.as_bytes()).map(|byte| *byte as char)).collect();
            concealed(vec!["x".into(), key]).0.secrets.is_empty()
        };
        let missed = (0..1_000).filter(is_missed).count();
        assert!(missed <= 2, "{missed} of 1,000 from {alphabet}");
    }
}

#[test]
fn ordinary_commands_stay_readable() {
    let commands = [
        "npx -y @modelcontextprotocol/server-sequential-thinking@2025.11.25 /srv/docs ~/Projects/myShopFrontend",
        "uvx awslabs.aws-documentation-mcp-server@latest --from git+https://github.com/acme/auth-server@9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "docker run -i --rm -u 1000:1000 -e GITHUB_TOKEN -v /srv/keys:/data ghcr.io/acme/auth:1.2.3",
        "docker run node:22@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "/nix/store/9krlzvny65gdc8s7kpb6lkx8cd02c25b-nodejs-22.1.0/bin/node target/x86_64-unknown-linux-gnu/server.js",
        r"'C:\Users\Dana\AppData\Local\Programs\Python312\python.exe' -m mcp_server_time --local-timezone=America/New_York",
        "deno run npm:@acme/server@1.2.3 --max-tokens 4000 --port 8080 https://raw.githubusercontent.com/acme/tools/main/mod.ts",
        "ssh me@auth.example.com /tmp/123e4567-e89b-12d3-a456-426614174000/run postgres://db:5432/shop",
        r#"x '{"region":"eu-central-1","readOnly":true}' --token '${TOKEN}' 'Authorization: Bearer ${TOKEN}'"#,
    ];
    for command in commands {
        let (server, written) = concealed(shlex::split(command).unwrap());
        assert_eq!(server.server.transport, Some(written));
    }
}

#[test]
fn a_servers_secrets_are_masked_in_its_errors() {
    let rig = Rig::new();
    let secret = "fake/\"456\" é+z";
    let flags = format!("--env 'KEY={secret}' --env 'DB=postgres://app:fake-789@${{HOST:-db}}/x' --env FORMAT=text");
    rig.add("s", &tools(&["t"]), &flags);
    rig.trust();
    let forms = [
        secret.to_owned(),
        r#"{"key":"fake\/\"456\" \u00e9+z"}"#.to_owned(),
        "fake%2f%22456%22%20%C3%A9%2Bz".to_owned(),
        "fake%2F%22456%22+%C3%A9%2Bz".to_owned(),
        BASE64.encode(secret.as_bytes()),
        "the password fake-789 is wrong".to_owned(),
    ];
    let mut client = rig.client();
    for form in forms {
        let failure = json!({ "content": [{ "type": "text", "text": format!("no: {form}.") }], "isError": true });
        let result = client.call("s__t", json!({ "do": "result", "json": failure.to_string() }));
        assert!(words(&result).contains("[secret]") && !words(&result).contains("fake"), "{result}");
        assert_eq!(result["content"][0]["type"], "text");
    }
    rig.script(
        "s",
        &with(tools(&["t"]), "error", json!({ "code": 1, "message": secret, "data": { "sent": [secret] } })),
    );
    let error = client.ask("tools/call", json!({ "name": "s__t" }))["error"].take();
    assert_eq!(error, json!({ "code": 1, "message": "[secret]", "data": { "sent": ["[secret]"] } }));
}

#[test]
fn a_remote_servers_login_is_masked_as_the_header_that_it_became() {
    let rig = Rig::new();
    let error =
        json!({ "code": 1, "message": format!("bad Basic {}, Bearer fake-456", BASE64.encode(b"me:fake@789")) });
    let remote = Remote::start(rig.script("s", &with(tools(&["t"]), "error", error)));
    let url = remote.url.replace("//", "//me:fake%40789@");
    rig.ok(&format!("server add s --url {url} --header 'X-Key=Bearer fake-456'"));
    rig.trust();
    assert_eq!(
        rig.client().ask("tools/call", json!({ "name": "s__t" }))["error"]["message"],
        "bad Basic [secret], [secret]"
    );
}
