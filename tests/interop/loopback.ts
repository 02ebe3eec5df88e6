// Preloaded into a server that has no flag for its address: it then listens on loopback only, and prints where.

import { type AddressInfo, Server } from "node:net";

const listen: (this: Server, port: number, host: string) => Server = Server.prototype.listen;
Server.prototype.listen = function (this: Server) {
  this.once("listening", () =>
    console.log(JSON.stringify({ url: `http://127.0.0.1:${(this.address() as AddressInfo).port}/mcp` })),
  );
  return listen.call(this, 0, "127.0.0.1");
};
