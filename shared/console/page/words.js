// The page's words in English and Chinese, and how it writes numbers and times.

/** @typedef {(value: string) => string} Phrase */

const english = {
  otherLanguage: "中文",
  pages: { overview: "Overview", pending: "Pending", why: "Why?", topics: "Topics", groups: "Groups" },
  health: { up: "up", recovering: "recovering", waiting: "waiting", stuck: "stuck", down: "down" },
  severity: { note: "note", warning: "warning", critical: "critical" },
  horizon: { hour: "Next hour", day: "Next day", month: "Next month" },
  jobs: {
    ingest: "stores each send",
    dispatcher: "indexes the log",
    schedulers: "release what is due",
    delivery: "answers pulls",
  },
  allWell: "All is well",
  needsAttention: "Needs attention",
  pipeline: "Pipeline",
  schedulers: "schedulers",
  restarts: /** @type {Phrase} */ ((count) => `restarts: ${count}`),
  pending: "Pending",
  overdue: "Overdue",
  releasedPerSecond: "Released a second",
  lateness: "Lateness",
  meanOfMinute: "mean of the last minute",
  lastMinute: "in the last minute",
  noneOverdue: "nothing is late",
  oldest: /** @type {Phrase} */ ((age) => `oldest by ${age}`),
  sendsAndCancels: /** @type {(sends: string, cancels: string) => string} */ (
    (sends, cancels) => `${sends} sent, ${cancels} cancelled`
  ),
  refused: /** @type {Phrase} */ ((count) => `refused sends: ${count}`),
  deadLetters: "Dead letters",
  awaitReplay: "to replay or purge",
  diskFree: "Disk free",
  used: /** @type {Phrase} */ ((percent) => `${percent}% used`),
  backlog: "Backlog",
  mean: "mean",
  p99: "p99, at most",
  now: "now",
  forecast: "What falls due",
  replicas: {
    title: "Replicas",
    address: "Address",
    role: "Role",
    leader: "leader",
    follower: "follower",
    absent: "absent",
    inSync: "In sync",
    yes: "yes",
    no: "no",
    epoch: "Epoch",
    lag: "Lag",
  },
  hold: {
    title: /** @type {Phrase} */ ((cause) => `Messages are on hold: ${cause}`),
    causes: {
      damage: "damage",
      lost_tail: "the log's end is lost",
      restore: "restored backup",
      promotion: "promoted replica",
      clock: "clock in doubt",
      export: "export",
    },
    reason: "Cause",
    coverage: "What it covers",
    wayOut: "Way out",
    waiting: /** @type {Phrase} */ ((count) => `due and waiting: ${count}`),
    messages: "Messages on hold",
    lane: "On hold",
    badge: "on hold",
  },
  lanes: "Lanes",
  lane: "Lane",
  level: "Level",
  timers: "Timers",
  held: "held",
  paused: "paused",
  delay: "Delay",
  anyDelay: "any",
  scheduler: "Scheduler",
  idleLanes: /** @type {Phrase} */ ((lanes) => `Up and empty: ${lanes}`),
  topic: "Topic",
  key: "Key",
  tag: "Tag",
  id: "Message id",
  body: "Body",
  due: "Due",
  search: "Search",
  nothingPending: "Nothing is pending that matches.",
  firstRows: /** @type {Phrase} */ ((count) => `The first ${count} are shown.`),
  explain: "Explain",
  whyHelp: "Give either of a message's ids, or its topic and key.",
  notFound: "No message found",
  timeline: "Timeline",
  verdicts: "Verdict",
  group: "Group",
  members: "Members",
  offline: "offline",
  lag: "Lag",
  leased: "Leased",
  waited: "Oldest waited",
  findTopics: "Find",
  noTopics: "No topic matches.",
  retained: "Retained",
  nextAndLastDue: "Next and last due",
  perSecond: "A second",
  rates: { sends: "sent", releases: "released", cancels: "cancelled" },
  refusals: "Refused",
  worstLateness: "Worst lateness",
  quotasAndRetention: "Quotas and retention",
  overShare: "refused: it fills the disk",
  beingRecounted: "being recounted",
  quotas: { max_pending: "pending", max_bytes: "bytes", max_delay_ms: "delay", max_sends_per_second: "sends a second" },
  keptUntilRead: "kept until read",
  keptFor: /** @type {Phrase} */ ((span) => `kept for ${span}`),
  noGroups: "No consumer group has connected yet.",
  noDeadLetters: "The group has no dead letters.",
  died: "Died",
  tries: "Tries",
  cancel: "Cancel",
  reschedule: "Reschedule",
  replay: "Replay",
  about: {
    cancel: /** @type {Phrase} */ ((name) => `${name} will never arrive.`),
    reschedule: /** @type {Phrase} */ (
      (name) => `How long from now shall ${name} be due? Write it as 1h30m, or 0s for now.`
    ),
    replay: /** @type {Phrase} */ ((name) => `${name} goes to its group again, with all its retries.`),
  },
  done: { cancel: "Cancelled.", reschedule: "Rescheduled.", replay: "Replayed." },
  confirm: "Go on",
  dismiss: "Back",
  token: "Token",
  tokenHelp: "This needs the consoleToken from broker.conf.",
  wrongToken: "That is not the consoleToken from broker.conf.",
  unreachable: "The console does not answer.",
};

/** @type {typeof english} */
const chinese = {
  otherLanguage: "English",
  pages: { overview: "总览", pending: "待投放", why: "消息去哪了", topics: "主题", groups: "消费组" },
  health: { up: "正常", recovering: "恢复中", waiting: "等待中", stuck: "卡住", down: "已停止" },
  severity: { note: "提示", warning: "警告", critical: "严重" },
  horizon: { hour: "未来一小时", day: "未来一天", month: "未来一个月" },
  jobs: { ingest: "存储每条消息", dispatcher: "为日志建索引", schedulers: "投放到期消息", delivery: "应答拉取请求" },
  allWell: "一切正常",
  needsAttention: "需要处理",
  pipeline: "流水线",
  schedulers: "调度器",
  restarts: (count) => `重启 ${count} 次`,
  pending: "待投放",
  overdue: "已逾期",
  releasedPerSecond: "每秒投放",
  lateness: "迟到时间",
  meanOfMinute: "最近一分钟的平均值",
  lastMinute: "最近一分钟",
  noneOverdue: "没有消息迟到",
  oldest: (age) => `最久 ${age}`,
  sendsAndCancels: (sends, cancels) => `已发送 ${sends}，已取消 ${cancels}`,
  refused: (count) => `${count} 次发送被拒绝`,
  deadLetters: "死信",
  awaitReplay: "待重放或清除",
  diskFree: "磁盘剩余",
  used: (percent) => `已用 ${percent}%`,
  backlog: "积压",
  mean: "平均",
  p99: "p99 上限",
  now: "现在",
  forecast: "即将到期",
  replicas: {
    title: "副本",
    address: "地址",
    role: "角色",
    leader: "主节点",
    follower: "从节点",
    absent: "失联",
    inSync: "已同步",
    yes: "是",
    no: "否",
    epoch: "纪元",
    lag: "落后",
  },
  hold: {
    title: (cause) => `消息被扣留：${cause}`,
    causes: {
      damage: "日志损坏",
      lost_tail: "日志末尾丢失",
      restore: "从备份恢复",
      promotion: "副本被提升",
      clock: "时钟存疑",
      export: "导出",
    },
    reason: "原因",
    coverage: "影响范围",
    wayOut: "解决办法",
    waiting: (count) => `${count} 条已到期，正在等待`,
    messages: "被扣留的消息",
    lane: "扣留",
    badge: "扣留中",
  },
  lanes: "通道",
  lane: "通道",
  level: "级别",
  timers: "定时消息",
  held: "被拦下",
  paused: "已暂停",
  delay: "延迟",
  anyDelay: "任意",
  scheduler: "调度器",
  idleLanes: (lanes) => `正常且为空：${lanes}`,
  topic: "主题",
  key: "Key",
  tag: "Tag",
  id: "消息 ID",
  body: "消息体",
  due: "到期时间",
  search: "搜索",
  nothingPending: "没有符合条件的待投放消息。",
  firstRows: (count) => `仅显示前 ${count} 条。`,
  explain: "诊断",
  whyHelp: "请输入消息的任意一种 ID，或它的主题和 key。",
  notFound: "没有找到消息",
  timeline: "时间线",
  verdicts: "结论",
  group: "消费组",
  members: "成员",
  offline: "离线",
  lag: "积压",
  leased: "租用中",
  waited: "最久等待",
  findTopics: "查找",
  noTopics: "没有匹配的主题。",
  retained: "已保留",
  nextAndLastDue: "最早和最晚到期",
  perSecond: "每秒",
  rates: { sends: "发送", releases: "投放", cancels: "取消" },
  refusals: "被拒绝",
  worstLateness: "最大延迟",
  quotasAndRetention: "配额和保留",
  overShare: "占满磁盘，发送被拒绝",
  beingRecounted: "正在重新统计",
  quotas: { max_pending: "待投放数", max_bytes: "字节数", max_delay_ms: "延时", max_sends_per_second: "每秒发送" },
  keptUntilRead: "保留到读完",
  keptFor: (span) => `保留 ${span}`,
  noGroups: "还没有消费组连接过。",
  noDeadLetters: "该消费组没有死信。",
  died: "成为死信的时间",
  tries: "尝试次数",
  cancel: "取消",
  reschedule: "改期",
  replay: "重放",
  about: {
    cancel: (name) => `${name} 将不会再投递。`,
    reschedule: (name) => `${name} 在多久之后到期？格式如 1h30m，0s 表示立即。`,
    replay: (name) => `${name} 将重新交给消费组，重试次数从头计算。`,
  },
  done: { cancel: "已取消。", reschedule: "已改期。", replay: "已重放。" },
  confirm: "确定",
  dismiss: "返回",
  token: "令牌",
  tokenHelp: "此操作需要 broker.conf 中的 consoleToken。",
  wrongToken: "这不是 broker.conf 中的 consoleToken。",
  unreachable: "控制台没有响应。",
};

export const language = () =>
  (localStorage.getItem("language") ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";

export function switchLanguage() {
  localStorage.setItem("language", language() === "en" ? "zh-CN" : "en");
}

export const words = () => (language() === "en" ? english : chinese);

/** A user's text in quotes, which stays as it is, or a time as the broker writes it. */
const QUOTE_OR_TIME = /"(?:[^"\\]|\\.)*"|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d/g;

/**
 * The broker's sentence in the page's language, with its times in the browser's zone like all others.
 * @type {(say: import("./api.js").Say) => string}
 */
export const said = (say) =>
  (language() === "en" ? say.text : say.text_zh).replace(QUOTE_OR_TIME, (found) => {
    const millis = found.startsWith('"') ? NaN : Date.parse(found.replace(" ", "T"));
    return Number.isNaN(millis) ? found : time(millis, 0, 23);
  });

/** @type {(value: number) => string} */
export const count = (value) => value.toLocaleString(language(), { maximumFractionDigits: value < 10 ? 1 : 0 });

/** @type {(value: number) => string} */
export const shortCount = (value) => value.toLocaleString(language(), { notation: "compact" });

/**
 * @param {number} value
 * @param {[size: number, name: string][]} units From the largest.
 */
function inUnits(value, units) {
  const [size, name] = units.find(([size]) => value >= size) ?? units.at(-1) ?? [1, ""];
  return `${(value / size).toLocaleString(language(), { maximumSignificantDigits: value < 100 * size ? 2 : 4 })} ${name}`;
}

/** @type {(millis: number) => string} */
export const span = (millis) =>
  inUnits(millis < 100 ? millis : Math.round(millis), [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
    [1, "ms"],
  ]);

/** @type {(size: number) => string} */
export const bytes = (size) =>
  inUnits(size, [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
  ]);

/**
 * In the browser's zone, as 2030-01-31 09:30:00.000 cut to the characters from `start` to `end`, and its UTC offset.
 * @type {(millis: number, start?: number, end?: number) => string}
 */
export function time(millis, start = 0, end = 19) {
  const minutesEast = -new Date(millis).getTimezoneOffset();
  const local = new Date(millis + minutesEast * 60_000).toISOString().replace("T", " ").slice(start, end);
  const offset = new Date(Math.abs(minutesEast) * 60_000).toISOString().slice(11, 16);
  return `${local}${minutesEast < 0 ? "-" : "+"}${offset}`;
}
