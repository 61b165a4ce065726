// Preloaded into other people's Node servers, which would otherwise listen on every interface.
//
// Giving `listen` a host would make it asynchronous, and some callers read their port at once. So the host goes in
// one level down.

type Listen = (this: unknown, address: string | null, port: number, family: number, ...rest: unknown[]) => void;

const prototype: Record<string, Listen | undefined> = require("node:net").Server.prototype;
const listen = prototype["_listen2"];
if (!listen) throw new Error("this version of Node cannot be kept to loopback");

prototype["_listen2"] = function (_address, port, _family, ...rest) {
  listen.call(this, "127.0.0.1", port, 4, ...rest);
};
