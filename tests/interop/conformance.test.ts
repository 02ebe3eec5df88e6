// The official suite's scenarios for a server that offers only tools.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { test } from "node:test";
import { execute, file, installed, Project } from "./project.ts";

const calls = ["simple-text", "image", "audio", "embedded-resource", "mixed-content", "error", "with-progress"];
const shared = [
  "tools-list",
  ...calls.map((kind) => `tools-call-${kind}`),
  "dns-rebinding-protection",
  "server-sse-multiple-streams",
];
const scenarios = {
  "2025-11-25": [...shared, "server-initialize", "ping"],
  "2026-07-28": [...shared, "server-stateless"],
};

/** The suite cannot send a header, so this adds the key. All else passes as it is, `Host` included. */
async function withKey(project: Project, url: string, key: string): Promise<string> {
  const relay = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${key}` };
    const onward = request(url, { method: incoming.method, headers, agent: false }, (answer) => {
      outgoing.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.pipe(outgoing);
    });
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward).on("error", () => outgoing.destroy());
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  project.atEnd(async () => relay.close().closeAllConnections());
  return `http://127.0.0.1:${(relay.address() as AddressInfo).port}/mcp`;
}

for (const [revision, names] of Object.entries(scenarios)) {
  test(`conformance at ${revision}`, async (context) => {
    const project = await Project.create(context);
    await project.run("server", "add", "s", "--prefix", "", "--", process.execPath, file("conformance-server.ts"));
    const key = await project.trust();
    const url = await withKey(project, await project.serve(), key);
    for (const scenario of names) {
      await context.test(scenario, async () => {
        const flags = ["--url", url, "--spec-version", revision, "--scenario", scenario];
        const { exit, stdout, stderr } = await execute([installed("conformance"), "server", ...flags]);
        assert.ok(exit === 0 && /Passed: [1-9]\d*\/\d+, 0 failed, 0 warnings/.test(stdout), stdout + stderr);
      });
    }
  });
}
