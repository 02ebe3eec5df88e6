// Real servers: what a client gets through the gateway is what it gets without it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { sdk1, type Target } from "./clients.ts";
import { execute, file, installed, Project } from "./project.ts";

type Call = { name: string; arguments?: Record<string, unknown> };

async function compare(project: Project, server: Target, calls: Call[]) {
  await project.run(
    "server",
    "add",
    "s",
    "--prefix",
    "",
    ...("url" in server ? ["--url", server.url] : ["--", server.command, ...server.args]),
  );
  await project.trust();
  const [direct, guarded] = [await sdk1(project, server), await sdk1(project, await project.stdio())];
  const tools = (await direct.listTools()).tools;
  assert.deepEqual(new Set((await guarded.listTools()).tools.slice(4)), new Set(tools));
  for (const call of calls) {
    // A server that speaks both styles is modern with the gateway, and then adds these two.
    const { _meta, resultType: _, ...result } = await guarded.callTool(call);
    assert.ok(!result.isError, JSON.stringify(result));
    assert.deepEqual(result, await direct.callTool(call));
  }
  return guarded;
}

test("the git server", async (context) => {
  const project = await Project.create(context);
  const repo = join(project.folder, "repo");
  await execute(["git", "init", repo]);
  await compare(project, { command: file("../python2/bin/mcp-server-git"), args: [] }, [
    { name: "git_status", arguments: { repo_path: repo } },
  ]);
});

for (const transport of ["stdio", "streamableHttp"]) {
  test(`the everything server, on ${transport}`, async (context) => {
    const project = await Project.create(context);
    const args = [installed("mcp-server-everything"), transport];
    const server =
      transport === "stdio"
        ? { command: process.execPath, args }
        : { url: await project.start(process.execPath, "--import", file("loopback.ts"), ...args), headers: {} };
    const guarded = await compare(project, server, [
      { name: "echo", arguments: { message: 'é\n"\u2028' } },
      { name: "get-tiny-image" },
      { name: "get-resource-links", arguments: { count: 2 } },
      { name: "get-structured-content", arguments: { location: "Chicago" } },
    ]);
    const steps: number[] = [];
    const slow = { name: "trigger-long-running-operation", arguments: { duration: 0.6, steps: 3 } };
    await guarded.callTool(slow, undefined, { onprogress: ({ progress }) => steps.push(progress) });
    assert.deepEqual(steps.slice(0, 2), [1, 2]);
  });
}

test("a modern server on HTTPS, whose certificate is checked", async (context) => {
  const project = await Project.create(context);
  const url = await project.start(file("../python2/bin/python"), file("server2.py"), project.folder);
  await assert.rejects(project.run("server", "add", "s", "--url", url), /certificate/);
  project.env.SSL_CERT_FILE = join(project.folder, "authority.pem");
  await project.run("server", "add", "s", "--url", url);
  const headers = { Authorization: `Bearer ${await project.trust()}` };
  const client = await sdk1(project, { url: await project.serve(), headers });
  const result = await client.callTool({ name: "s__revision", arguments: { region: "zürich" } });
  assert.deepEqual(result.structuredContent, { result: "2026-07-28 in zürich" });
});
