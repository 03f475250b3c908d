// A broker under `duemq up`, with a store and a loopback address of its own.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const TOKEN = "0123456789abcdef";
export const OUTPUT = join(import.meta.dirname, "target");

const DUEMQ = join(process.env.DUEMQ_BIN ?? "", "duemq");

let started = 0;

export class Broker {
  ip = `127.${String(1 + ((process.pid >> 8) % 250))}.${String(process.pid % 256)}.${String(200 + started++)}`;
  #directory = mkdtempSync(join(OUTPUT, "broker-"));
  #config = ["-c", join(this.#directory, "broker.conf")];
  #up;
  url = `http://${this.ip}:5557/`;

  /**
   * @param {string} more Further lines of broker.conf.
   * @param {Broker} [original] The broker whose backup this one starts on.
   */
  constructor(more = "", original) {
    original?.run("backup", join(this.#directory, "store"));
    const settings = `bindAddress=${this.ip}\nstorePathRootDir=store\nmappedFileSizeCommitLog=16M\nconsoleToken=${TOKEN}`;
    writeFileSync(join(this.#directory, "broker.conf"), `${settings}\n${more}`);
    this.#up = spawn(DUEMQ, [...this.#config, "up"], {
      stdio: ["ignore", "pipe", "inherit"],
      env: { DUEMQ_LOG: "warn" },
    });
    this.ready = once(this.#up.stdout, "data");
  }

  /** @param {string[]} words */
  run(...words) {
    return execFileSync(DUEMQ, [...this.#config, ...words], { encoding: "utf8" }).trim();
  }

  /** @param {string} name */
  pid(name) {
    return Number(new RegExp(`^${name} +up +(\\d+)`, "m").exec(this.run("status"))?.[1]);
  }

  async metrics() {
    return (await fetch(`${this.url}metrics`)).text();
  }

  async stop() {
    this.#up.kill();
    await once(this.#up, "exit");
    rmSync(this.#directory, { recursive: true });
  }
}

/** A leader and its standby, once that is in sync. */
export async function pair() {
  const leader = new Broker("brokerRole=SYNC_MASTER");
  const standby = new Broker(`replicaOf=${leader.ip}:10911`);
  await Promise.all([leader.ready, standby.ready]);
  while (!/^duemq_follower_in_sync\S* 1/m.test(await leader.metrics())) await setTimeout(100);
  return { leader, standby };
}
