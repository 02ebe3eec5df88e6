// A home folder and a repository of their own, with permitctl on the path.

import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";

export class Machine {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), "permitctl-")));
  readonly home = join(this.folder, "home");
  readonly workspace = join(this.home, "shop");
  readonly binary = join(this.folder, "bin/permitctl");
  readonly store = join(this.folder, "store.db");
  readonly env = { PATH: `${join(this.folder, "bin")}:${process.env.PATH}`, PERMITCTL_STORE: this.store };

  constructor(test: TestContext) {
    test.after(() => rmSync(this.folder, { recursive: true }));
    mkdirSync(join(this.workspace, ".git"), { recursive: true });
    mkdirSync(join(this.folder, "bin"));
    copyFileSync(process.env.PERMITCTL_BINARY ?? "permitctl", this.binary);
  }

  /** Runs permitctl as a person does, outside any agent's shell. */
  attempt(line: string, input = "") {
    const options = { cwd: this.workspace, env: { ...this.env, HOME: this.home }, input, encoding: "utf8" } as const;
    return spawnSync(this.binary, ["--json", ...line.split(" ")], options);
  }

  run(line: string, input = "") {
    const { status, stdout, stderr } = this.attempt(line, input);
    if (status !== 0) throw new Error(`${line}: ${stdout}${stderr}`);
    return JSON.parse(stdout);
  }
}
