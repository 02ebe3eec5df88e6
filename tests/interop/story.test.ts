// The whole story on the real filesystem server, for each client on each transport.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Assistant, clients, type Result } from "./clients.ts";
import { installed, Project } from "./project.ts";

function tokenOf(result: Result, error: string): string {
  const fields = result._meta?.["dev.permitctl/decision"];
  assert.equal(result.isError, true);
  assert.equal(fields?.error, error, JSON.stringify(result));
  assert.ok(result.content[0].text?.includes(String(fields.approvalUrl)));
  return String(fields.token);
}

async function announced(assistant: Assistant, change: () => Promise<unknown>) {
  const before = await assistant.changes?.();
  await change();
  for (let tries = 0; assistant.changes && (await assistant.changes()) === before; tries++) {
    assert.ok(tries < 200, "the client never heard that its list changed");
    await sleep(50);
  }
}

for (const [name, connect] of Object.entries(clients)) {
  for (const transport of ["stdio", "HTTP"]) {
    test(`${name}, on ${transport}`, async (context) => {
      const project = await Project.create(context);
      const docs = join(project.folder, "docs");
      const write = { path: join(docs, "new.txt"), content: "signed for" };
      mkdirSync(docs);
      writeFileSync(join(docs, "old.txt"), "hello");
      await project.run("server", "add", "files", "--", process.execPath, installed("mcp-server-filesystem"), docs);
      await project.run("classify", "files", "--from-hints", "--yes");
      const { key } = await project.withCode("connection", "add", "laptop", "--mode", "read-only");
      const headers = { Authorization: `Bearer ${key}` };
      const assistant = await connect(
        project,
        transport === "stdio" ? await project.stdio() : { url: await project.serve(), headers },
      );

      const listed = await assistant.list();
      assert.ok(listed.includes("files__read_text_file") && !listed.includes("files__write_file"));
      assert.equal(
        (await assistant.call("files__read_text_file", { path: join(docs, "old.txt") })).content[0].text,
        "hello",
      );

      // The Inspector will not call a tool that is not listed, so it asks as a model would.
      const grant = name.startsWith("Inspector")
        ? String((await assistant.call("request_permissions", { tool: "files__write_file" })).structuredContent?.token)
        : tokenOf(await assistant.call("files__write_file", write), "permission_required");
      await announced(assistant, () => project.withCode("token", "approve", grant));
      assert.ok((await assistant.list()).includes("files__write_file"));

      const token = tokenOf(await assistant.call("files__write_file", write), "signature_required");
      await project.withCode("token", "approve", token);
      assert.ok(!existsSync(write.path));
      assert.ok(!(await assistant.call("run_approved", { token })).isError);
      assert.equal(readFileSync(write.path, "utf8"), write.content);
      rmSync(write.path);
      assert.equal((await assistant.call("run_approved", { token })).isError, true);
      assert.ok(!existsSync(write.path), "it is written once");

      await announced(assistant, () => project.run("set", "mcp:files:write_file", "off"));
      assert.ok(!(await assistant.list()).includes("files__write_file"));
      assert.equal((await project.run("history", "verify")).ok, true);
    });
  }
}
