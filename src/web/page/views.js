// What the page shows of each kind of resource. These functions only build elements.

/** @type {Record<string, Tone>} */
const PHASE_TONES = { Ready: "good", Streaming: "good", Succeeded: "good", Running: "busy", Failed: "bad" };

/** Conditions that the phase and the figures already express. */
const PLAIN_CONDITIONS = ["Ready", "Complete", "Failed", "CaughtUp"];

/** @param {Resource} resource */
const idOf = ({ kind, namespace, name }) => `${kind}/${namespace}/${name}`;

/** @type {(resource: Resource) => Tone} */
const problemTone = ({ status }) => (status.phase === "Failed" ? "bad" : "warn");

/** @param {Resource} resource */
function heading(resource) {
  const phase = resource.status.phase ?? "Pending";
  const tone = resource.problem ? problemTone(resource) : (PHASE_TONES[phase] ?? "idle");
  return html(
    "div",
    { class: "heading" },
    html("h3", {}, resource.name),
    badge(tone, phase),
    resource.suspended && badge("idle", "Suspended"),
    html("span", { role: "status" }, resource.queued && badge("busy", "Run queued")),
    html("p", { class: "quiet" }, [resource.kind, resource.namespace, resource.target].filter(Boolean).join(" · ")),
  );
}

/** @param {Resource} resource */
function conditions({ problem, status }) {
  const notes = (status.conditions ?? [])
    .filter(({ type, message }) => message && !PLAIN_CONDITIONS.includes(type) && !problem?.includes(message))
    .map(({ type, status, message }) => html("li", {}, html("b", {}, `${type}: ${status}`), quiet(message)));
  return folded("Conditions", quiet(count(notes.length)), notes);
}

/** @param {Status} status */
function inputFiles(status) {
  /** @type {(label: string, files: {uri: string, reason?: string}[], total?: number, open?: boolean) => Child} */
  const list = (label, files, total = files.length, open = false) => {
    const items = files.map(({ uri, reason }) => html("li", {}, html("code", {}, uri), reason && quiet(reason)));
    const gist = quiet(count(total), total > files.length && `, of which ${files.length} are listed`);
    return folded(label, gist, items, open);
  };
  /** @param {string[]} uris */
  const newestFirst = (uris = []) => uris.map((uri) => ({ uri })).reverse();
  return [
    list("Failed files", status.failedInputFiles ?? [], status.totalFailedInputFiles, true),
    list("Files in progress", newestFirst(status.processingInputFiles), status.totalProcessingInputFiles),
    list("Processed files", newestFirst(status.processedInputFiles), status.totalProcessedInputFiles),
    list("Withdrawn files", newestFirst(status.withdrawnInputFiles), status.totalWithdrawnInputFiles),
    list("Loaded files", newestFirst(status.loadedInputFiles), status.totalLoadedInputFiles),
  ];
}

/** @type {(run: Run, now: number) => string} */
const timeTaken = (run, now) =>
  duration((run.completionTime ? Date.parse(run.completionTime) : now) - Date.parse(run.startTime));

/** @type {(status: Status, now: number) => Child} */
function recentRuns({ recentRuns: runs = [] }, now) {
  const items = runs.map((run) => {
    const outcome = run.failure ? badge("bad", "Failed") : badge("good", "Succeeded");
    const when = quiet(moment(run.startTime, now), ` · took ${timeTaken(run, now)} · started by ${run.trigger}`);
    const text = html("span", {}, run.failure?.message ?? run.summary);
    return html("li", { "data-key": run.id }, html("div", {}, outcome, " ", when), text);
  });
  const label = `${runs.filter((run) => run.failure).length} of ${runs.length} failed`;
  const marks = runs.map((run) => icon(run.failure ? "bad" : "good"));
  const strip = html("span", { class: "marks", role: "img", "aria-label": label, title: label }, marks);
  return folded("Recent runs", strip, items.reverse());
}

/**
 * How far the run is, or how the last one ended.
 * @type {(resource: Resource, now: number) => Child}
 */
function latestRun({ status, progress, problem }, now) {
  const { run, phase, message } = status;
  if (phase !== "Running") return phase === "Succeeded" && message !== problem && html("p", {}, message);
  const known = progress && progress.total > 0 ? progress : undefined;
  const text = known ? `${count(known.done)} of ${count(known.total)} ${known.unit}` : "In progress";
  return html(
    "div",
    { class: "progress" },
    html("span", {}, text),
    run && quiet(`running for ${timeTaken(run, now)}`),
    html("progress", { value: known?.done, max: known?.total, "aria-label": text }),
  );
}

/**
 * What every kind shows, around what only this one does.
 * @type {(resource: Resource, now: number, corner: Child, ...body: Child[]) => Element}
 */
function card(resource, now, corner, ...body) {
  const { problem, status } = resource;
  const whyIdle = !PHASE_TONES[status.phase ?? ""] && status.message;
  return html(
    "article",
    { class: "card", id: idOf(resource), tabindex: -1, "aria-label": idOf(resource) },
    html("div", { class: "top" }, heading(resource), corner),
    problem ? notice(problemTone(resource), problem) : whyIdle && notice("idle", whyIdle),
    body,
    html("div", { class: "lists" }, inputFiles(status), recentRuns(status, now), conditions(resource)),
  );
}

/** @type {(status: Status, now: number) => Child} */
const nextRun = ({ nextRunTime: time }, now) => (time && Date.parse(time) <= now ? "due" : moment(time, now));

/** @typedef {(resource: Resource, scene: Scene) => Element} View */

/** @type {View} */
function backupCard(resource, { now, pointer }) {
  const { status } = resource;
  const figures = facts({
    Topics: count(status.topics),
    Partitions: count(status.partitions),
    Records: count(status.records),
    Stored: size(status.bytes),
    Segments: count(status.segments),
    "Oldest uncommitted": status.oldestUncommittedSeconds ? duration(status.oldestUncommittedSeconds * 1000) : "none",
  });
  const at = pointer?.id === idOf(resource) ? pointer.at : undefined;
  return card(resource, now, status.phase && figures, plots(resource.history ?? [], now, at));
}

/** @type {View} */
function tableCard(resource, { now }) {
  const { status } = resource;
  const stale = status.staleSegments;
  const figures = facts({
    Rows: count(status.rows),
    Stored: size(status.bytes),
    Segments: count(status.segments),
    "Stale segments": stale ? [icon("warn"), count(stale)] : count(stale),
    "Next load": nextRun(status, now),
  });
  return card(resource, now, null, figures);
}

/** @type {View} */
function taskCard(resource, { now, asking, refusals }) {
  const { status, mayTrigger, schedule } = resource;
  const id = idOf(resource);
  // Unlike `disabled`, this leaves the focus on the button after a press.
  const unavailable = !mayTrigger || resource.queued || asking.has(id);
  const button = html("button", { type: "button", "data-run": id, "aria-disabled": unavailable }, "Run now");
  const refusal = refusals.get(id);
  return card(
    resource,
    now,
    html("div", { class: "action" }, button, !mayTrigger && quiet("Read-only token")),
    html("div", { role: "alert" }, refusal && notice("bad", refusal)),
    latestRun(resource, now),
    facts({
      "Last run": moment(status.run?.startTime, now) ?? "never",
      "Next run": nextRun(status, now) ?? "on request",
      Schedule: schedule && html("code", {}, schedule),
      "Records erased": count(status.recordsPurged),
      "Records redacted": count(status.recordsRedacted || undefined),
      "Oldest unprocessed": moment(status.oldestUnprocessedTime, now),
      "Stale segments": count(status.staleSegments),
    }),
  );
}

/** @type {View} */
function restoreCard(resource, { now }) {
  const { status } = resource;
  const figures = facts({
    "Records restored": count(status.recordsRestored),
    Partitions: Boolean(status.partitions) && `${count(status.partitionsRestored ?? 0)} of ${count(status.partitions)}`,
    Started: moment(status.run?.startTime, now),
    Took: status.run?.completionTime && timeTaken(status.run, now),
  });
  return card(resource, now, null, status.phase === "Running" && latestRun(resource, now), figures);
}

/** @type {{title: string, kinds: string[], view: View}[]} */
const SECTIONS = [
  { title: "Backups", kinds: ["Backup"], view: backupCard },
  {
    title: "Tasks",
    kinds: ["SegmentPurgeTask", "RefreshSegmentTask", "MergeRollupTask", "RestoreDrill"],
    view: taskCard,
  },
  { title: "Tables", kinds: ["Table"], view: tableCard },
  { title: "Restores", kinds: ["Restore"], view: restoreCard },
  { title: "Connections", kinds: ["EventHub", "Storage"], view: (resource, { now }) => card(resource, now, null) },
];

/**
 * Whether anything is wrong. A filter never makes a problem pass unmentioned.
 * @param {Resource[]} all
 * @param {Resource[]} shown
 */
function verdict(all, shown) {
  const troubled = all.filter((resource) => resource.problem);
  const listed = ["bad", "warn"].flatMap((tone) => shown.filter((one) => one.problem && problemTone(one) === tone));
  const tones = troubled.map(problemTone);
  const tone = tones.includes("bad") ? "bad" : (tones[0] ?? "good");
  const running = all.filter((resource) => resource.status.phase === "Running").length;
  const stale = all.reduce((sum, { kind, status }) => sum + (kind === "Table" ? (status.staleSegments ?? 0) : 0), 0);
  const tally = [
    counted(all.length, "resource"),
    running > 0 && `${counted(running, "run")} in progress`,
    stale > 0 && counted(stale, "stale segment"),
    troubled.length > listed.length && `the filter hides ${counted(troubled.length - listed.length, "problem")}`,
  ];
  const items = listed.map((resource) => {
    const link = html("a", { href: `#${idOf(resource)}` }, `${resource.kind} ${resource.namespace}/${resource.name}`);
    return html("li", { "data-key": idOf(resource) }, link, " ", html("span", {}, resource.problem));
  });
  const title = troubled.length > 0 ? counted(troubled.length, "problem") : "No problems";
  return html(
    "section",
    { id: "verdict", class: `card ${tone}` },
    html("h2", { "aria-live": "polite" }, icon(tone), title),
    quiet(tally.filter(Boolean).join(" · ")),
    items.length > 0 && html("ul", {}, items),
  );
}

const nothingYet = () =>
  html(
    "section",
    { id: "empty", class: "card" },
    html("h2", {}, "Nothing here yet"),
    html("p", {}, "A backup takes three resources: an EventHub for Kafka, a Storage for the archive, and a Backup."),
    html("p", {}, "Put your broker and bucket into the project's samples, then apply them:"),
    html("pre", {}, "kubectl apply -f config/samples/"),
    html("p", { class: "quiet" }, "If you expected to see some, this token may not be allowed to read them."),
  );

/**
 * @param {Resource[]} all
 * @param {Resource[]} shown Those that pass the filter.
 * @param {Scene} scene
 * @returns {Child}
 */
function overviewOf(all, shown, scene) {
  if (all.length === 0) return nothingYet();
  // The order ignores state, so that a card never moves from under the pointer.
  const sorted = [...shown].sort((a, b) => a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name));
  const sections = SECTIONS.map(({ title, kinds, view }) => {
    const cards = sorted.filter(({ kind }) => kinds.includes(kind)).map((resource) => view(resource, scene));
    const content = [html("h2", {}, title), html("div", { class: "cards" }, cards)];
    return cards.length > 0 && html("section", { id: title.toLowerCase() }, content);
  });
  return [verdict(all, sorted), shown.length > 0 ? sections : notice("idle", "No resource matches the filter.")];
}
