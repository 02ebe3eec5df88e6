// The manual's recipes, on the real filesystem, git and SQLite servers.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { type Result, sdk1 } from "./clients.ts";
import { execute, file, installed, Project } from "./project.ts";

const page = readFileSync(join(process.env.PERMITCTL_SOURCE ?? "", "docs/recipes.md"), "utf8");

/** The page's policy, with the installed servers in place of `npx` and `uvx`, and a client that calls as `bot`. */
async function connect(context: TestContext) {
  const project = await Project.create(context);
  const repo = join(project.folder, "repo");
  const git = (...words: string[]) =>
    execute(["git", "-C", repo, "-c", "user.name=a", "-c", "user.email=a@example.com", ...words], project.env);
  mkdirSync(join(repo, "src"), { recursive: true });
  await git("init", "--initial-branch", "main");
  await git("commit", "--allow-empty", "--message", "First");
  await git("branch", "bot/fix");
  for (const [, name, body] of page.matchAll(/```toml file=(\S+)\n(.*?)```/gs)) writeFileSync(join(repo, name), body);
  await project.run("apply", join(repo, "permitctl.toml"), "--yes");
  const commands = {
    files: [process.execPath, installed("mcp-server-filesystem"), repo],
    git: [file("../python2/bin/mcp-server-git")],
    db: [file("../python1/bin/mcp-server-sqlite"), "--db-path", join(repo, "shop.db")],
  };
  for (const [name, command] of Object.entries(commands)) {
    await project.run("server", "set", name, "--", ...command);
    await project.run("server", "sync", name);
  }
  await project.run("server", "set", "fetch", "--", "false");
  await project.withCode("connection", "add", "laptop", "--mode", "changes", "--agent", "bot");
  const client = await sdk1(project, { ...(await project.stdio()), cwd: repo });
  const call = async (name: string, values: Record<string, unknown>) => {
    const result = (await client.callTool({ name, arguments: values })) as Result;
    return { failed: result.isError === true, text: result.content.map((part) => part.text).join("\n") };
  };
  return { project, repo, git, call };
}

test("files are written only under src, and .env is never read", async (context) => {
  const { repo, call } = await connect(context);
  writeFileSync(join(repo, ".env"), "KEY=hunter2");
  writeFileSync(join(repo, ".env.example"), "KEY=");
  symlinkSync("..", join(repo, "src/up"));
  symlinkSync("../.env", join(repo, "src/notes.txt"));

  assert.equal((await call("files__write_file", { path: "src/a.txt", content: "Copy .env first." })).failed, false);
  assert.ok(existsSync(join(repo, "src/a.txt")));
  for (const path of ["b.txt", "src/../b.txt", "src/up/b.txt", join(repo, "b.txt")]) {
    assert.match((await call("files__write_file", { path, content: "" })).text, /Only files under \.\/src may change/);
  }
  assert.ok(!existsSync(join(repo, "b.txt")));

  assert.equal((await call("files__read_text_file", { path: ".env.example" })).text, "KEY=");
  for (const path of [".env", "src/notes.txt", "src/up/.env"]) {
    assert.match((await call("files__read_text_file", { path })).text, /Ask a person for the value/);
  }
  assert.match((await call("files__read_multiple_files", { paths: ["src/a.txt", ".env"] })).text, /no-env-files/);
});

test("queries run, and a write waits for a signature", async (context) => {
  const { project, call } = await connect(context);
  const create = { query: "CREATE TABLE orders AS SELECT 7 AS id" };
  assert.match((await call("db__write_query", create)).text, /signature/);
  await project.withCode("token", "approve", (await project.run("token", "list"))[0].token);
  assert.equal((await call("db__write_query", create)).failed, false);

  for (const query of [
    "DELETE FROM orders",
    "WITH a AS (SELECT 1) DELETE FROM orders",
    "SELECT 1; DROP TABLE orders",
  ]) {
    assert.match((await call("db__write_query", { query })).text, /signature/);
  }
  assert.match((await call("db__read_query", { query: "SELECT max(id) AS top FROM orders" })).text, /'top': 7/);
});

test("the bot switches to its own branches only", async (context) => {
  const { repo, git, call } = await connect(context);
  const checkout = (branch_name: string) => call("git__git_checkout", { repo_path: repo, branch_name });
  assert.equal((await checkout("bot/fix")).failed, false);
  assert.match((await checkout("main")).text, /signature/);
  assert.equal((await git("branch", "--show-current")).stdout.trim(), "bot/fix");
  assert.match((await call("git__git_add", { repo_path: repo, files: [".env"] })).text, /no-env-files/);
});
