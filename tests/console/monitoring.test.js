import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { OUTPUT, pair } from "./broker.js";

const read = (/** @type {string} */ path) => readFileSync(join(import.meta.dirname, "../..", path), "utf8");
const all = (/** @type {string} */ text, /** @type {RegExp} */ pattern) =>
  [...text.matchAll(pattern)].map((match) => match[1] ?? "");
const [rules, dashboard, manual] = [
  read("conf/monitoring/alerts.yml"),
  read("conf/monitoring/grafana.json"),
  read("docs/monitoring.md"),
];

const { leader: broker, standby } = await pair();
after(() => Promise.all([broker.stop(), standby.stop()]));
broker.run("send", "-t", "%DLQ%g", "dead");
broker.run("send", "-t", "t", "read");
broker.run("consume", "-t", "t", "--count", "1");
broker.run("send", "-t", "t", "--level", "2", "pending");
broker.run("group", "list");
const metrics = await broker.metrics();

test("every metric of the rules and the dashboard is served", () => {
  const served = new Set(all(metrics, /^(duemq_\w+)/gm));
  assert.deepEqual(
    all(rules + dashboard, /(duemq_\w+)/g).filter((name) => !served.has(name)),
    [],
  );
});

/** Each metric of the reference, as its name, its type and its labels. */
const documented = [...read("docs/metrics.md").matchAll(/^\| `(duemq_\w+)` \| (\w+) \|([^|]*)\|/gm)].map(
  ([, name = "", type = "", labels = ""]) => [name, type, ...all(labels, /`(\w+)`/g)].join(" "),
);

test("the reference has the metrics that are served and no others, with their types and labels", () => {
  const served = [...metrics.matchAll(/^# TYPE (\w+) (\w+)\n(.*)/gm)].map(([, name = "", type = "", sample = ""]) => {
    const labels = all(sample, /[{,](\w+)="/g).filter((label) => label !== "le");
    return [type === "counter" ? `${name}_total` : name, type, ...labels].join(" ");
  });
  assert.deepEqual(documented.toSorted(), served.toSorted());
});

test("the reference has every metric in the code, also one that this broker has no sample of", () => {
  const directory = "shared/console/metrics";
  const code = readdirSync(join(import.meta.dirname, "../..", directory)).map((name) => read(`${directory}/${name}`));
  // In the code, a metric's name is followed by its help, which is a sentence.
  const inCode = all(code.join(""), /"([a-z_]+)",\s*"[A-Z]/g);
  const inReference = documented.map((metric) => metric.replace(/^duemq_|(_total)? .*/g, ""));
  assert.deepEqual(inCode.toSorted(), inReference.toSorted());
});

test("every alert has a test and a runbook entry", () => {
  const alerts = all(rules, /alert: (\w+)/g).sort();
  assert.deepEqual(all(read("tests/console/alerts.test.yml"), /alertname: (\w+)/g).sort(), alerts);
  assert.deepEqual(all(manual, /^### (Duemq\w+)/gm).sort(), alerts);
});

test("promtool reads the metrics and the dashboard's queries", () => {
  // It knows only the older text format, in which a counter's type line has the suffix too.
  const counters = all(metrics, /^# TYPE (\w+) counter/gm).join("|");
  const input = metrics.replace(new RegExp(`^(# \\w+ (?:${counters})) `, "gm"), "$1_total ");
  execFileSync("promtool", ["check", "metrics"], { input });

  const queries = all(dashboard.replaceAll("$__rate_interval", "5m"), /"expr": ("(?:\\.|[^"])*")/g);
  assert.ok(queries.length > 10 && JSON.parse(dashboard));
  const file = join(OUTPUT, "queries.yml");
  writeFileSync(
    file,
    `groups: [{ name: q, rules: [${queries.map((query, n) => `{ record: q${String(n)}, expr: ${query} }`).join()}] }]`,
  );
  execFileSync("promtool", ["check", "rules", file]);
});
