// A store in a scratch folder, and the processes that a test starts around it.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";

export const binary = process.env.PERMITCTL_BINARY ?? "permitctl";

/** A source file, or something that `run` has installed beside the sources. */
export const file = (path: string) => resolve(import.meta.dirname, path);
export const installed = (program: string) => file(`../node_modules/.bin/${program}`);

export type Ended = { exit: number; stdout: string; stderr: string };

export function execute(command: string[], env = process.env, input = ""): Promise<Ended> {
  return new Promise((done) => {
    const child = execFile(command[0], command.slice(1), { env }, (error, stdout, stderr) =>
      done({ exit: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
    );
    child.stdin?.on("error", () => {}).end(input);
  });
}

export class Project {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "permitctl-")));
  readonly env: NodeJS.ProcessEnv = {
    // Nothing else is passed on, since the shell that runs the tests may be marked as an agent's.
    PATH: process.env.PATH,
    HOME: this.folder,
    PERMITCTL_STORE: join(this.folder, "store.db"),
  };
  private codes: string[] = [];
  private readonly stops: (() => Promise<unknown>)[] = [];

  /** The project `shop`, whose owner has enrolled. */
  static async create(test: TestContext): Promise<Project> {
    const project = new Project();
    test.after(() => project.remove());
    await project.run("init", "shop", "--owner", "alice");
    const enrolled = await execute(
      [binary, "enroll", "--password-stdin", "--json"],
      project.env,
      "a few unrelated words",
    );
    project.codes = JSON.parse(enrolled.stdout).recoveryCodes;
    await project.withCode("enroll");
    return project;
  }

  async run(...words: string[]) {
    const ended = await execute([binary, "--json", ...words], this.env);
    if (ended.exit !== 0) throw new Error(`${words.join(" ")}: ${ended.stderr}`);
    return JSON.parse(ended.stdout);
  }

  withCode(...words: string[]) {
    return this.run(...words, "--code", this.codes.pop() ?? "");
  }

  /** Connects `laptop` so that every unclassified tool runs, and gives its key. */
  async trust(): Promise<string> {
    await this.run("agent", "add", "free", "--autonomy", "autonomous");
    return (await this.withCode("connection", "add", "laptop", "--mode", "changes", "--agent", "free")).key;
  }

  atEnd(stop: () => Promise<unknown>) {
    this.stops.unshift(stop);
  }

  /** Starts a program that prints its URL as JSON, and gives that URL. */
  async start(...command: string[]): Promise<string> {
    const child = spawn(command[0], command.slice(1), { env: this.env, stdio: ["ignore", "pipe", "ignore"] });
    const exited = once(child, "exit");
    this.atEnd(async () => child.kill() && (await exited));
    for await (const line of createInterface(child.stdout)) {
      if (!line.startsWith('{"url"')) continue;
      child.stdout.resume();
      return JSON.parse(line).url;
    }
    throw new Error(`${command.join(" ")} ended before it listened`);
  }

  async serve(): Promise<string> {
    return `${await this.start(binary, "serve", "--listen", "127.0.0.1:0", "--json")}/mcp/shop`;
  }

  /** The command that `connection config` gives to clients. */
  async stdio(): Promise<{ command: string; args: string[] }> {
    return (await this.run("connection", "config", "laptop", "--client", "cursor")).mcpServers.permitctl;
  }

  private async remove() {
    for (const stop of this.stops) await stop();
    rmSync(this.folder, { recursive: true });
  }
}
