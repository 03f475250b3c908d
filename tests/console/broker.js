// A broker under `duemq up`, with a store and a loopback address of its own.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const TOKEN = "0123456789abcdef";
export const OUTPUT = join(import.meta.dirname, "target");

const DUEMQ = join(process.env.DUEMQ_BIN ?? "", "duemq");

let started = 0;

/**
 * The loopback address of this process's broker with this number.
 * @type {(number: number) => string}
 */
export const brokerAddress = (number) =>
  `127.${String(1 + ((process.pid >> 8) % 250))}.${String(process.pid % 256)}.${String(200 + number)}`;

export class Broker {
  ip = brokerAddress(started++);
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

  /** @type {(bodies: string[], ...options: string[]) => void} */
  sendEach(bodies, ...options) {
    execFileSync(DUEMQ, [...this.#config, "send", ...options], { input: bodies.join("\n") });
  }

  /** @param {string} name */
  pid(name) {
    // `status` fails while another process is frozen, and still lists this one.
    const { stdout } = spawnSync(DUEMQ, [...this.#config, "status"], { encoding: "utf8" });
    return Number(new RegExp(`^${name} +up +(\\d+)`, "m").exec(stdout)?.[1]);
  }

  /**
   * Runs `steps` while one of the broker's processes is stopped by SIGSTOP. They may kill it.
   * @type {(name: string, steps: (pid: number, kill: () => void) => Promise<void>) => Promise<void>}
   */
  async whileFrozen(name, steps) {
    const pid = this.pid(name);
    const frozen = new Set([pid]);
    process.kill(pid, "SIGSTOP");
    await steps(pid, () => frozen.delete(pid) && process.kill(pid, "SIGKILL")).finally(
      () => frozen.has(pid) && process.kill(pid, "SIGCONT"),
    );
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
  const leader = new Broker("brokerRole=SYNC_MASTER\nmessageDelayLevel=1s 30m");
  const standby = new Broker(`replicaOf=${leader.ip}:10911\nmessageDelayLevel=1s 30m`);
  await Promise.all([leader.ready, standby.ready]);
  while (!/^duemq_follower_in_sync\S* 1/m.test(await leader.metrics())) await setTimeout(100);
  return { leader, standby };
}
