//! Talking to MCP servers, for `server sync` and the gateway.
