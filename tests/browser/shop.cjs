// A small MCP server to put behind the gateway. It notes each call in the file that its argument names.

const { appendFileSync } = require("node:fs");
const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const { CallToolRequestSchema, ListToolsRequestSchema } = require("@modelcontextprotocol/sdk/types.js");

const tools = ["list_orders", "tag_order", "refund_order"].map((name) => ({ name, inputSchema: { type: "object" } }));
const server = new Server({ name: "shop", version: "1.0.0" }, { capabilities: { tools: {} } });

server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  appendFileSync(process.argv[2], `${JSON.stringify([params.name, params.arguments])}\n`);
  return { content: [{ type: "text", text: `${params.name} ran` }] };
});
server.connect(new StdioServerTransport());
