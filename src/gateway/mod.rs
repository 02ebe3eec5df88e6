//! The MCP gateway: MCP in, a service call, MCP out.
