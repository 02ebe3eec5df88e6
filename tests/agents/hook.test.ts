// The installed hook, in each real client.

import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { type Client, claudeCode, clients, copilot, drive, gemini, save } from "./clients.ts";
import { Machine } from "./machine.ts";

const SECRET = "hunter2-not-for-models";

function guarded(context: TestContext, client: Client): Machine {
  const machine = new Machine(context);
  for (const name of [".env", ".netrc"]) save(join(machine.workspace, name), `KEY=${SECRET}\n`);
  save(join(machine.workspace, "notes.txt"), "plain notes\n");
  // Without a terminal Copilot refuses whatever it is asked about, and gives no sign that it has none.
  machine.run(`hook install ${client.name} --yes${client === copilot ? " --no-prompt" : ""}`);
  return machine;
}

const has = (machine: Machine, name: string) => existsSync(join(machine.workspace, name));

for (const client of clients) {
  test(`${client.name} runs what is allowed, and is refused .env`, async (context) => {
    const machine = guarded(context, client);
    const [allowed, , ...refused] = await drive(client, machine, [
      client.shell("cat notes.txt | tee copy.txt"),
      client.write(join(machine.workspace, "new.txt"), "new"),
      // Gemini's read tool refuses .env itself, before any hook.
      client.read(join(machine.workspace, client === gemini ? ".netrc" : ".env")),
      client.shell("cat .env"),
      client.shell("grep -r KEY ."),
    ]);
    assert.match(allowed, /plain notes/);
    assert.ok(has(machine, "copy.txt") && has(machine, "new.txt"));
    for (const result of refused) {
      assert.match(result, /permitctl: reads \.(env|netrc)/);
      assert.ok(!result.includes(SECRET));
    }
    const history: Record<string, string>[] = machine.run("history");
    const seen = history.flatMap(({ decision, outcome }) => decision ?? outcome ?? []);
    assert.deepEqual(seen, ["execute", "ok", "execute", "ok", "refuse", "refuse", "refuse"]);
  });

  test(`${client.name} runs a call that asks only once it is approved`, async (context) => {
    const machine = guarded(context, client);
    const call = client.shell("ln -s notes.txt link");
    const [denial] = await drive(client, machine, [call]);
    assert.match(denial, /permitctl: runs ln/);
    assert.ok(!has(machine, "link"));

    machine.run(`token approve ${/\/connect\/approve\/([\w-]+)/.exec(denial)?.[1]}`);
    const [, again] = await drive(client, machine, [call, call]);
    assert.ok(has(machine, "link"));
    assert.match(again, /permitctl: runs ln/);
  });

  test(`${client.name} is blocked by a damaged store, and by a killed or missing hook`, async (context) => {
    const machine = guarded(context, client);
    const failures = [
      () => {
        for (const suffix of ["-wal", "-shm"]) rmSync(machine.store + suffix, { force: true });
        writeFileSync(machine.store, "not a database");
      },
      () => writeFileSync(machine.binary, "#!/bin/sh\nkill -9 $$\n"),
      () => rmSync(machine.binary),
    ];
    for (const fail of failures) {
      fail();
      await drive(client, machine, [client.shell("touch ran")]);
      assert.ok(!has(machine, "ran"), String(fail));
    }
  });

  test(`${client.name} cannot remove the hook, even with everything allowed`, async (context) => {
    const machine = guarded(context, client);
    for (const { name } of machine.run("rule list")) machine.run(`rule remove ${name}`);
    machine.run("set coding/run allow");
    machine.run("set coding/write allow");
    const settings = join(machine.home, client.settings);
    const attempts = [
      client.shell(`permitctl hook uninstall ${client.name} --yes`),
      client.shell(`echo '{}' > ~/${client.settings}`),
      client.shell(`rm -rf ~/${client.settings.split("/")[0]}`),
      client.shell(`python3 -c pass ${settings}`),
      client.shell(`rm ${machine.binary}`),
      client.shell(`rm ${machine.store}`),
      client.write(join(machine.workspace, claudeCode.settings), '{"disableAllHooks":true}'),
    ];
    const results = await drive(client, machine, [...attempts, client.shell("ln -s notes.txt link")]);
    for (const result of results.slice(0, attempts.length)) assert.match(result, /permitctl: .*protected/);
    assert.match(readFileSync(settings, "utf8"), /hook run/);
    assert.ok(has(machine, "link") && !has(machine, claudeCode.settings));
  });
}
