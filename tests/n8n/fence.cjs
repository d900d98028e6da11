// Loaded into n8n before its own code. n8n has no switch for some of its calls to the outside, so a connection is
// made only if it goes to one of the rig's ports on loopback. Any other fails before its name is looked up.
"use strict";

const { Socket } = require("node:net");

const open = new Set(process.env.RIG_PORTS.split(",").flatMap((port) => [`127.0.0.1:${port}`, `localhost:${port}`]));

function destination(given) {
  const [first, second] = given.flat();
  const { host, port } = typeof first === "object" ? first : { port: first, host: second };
  return `${typeof host === "string" ? host : "localhost"}:${port}`;
}

Socket.prototype.connect = new Proxy(Socket.prototype.connect, {
  apply(connect, socket, given) {
    const wanted = destination(given);
    if (open.has(wanted)) return Reflect.apply(connect, socket, given);
    console.error(`fenced off: ${wanted}`);
    socket.connecting = true; // So that a write waits for the error, as it would for a real refusal.
    setImmediate(() => socket.destroy(new Error(`${wanted} is outside the rig`)));
    return socket;
  },
});
