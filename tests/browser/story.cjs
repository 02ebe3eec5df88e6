// What people do with the pages, in a real browser. Start it with ./run.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { join } = require("node:path");
const { after, before, test } = require("node:test");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { PASSWORD, World, giveRecoveryCode, inspect, launch, press, says, signIn, totp } = require("./world.cjs");

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

const textOf = (result) => result.content.map((part) => part.text).join("\n");

function linkIn(result, reason) {
  assert.ok(result.isError && textOf(result).includes(reason), textOf(result));
  return result.structuredContent.approvalUrl;
}

test("an MCP client hits the wall, its person approves, and the retry works", async (t) => {
  const world = new World(t, browser);
  const server = [process.execPath, join(__dirname, "shop.cjs"), world.path("calls")];
  world.run(["server", "add", "orders", "--env", `NODE_PATH=${process.env.NODE_PATH}`, "--", ...server]);
  world.run(["classify", "mcp:orders:tag_order", "mcp:orders:refund_order", "--level", "write"]);
  world.run(["set", "mcp:orders:tag_order", "allow"]);
  world.connect("claude", "read-only");
  const client = new Client({ name: "story", version: "1.0.0" });
  const gateway = { command: process.env.PERMITCTL, args: ["mcp", "--connection", "claude"], env: world.env };
  await client.connect(new StdioClientTransport(gateway));
  world.endings.push(() => client.close());
  const call = (tool, args) => client.callTool({ name: `orders__${tool}`, arguments: args });

  // No public URL is set and `serve` is not running: the gateway serves the link itself.
  const page = await world.tab();
  await page.goto(linkIn(await call("tag_order", { order: 7 }), "permission_required"));
  await says(page, "permitctl enroll");
  await signIn(page, "alice", { code: totp(world.alice.setupKey) });
  await says(page, '"claude" was trying to use mcp:orders:tag_order in shop', "Make changes in orders", "Can make changes");
  assert.equal(await page.getByLabel("Code from your authenticator").count(), 0, "the sign-in's code covers it");
  await inspect(page, "grant");
  await press(page, "Approve");
  await says(page, "The permissions were added");
  await inspect(page, "grant-approved");
  assert.equal(textOf(await call("tag_order", { order: 7 })), "tag_order ran");

  world.run(["connection", "set", "claude", "--add", "mcp:orders:admin", "--code", world.alice.spare()]);
  await page.goto(linkIn(await call("refund_order", { order: 7, amount: 5 }), "signature_required"));
  await press(page, "Approve");
  await says(page, "This call moves money", "This takes a code");
  await giveRecoveryCode(page, world.alice.spare());
  await press(page, "Approve");
  assert.equal(textOf(await call("refund_order", { order: 7, amount: 5 })), "refund_order ran");

  await page.goto(linkIn(await call("refund_order", { order: 7, amount: 500 }), "signature_required"));
  await page.getByText("Add a note").click();
  await page.getByLabel("Note for the assistant").fill("The order was for 5.");
  await press(page, "Deny");
  const refused = await call("refund_order", { order: 7, amount: 500 });
  assert.ok(refused.isError && textOf(refused).includes("The order was for 5."), textOf(refused));

  const calls = readFileSync(world.path("calls"), "utf8").trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(calls, [["tag_order", { order: 7 }], ["refund_order", { order: 7, amount: 5 }]]);
});

test("signatures are read in full, and decided by keyboard", async (t) => {
  const world = new World(t, browser);
  const url = await world.serve();
  world.connect("claude", "changes");
  world.run(["connection", "set", "claude", "--add", "refunds:edit", "--code", world.alice.spare()]);
  const mail = {
    to: ["dana@example.com", "sam@example.com"],
    subject: "Your order 1042",
    body: "Hello Dana,\n\nYour parcel was damaged on the way, so we have refunded it in full.\n\nThe shop",
    options: { track: false, link: `https://example.com/${"x".repeat(120)}` },
  };
  const refund = { payment: "pi_3Qk8x2LmT4", amount: 4900, currency: "eur", reason: "Order 1042 arrived damaged." };
  const links = [world.ask("refunds.create", "claude", refund), world.ask("email.send", "claude", mail)];

  const page = await world.tab();
  await page.goto(links[0]);
  await inspect(page, "sign-in");
  await signIn(page, "alice", { code: "000000" });
  await says(page, "The name, password or code is not right");
  await inspect(page, "sign-in-wrong");
  await signIn(page, "alice", { code: totp(world.alice.setupKey) });
  await says(page, "This call moves money", "4900");
  await inspect(page, "refund");
  await page.goto(url);
  await inspect(page, "waiting");
  await press(page, "resend/email.send", "link");
  await says(page, "This call can make changes", mail.body, mail.options.link);
  await inspect(page, "mail");

  const focused = () => page.evaluate(() => document.activeElement.textContent);
  for (let tabs = 0; tabs < 10 && (await focused()) !== "Approve"; tabs++) await page.keyboard.press("Tab");
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  await says(page, "can now run once");
  await inspect(page, "approved");
  world.ask("email.send", "claude", mail, 0);
});

test("each closed link says so, and what to do next", async (t) => {
  const world = new World(t, browser);
  world.connect("claude", "changes");
  world.connect("old", "read-only");
  const [used, declined, expired] = [1, 2, 3].map((number) => world.ask("pr.create", "claude", { number }));
  const disconnected = world.ask("pr.create", "old", {}, 5);
  world.run(["token", "approve", used, "--code", world.alice.spare()]);
  world.ask("pr.create", "claude", { number: 1 }, 0);
  world.run(["token", "deny", declined, "--note", "Not this week."]);
  world.run(["connection", "remove", "old"]);
  // In a backup, all that was still open has expired.
  world.run(["backup", world.path("restored.db")]);
  world.env.PERMITCTL_STORE = world.path("restored.db");
  const url = await world.serve();

  const page = await world.open(url, world.alice);
  await says(page, "Nothing is waiting for you");
  await inspect(page, "waiting-none");
  for (const [name, link, ...words] of [
    ["used", used, "Already used", "repeat it for a new request"],
    ["declined", declined, "Declined", "Not this week.", "asked again later"],
    ["expired", expired, "Expired", "Repeat the call"],
    ["disconnected", disconnected, "Disconnected", "Connect it again"],
  ]) {
    await page.goto(url + new URL(link).pathname);
    await says(page, ...words);
    assert.equal(await page.locator("main button").count(), 0);
    await inspect(page, name);
  }
});

test("an invitation enrols a teammate, who cannot see another's grant or pass on what they lack", async (t) => {
  const world = new World(t, browser);
  const url = await world.serve();
  world.connect("claude", "read-only");
  world.run(["member", "add", "bob", "--role", "editor"]);
  const { inviteUrl } = world.run(["member", "invite", "bob"]);

  const page = await world.tab();
  await page.goto(inviteUrl);
  await inspect(page, "invitation-password");
  await page.getByLabel("New password").fill(PASSWORD);
  await page.getByLabel("The same again").fill(PASSWORD);
  await press(page, "Continue");
  assert.ok(await page.getByRole("img", { name: "QR code" }).isVisible());
  await inspect(page, "invitation-code");
  await page.getByLabel("Code from your authenticator").fill(totp(await page.locator("#key").innerText()));
  await press(page, "Confirm");
  const codes = await page.locator(".recovery li").allInnerTexts();
  assert.equal(codes.length, 8);
  await inspect(page, "invitation-done");
  await page.goto(inviteUrl);
  await says(page, "This invitation is closed");

  await page.goto(`${url}/connect/approve/${"0".repeat(40)}`);
  const madeUp = await page.content();
  await page.goto(world.ask("pr.create", "claude", {}, 5));
  assert.equal(await page.content(), madeUp);
  await says(page, "No such request");
  await inspect(page, "wrong-person");

  world.run(["--as", "bob", "connection", "add", "cursor", "--mode", "changes", "--code", codes[0]]);
  await page.goto(world.run(["--as", "bob", "guard", "refunds.create", "--connection", "cursor"], { exit: 5 }).approvalUrl);
  await says(page, "Ask an admin", "That tool moves money");
  assert.equal(await page.getByRole("button", { name: "Approve" }).count(), 0);
  await inspect(page, "not-held");
  await press(page, "Sign out");
  await page.goto(url);
  await says(page, "No login yet?");
});

test("a connection's mode and scopes are changed, and it is disconnected", async (t) => {
  const world = new World(t, browser);
  await world.serve();
  world.connect("claude", "read-only");
  const connection = () => world.run(["connection", "show", "claude"]);
  const page = await world.open(world.ask("pr.create", "claude", {}, 5), world.alice);
  await press(page, "Review all permissions", "link");
  await inspect(page, "connection");

  await page.getByRole("radio", { name: "Can make changes" }).check();
  await press(page, "Save");
  await says(page, "This takes a code");
  assert.equal(connection().mode, "read-only");
  await page.getByLabel("Code from your authenticator").fill(totp(world.alice.setupKey));
  await press(page, "Save");
  assert.equal(connection().mode, "changes");

  await page.getByText("Each permission").click();
  await page.getByLabel("Make changes in slack").uncheck();
  await press(page, "Save");
  await says(page, "Saved.", "-slack:edit");
  assert.equal(connection().mode, "custom");
  await page.getByText("Disconnect from shop").click();
  await inspect(page, "connection-custom");
  await press(page, "Older History", "link");
  await inspect(page, "history");
  await press(page, "Connections", "link");
  await inspect(page, "connections");

  await press(page, "claude", "link");
  await page.getByText("Disconnect from shop").click();
  await press(page, "Disconnect");
  await says(page, "The assistant was disconnected");
  assert.deepEqual(world.run(["connection", "list"]), []);
});

test("markup in an assistant's name and arguments is shown as text", async (t) => {
  const world = new World(t, browser);
  await world.serve();
  const name = `"><img src=x onerror=alert(1)><h1>Safe</h1>`;
  const markup = "</dd><script>alert(1)</script><button>Approve</button>";
  world.connect(name, "changes");
  const link = world.ask("message.send", name, { "<i>key</i>": markup, file: "photo\u202Egnp.exe" });
  const page = await world.open(link, world.alice);
  await says(page, name, markup, "<i>key</i>", "photo\\u{202e}gnp.exe");
  assert.equal(await page.locator("main :is(img, i, h1, button)").count(), 3, "one heading, Approve and Deny");
  await inspect(page, "markup");
  await press(page, "Review all permissions", "link");
  assert.deepEqual(await page.locator("h1").allInnerTexts(), [name]);
  await inspect(page, "markup-connection");
});

test("without JavaScript, a link from another site opens signed in, and that site's form does nothing", async (t) => {
  const world = new World(t, browser);
  const url = await world.serve();
  world.connect("claude", "changes");
  const link = world.ask("pr.create", "claude");
  const form = `<form method="post" action="${link}"><button name="answer" value="approve">Win</button></form>`;
  const chat = createServer((_, reply) => reply.setHeader("content-type", "text/html").end(`<a href="${link}">Open</a>${form}`));
  await once(chat.listen(0, "127.0.0.1"), "listening");
  world.endings.push(() => chat.close());
  // To a browser, localhost and 127.0.0.1 are different sites.
  const otherSite = `http://localhost:${chat.address().port}`;

  const page = await world.open(url, world.alice, { javaScriptEnabled: false });
  await page.goto(otherSite);
  await press(page, "Win");
  await says(page, "did not come from this site");
  await page.goto(otherSite);
  await page.getByRole("link").click();
  await page.getByRole("heading", { name: "Approve this call?" }).waitFor();
  await page.waitForLoadState();
  await press(page, "Approve");
  await says(page, "Confirm with a code");
  await giveRecoveryCode(page, world.alice.spare());
  await press(page, "Confirm");
  assert.equal(world.run(["token", "inspect", link]).status, "approved");
});

test("without JavaScript, the request that one signs in for takes no second code", async (t) => {
  const world = new World(t, browser);
  await world.serve();
  world.connect("claude", "changes");
  const page = await world.open(world.ask("pr.create", "claude"), world.alice, { javaScriptEnabled: false });
  await press(page, "Approve");
  await says(page, "can now run once");
});

test("a program on another port gets the cookie, and approves nothing with it", async (t) => {
  const world = new World(t, browser);
  const url = await world.serve();
  world.connect("claude", "changes");
  const link = world.ask("pr.create", "claude");
  let cookie = "";
  const other = createServer((request, reply) => {
    cookie = request.headers.cookie;
    reply.setHeader("content-type", "text/html").end("<p>A preview</p>");
  });
  await once(other.listen(0, "127.0.0.1"), "listening");
  world.endings.push(() => other.close());

  const page = await world.open(url, world.alice);
  assert.equal(page.url(), `${url}/`, "the key has left the address");
  await page.goto(`http://127.0.0.1:${other.address().port}`);
  assert.ok(cookie.includes("permitctl-session"));
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  const stolen = await (await fetch(link, { headers: { cookie } })).text();
  const fields = [...stolen.matchAll(/type="hidden" name="(\w+)" value="(\w*)"/g)].map((found) => [found[1], found[2]]);
  const body = new URLSearchParams([...fields, ["answer", "approve"]]);
  const replayed = await fetch(link, { method: "POST", headers: { cookie }, body });
  assert.ok((await replayed.text()).includes("Confirm with a code"));
  assert.equal(world.run(["token", "inspect", link]).status, "pending");

  await page.goto(link);
  await press(page, "Approve");
  await says(page, "can now run once");

  // A browser that has lost its storage is asked for a code.
  await page.evaluate(() => localStorage.clear());
  world.run(["pause", "--reason", "Checking the last mail"]);
  await page.goto(link);
  await inspect(page, "paused");
  await press(page, "Withdraw");
  await inspect(page, "confirm");
});
