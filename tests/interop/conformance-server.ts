// A stdio server with the tools that the conformance suite calls.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

type Params = { name: string; _meta?: { progressToken?: unknown } };

const send = (message: object) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const result = (...content: object[]) => ({ result: { content } });
const text = { type: "text", text: "Done." };
const image = { type: "image", data: "aGk=", mimeType: "image/png" };
const resource = { type: "resource", resource: { uri: "test://a", mimeType: "text/plain", text: "A resource." } };
let edition = 1;

const tools: Record<string, (params: Params) => object | Promise<object>> = {
  test_simple_text: () => result(text),
  test_image_content: () => result(image),
  test_audio_content: () => result({ type: "audio", data: "aGk=", mimeType: "audio/wav" }),
  test_embedded_resource: () => result(resource),
  test_multiple_content_types: () => result(text, image, resource),
  test_error_handling: () => ({ result: { content: [text], isError: true } }),
  test_streaming_elicitation: () => result(text),
  test_logging_tool: () => result(text),
  test_missing_capability: () => ({
    error: { code: -32021, message: "It needs sampling.", data: { requiredCapabilities: { sampling: {} } } },
  }),
  test_tool_with_progress: async ({ _meta }) => {
    for (const progress of [0, 50, 100]) {
      send({ method: "notifications/progress", params: { progressToken: _meta?.progressToken, progress, total: 100 } });
      await sleep(50);
    }
    return result(text);
  },
  // The gateway passes on only a change that it can see.
  test_trigger_tool_change: () => {
    edition++;
    send({ method: "notifications/tools/list_changed" });
    return result(text);
  },
};

function answer(method: string, params: Params) {
  const tool = (name: string) => ({ name, description: `The tool ${name}.`, inputSchema: { type: "object" } });
  switch (method) {
    case "initialize":
      return { result: { protocolVersion: "2025-11-25", capabilities: { tools: { listChanged: true } } } };
    case "tools/list":
      return { result: { tools: [...Object.keys(tools), `edition_${edition}`].map(tool) } };
    case "tools/call":
      return tools[params.name]?.(params) ?? result(text);
    default:
      return { error: { code: -32601, message: "Unknown method." } };
  }
}

createInterface(process.stdin).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) send({ id, ...(await answer(method, params)) });
});
