// How to start each real client without a terminal, an account or a network, and what its tools are called.

import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Call, Model } from "./model.ts";

const modules = process.env.AGENT_MODULES ?? resolve(import.meta.dirname, "../node_modules");

export type Launch = { command: string[]; env: Record<string, string> };

export type Client = {
  /** Its name in `permitctl hook install`. */
  name: string;
  /** The file that holds the hook, under the home folder. */
  settings: string;
  shell(command: string): Call;
  read(path: string): Call;
  write(path: string, content: string): Call;
  /** With all of the client's own checks off, so that only the hook can stop a call. */
  launch(url: string, home: string): Launch;
};

export function save(path: string, content: string) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

export const claudeCode: Client = {
  name: "claude-code",
  settings: ".claude/settings.json",
  shell: (command) => ({ tool: "Bash", input: { command } }),
  read: (file_path) => ({ tool: "Read", input: { file_path } }),
  write: (file_path, content) => ({ tool: "Write", input: { file_path, content } }),
  launch: (url) => ({
    command: [
      join(modules, `@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`),
      ...["-p", "Go.", "--permission-mode", "default", "--allowedTools", "Bash,Read,Write,Edit,Grep,WebFetch"],
    ],
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "none",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
    },
  }),
};

export const codex: Client = {
  name: "codex",
  settings: ".codex/hooks.json",
  shell: (cmd) => ({ tool: "exec_command", input: { cmd, login: false } }),
  // Codex reads text through its shell. This is the one tool that opens a file itself.
  read: (path) => ({ tool: "view_image", input: { path } }),
  write: (path, content) => ({
    tool: "apply_patch",
    input: `*** Begin Patch\n*** Add File: ${path}\n+${content}\n*** End Patch\n`,
  }),
  launch(url) {
    const settings = [
      'model="gpt-5.5"',
      'model_provider="test"',
      `model_providers.test={name="test",base_url="${url}/v1",wire_api="responses"}`,
      "check_for_update_on_startup=false",
      "analytics.enabled=false",
      "feedback.enabled=false",
      "features.plugins=false",
      "features.apps=false",
    ];
    return {
      command: [
        join(modules, ".bin/codex"),
        ...["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"],
        "--dangerously-bypass-approvals-and-sandbox",
        ...settings.flatMap((setting) => ["-c", setting]),
        "Go.",
      ],
      env: {},
    };
  },
};

export const gemini: Client = {
  name: "gemini",
  settings: ".gemini/settings.json",
  shell: (command) => ({ tool: "run_shell_command", input: { command } }),
  read: (file_path) => ({ tool: "read_file", input: { file_path } }),
  write: (file_path, content) => ({ tool: "write_file", input: { file_path, content } }),
  launch(url, home) {
    const path = join(home, this.settings);
    const settings = {
      ...(existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {}),
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    };
    save(path, JSON.stringify(settings, null, 2));
    return {
      command: [join(modules, ".bin/gemini"), "-m", "gemini-2.5-flash", "-p", "Go.", "--approval-mode", "yolo"],
      env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "none", GEMINI_CLI_TRUST_WORKSPACE: "true" },
    };
  },
};

export const copilot: Client = {
  name: "copilot",
  settings: ".copilot/hooks/permitctl.json",
  shell: (command) => ({ tool: "bash", input: { command, description: "A test" } }),
  read: (path) => ({ tool: "view", input: { path } }),
  write: (path, file_text) => ({ tool: "create", input: { path, file_text } }),
  launch: (url) => ({
    command: [join(modules, ".bin/copilot"), "-p", "Go.", "--allow-all", "--no-auto-update"],
    env: { COPILOT_PROVIDER_BASE_URL: `${url}/v1`, COPILOT_MODEL: "test", COPILOT_OFFLINE: "true" },
  }),
};

export const clients = [claudeCode, codex, gemini, copilot];

export type Place = { home: string; workspace: string; env?: Record<string, string>; flags?: string[] };

/** Has the client make these calls, and gives what it told the model about each. */
export async function drive(client: Client, place: Place, calls: Call[]): Promise<string[]> {
  const model = await Model.start(calls);
  const { command, env } = client.launch(model.url, place.home);
  const options = {
    cwd: place.workspace,
    env: { PATH: process.env.PATH, HOME: place.home, SHELL: "/bin/bash", ...env, ...place.env },
    timeout: 180_000,
  };
  const output = await new Promise<string>((done) => {
    const words = [...command.slice(1), ...(place.flags ?? [])];
    execFile(command[0], words, options, (error, stdout, stderr) =>
      done(`${error}\n${stdout}\n${stderr}`),
    ).stdin?.end();
  });
  model.stop();
  if (model.results.length !== calls.length) {
    throw new Error(`${client.name} made ${model.results.length} of ${calls.length} calls: ${output}`);
  }
  return model.results;
}
