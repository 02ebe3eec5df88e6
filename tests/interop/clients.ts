// Each real client, behind one interface.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as Http1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { execute, file, installed, type Project } from "./project.ts";

export type Target =
  { command: string; args: string[]; cwd?: string } | { url: string; headers: Record<string, string> };
type Fields = Record<string, unknown>;
export type Result = {
  content: { text?: string }[];
  isError?: boolean;
  structuredContent?: Fields;
  _meta?: Record<string, Fields>;
};

export interface Assistant {
  list(): Promise<string[]>;
  call(name: string, values: Fields): Promise<Result>;
  /** How many times it has heard that the list changed. Absent for a client that connects anew for each request. */
  changes?(): Promise<number>;
}

type Connect = (project: Project, target: Target) => Promise<Assistant>;
type Style = "legacy" | "modern";

const info = { name: "interop", version: "1" };
const names = (list: { tools: { name: string }[] }) => list.tools.map((tool) => tool.name);

export async function sdk1(project: Project, target: Target): Promise<Client1> {
  const client = new Client1(info);
  await client.connect(
    "url" in target
      ? new Http1(new URL(target.url), { requestInit: { headers: target.headers } })
      : new Stdio1({ ...target, stderr: "ignore" }),
  );
  project.atEnd(() => client.close());
  return client;
}

const typescript1: Connect = async (project, target) => {
  const client = await sdk1(project, target);
  let changes = 0;
  client.setNotificationHandler(ToolListChangedNotificationSchema, () => void changes++);
  return {
    list: async () => names(await client.listTools()),
    call: async (name, values) => (await client.callTool({ name, arguments: values })) as Result,
    changes: async () => changes,
  };
};

const typescript2 =
  (style: Style): Connect =>
  async (project, target) => {
    let changes = 0;
    const client = new v2.Client(info, {
      versionNegotiation: { mode: style === "modern" ? { pin: "2026-07-28" } : "legacy" },
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: () => void changes++ } },
    });
    await client.connect(
      "url" in target
        ? new v2.StreamableHTTPClientTransport(new URL(target.url), { requestInit: { headers: target.headers } })
        : new Stdio2({ ...target, stderr: "ignore" }),
    );
    project.atEnd(() => client.close());
    return {
      list: async () => names(await client.listTools()),
      call: async (name, values) => (await client.callTool({ name, arguments: values })) as Result,
      changes: async () => changes,
    };
  };

const python =
  (version: 1 | 2, style: Style): Connect =>
  async (project, target) => {
    const words = [file(`client${version}.py`), JSON.stringify(target), style];
    const child = spawn(file(`../python${version}/bin/python`), words, { stdio: ["pipe", "pipe", "inherit"] });
    const exited = once(child, "exit");
    project.atEnd(() => {
      child.stdin.end();
      return exited;
    });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    const ask = async (...request: unknown[]) => {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      return JSON.parse((await lines.next()).value);
    };
    return {
      list: async () => names(await ask("list")),
      call: (name, values) => ask("call", name, values),
      changes: () => ask("changes"),
    };
  };

const inspector =
  (style: Style): Connect =>
  async (project, target) => {
    const config = join(project.folder, "inspector.json");
    writeFileSync(
      config,
      JSON.stringify({ mcpServers: { gate: { type: "url" in target ? "http" : "stdio", ...target } } }),
    );
    const ask = async (...words: string[]) => {
      const flags = ["--config", config, "--server", "gate", "--protocol-era", style, "--format", "json", "--method"];
      const ended = await execute([installed("mcp-inspector"), "--cli", ...flags, ...words], project.env);
      // 5 says that the result is an error.
      if (ended.exit !== 0 && ended.exit !== 5) throw new Error(ended.stdout + ended.stderr);
      return JSON.parse(ended.stdout).result;
    };
    const pairs = (values: Fields) =>
      Object.entries(values).flatMap(([key, value]) => ["--tool-arg", `${key}=${value}`]);
    return {
      list: async () => names(await ask("tools/list")),
      call: (name, values) => ask("tools/call", "--tool-name", name, ...pairs(values)),
    };
  };

export const clients: Record<string, Connect> = {
  "TypeScript SDK 1": typescript1,
  "TypeScript SDK 2, legacy": typescript2("legacy"),
  "TypeScript SDK 2, modern": typescript2("modern"),
  "Python SDK 1": python(1, "legacy"),
  "Python SDK 2, legacy": python(2, "legacy"),
  "Python SDK 2, modern": python(2, "modern"),
  "Inspector, legacy": inspector("legacy"),
  "Inspector, modern": inspector("modern"),
};
