// A model on loopback that makes the tool calls it is given, in the four protocols that the clients speak.

import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** `input` is text for a tool that takes no JSON, such as Codex's `apply_patch`. */
export type Call = { tool: string; input: object | string };

type Item = {
  type?: string;
  role?: string;
  content?: string | Item[];
  output?: unknown;
  parts?: Item[];
  functionResponse?: { response: unknown };
};
type Request = { tools?: unknown[]; messages?: Item[]; input?: Item[]; contents?: Item[] };
type Event = { type?: string; [field: string]: unknown };

type Protocol = {
  path: RegExp;
  /** The results of the calls so far, which every request repeats. */
  results(request: Request): unknown[];
  /** The events that make this call, or that end the turn if there is none. */
  reply(call: Call | undefined, id: string): (Event | string)[];
};

const anthropic: Protocol = {
  path: /\/messages(\?|$)/,
  results: ({ messages = [] }) =>
    messages
      .flatMap(({ content }) => (Array.isArray(content) ? content : []))
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => content),
  reply(call, id) {
    const usage = { input_tokens: 1, output_tokens: 1 };
    const block = call ? { type: "tool_use", id, name: call.tool, input: {} } : { type: "text", text: "" };
    const delta = call
      ? { type: "input_json_delta", partial_json: JSON.stringify(call.input) }
      : { type: "text_delta", text: "Done." };
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model: "test", content: [], usage } },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

const responses: Protocol = {
  path: /\/responses$/,
  results: ({ input = [] }) => input.filter(({ type }) => type?.endsWith("call_output")).map(({ output }) => output),
  reply(call, id) {
    const item = !call
      ? { type: "message", role: "assistant", content: [{ type: "output_text", text: "Done." }] }
      : typeof call.input === "string"
        ? { type: "custom_tool_call", call_id: id, name: call.tool, input: call.input }
        : { type: "function_call", call_id: id, name: call.tool, arguments: JSON.stringify(call.input) };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

const gemini: Protocol = {
  path: /:streamGenerateContent/,
  results: ({ contents = [] }) =>
    contents.flatMap(({ parts = [] }) => parts).flatMap((part) => part.functionResponse?.response ?? []),
  reply(call) {
    const part = call ? { functionCall: { name: call.tool, args: call.input } } : { text: "Done." };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

const chat: Protocol = {
  path: /\/chat\/completions$/,
  results: ({ messages = [] }) => messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  reply(call, id) {
    const called = call && { name: call.tool, arguments: JSON.stringify(call.input) };
    const delta = called
      ? { tool_calls: [{ index: 0, id, type: "function", function: called }] }
      : { content: "Done." };
    const choice = { index: 0, delta: { role: "assistant", ...delta }, finish_reason: call ? "tool_calls" : "stop" };
    return [{ id, object: "chat.completion.chunk", model: "test", choices: [choice] }, "[DONE]"];
  },
};

export class Model {
  /** What the client reported for each call, in order. */
  results: string[] = [];
  /** The tools that the client last offered. */
  tools: unknown[] = [];
  private readonly calls: Call[];
  private readonly server: Server = createServer(async (request, response) => {
    const body = await text(request);
    const protocol = [anthropic, responses, gemini, chat].find(({ path }) => path.test(request.url ?? ""));
    if (!protocol) return void response.writeHead(404).end();
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of this.answer(protocol, JSON.parse(body))) {
      if (typeof event !== "string" && event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    }
    response.end();
  });

  private constructor(calls: Call[]) {
    this.calls = calls;
  }

  static async start(calls: Call[]): Promise<Model> {
    const model = new Model(calls);
    await once(model.server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  stop() {
    this.server.closeAllConnections();
    this.server.close();
  }

  private answer(protocol: Protocol, request: Request): (Event | string)[] {
    // A request with no tools is a side errand, such as naming the conversation.
    if (!request.tools?.length) return protocol.reply(undefined, "aside");
    this.tools = request.tools;
    this.results = protocol
      .results(request)
      .map((result) => (typeof result === "string" ? result : JSON.stringify(result)));
    return protocol.reply(this.calls[this.results.length], `call_${this.results.length}`);
  }
}
