// A store, its people and a browser, for one test.

const assert = require("node:assert/strict");
const { spawn, spawnSync } = require("node:child_process");
const { createHmac } = require("node:crypto");
const { once } = require("node:events");
const { mkdtempSync, rmSync } = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const { CHROMIUM, PERMITCTL, SCREENS } = process.env;
const PASSWORD = "a few unrelated words";
const SIZES = { phone: { width: 360, height: 740 }, laptop: { width: 1280, height: 800 } };

function launch() {
  const quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath: CHROMIUM, args: quiet });
}

/** What an authenticator shows now, by RFC 6238. */
function totp(key) {
  const bits = key.replace(/./g, (letter) => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".indexOf(letter).toString(2).padStart(5, "0"));
  const seed = Buffer.from(bits.match(/.{8}/g).map((byte) => parseInt(byte, 2)));
  const step = Buffer.alloc(8);
  step.writeBigUInt64BE(BigInt(Math.floor(Date.now() / 30_000)));
  const mac = createHmac("sha1", seed).update(step).digest();
  return String((mac.readUInt32BE(mac[19] & 15) & 0x7fffffff) % 1e6).padStart(6, "0");
}

class World {
  /** The project `shop`, owned by `alice`. All of it is cleared away when the test ends. */
  constructor(test, browser) {
    this.browser = browser;
    this.folder = mkdtempSync(join(tmpdir(), "permitctl-"));
    this.env = { PATH: process.env.PATH, HOME: this.folder, PERMITCTL_STORE: this.path("store.db") };
    this.endings = [];
    test.after(async () => {
      await Promise.all(this.endings.map((end) => end()));
      rmSync(this.folder, { recursive: true });
    });
    this.run(["init", "shop", "--owner", "alice"]);
    this.alice = this.enroll("alice");
  }

  path(name) {
    return join(this.folder, name);
  }

  run(words, { exit = 0, input = "" } = {}) {
    const done = spawnSync(PERMITCTL, ["--json", ...words], { env: this.env, input, encoding: "utf8" });
    assert.equal(done.status, exit, `${words.join(" ")}\n${done.stdout}${done.stderr}`);
    return done.stdout && JSON.parse(done.stdout);
  }

  enroll(name) {
    const { setupKey, recoveryCodes } = this.run(["--as", name, "enroll", "--password-stdin"], { input: PASSWORD });
    this.run(["--as", name, "enroll", "--code", recoveryCodes.pop()]);
    return { name, setupKey, spare: () => recoveryCodes.pop() };
  }

  connect(name, mode) {
    this.run(["connection", "add", name, "--mode", mode, "--code", this.alice.spare()]);
  }

  /** The link of a call that waits for a signature, or with `exit` 5, for a grant. */
  ask(tool, connection, args = {}, exit = 4) {
    return this.run(["guard", tool, "--connection", connection, "--args", JSON.stringify(args)], { exit }).approvalUrl;
  }

  /** Serves the store, and makes new links lead there. */
  async serve() {
    const server = spawn(PERMITCTL, ["serve", "--json", "--listen", "127.0.0.1:0"], { env: this.env });
    this.endings.push(() => server.kill() && once(server, "exit"));
    const { url } = JSON.parse(await once(server.stdout, "data"));
    this.run(["project", "set", "public_url", url]);
    return url;
  }

  /** A tab in a browser of its own, with no cookies. */
  async tab(options = {}) {
    const context = await this.browser.newContext({ viewport: SIZES.laptop, ...options });
    context.setDefaultTimeout(15_000);
    this.endings.push(() => context.close());
    return context.newPage();
  }

  /** Opens a link in a new browser, and signs in on the way. */
  async open(link, person, options) {
    const page = await this.tab(options);
    await page.goto(link);
    await signIn(page, person.name, { recovery: person.spare() });
    return page;
  }
}

async function signIn(page, name, { code, recovery }) {
  await page.getByLabel("Name", { exact: true }).fill(name);
  await page.getByLabel("Password").fill(PASSWORD);
  await (code ? page.getByLabel("Code from your authenticator").fill(code) : giveRecoveryCode(page, recovery));
  await press(page, "Sign in");
}

async function giveRecoveryCode(page, code) {
  await page.getByText("Use a recovery code").click();
  await page.getByLabel("Recovery code").fill(code);
}

/** Presses a button or follows a link, and waits for the page that comes of it. */
async function press(page, name, role = "button") {
  await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name, exact: role === "button" }).click()]);
}

async function says(page, ...parts) {
  const text = await page.locator("main").innerText();
  for (const part of parts) assert.ok(text.includes(part), `no "${part}" in:\n${text}`);
}

/** At both widths, light and dark: nothing for axe-core to find, nothing sticking out, and a screenshot. */
async function inspect(page, name) {
  const fetched = await page.evaluate(() => performance.getEntriesByType("resource").map((entry) => entry.name));
  assert.deepEqual(fetched.filter((url) => new URL(url).origin !== new URL(page.url()).origin), []);
  assert.equal(await page.locator('script:not([src="/key.js"])').count(), 0);
  await page.evaluate(axe.source);
  for (const [size, viewport] of Object.entries(SIZES)) {
    for (const colorScheme of ["dark", "light"]) {
      await page.setViewportSize(viewport);
      await page.emulateMedia({ colorScheme });
      const view = `${name}-${size}-${colorScheme}`;
      await page.screenshot({ path: join(SCREENS, `${view}.png`), fullPage: true, caret: "initial" });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width, view);
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
      assert.deepEqual(violations.map(({ id, nodes }) => `${view}: ${id}: ${nodes[0].html}`), []);
    }
  }
}

module.exports = { PASSWORD, World, giveRecoveryCode, inspect, launch, press, says, signIn, totp };
