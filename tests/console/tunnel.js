// Stands for an SSH tunnel to the console, which can stall without closing anything.

import { once } from "node:events";
import { connect, createServer } from "node:net";

/** @param {string} ip The broker's loopback address. */
export async function openTunnel(ip) {
  /** @type {Set<import("node:net").Socket>} */
  const sockets = new Set();
  const tunnel = { isStalled: false, url: `http://${ip}:15557/`, close };
  // A connection that comes during a stall never gets an answer, not even after it.
  const server = createServer((near) => {
    const far = connect(5557, ip);
    for (const socket of [near, far]) {
      sockets.add(socket.on("error", () => socket.destroy()));
    }
    if (!tunnel.isStalled) {
      near.pipe(far).pipe(near);
    }
  });
  function close() {
    server.close();
    for (const socket of sockets) {
      socket.destroy();
    }
  }
  await once(server.listen(15557, ip), "listening");
  return tunnel;
}
