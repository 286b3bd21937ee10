// Run by test_typescript_client.py as: node typescript_client.mjs SCENARIO MODULE URL < EXAMPLES

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const [scenario, module, url] = process.argv.slice(2);
const sdk = await import(module);
const { json, uploads, hook } = JSON.parse(readFileSync(0, "utf8"));
const blob = (text) => new Blob([text]);
const { spec } = uploads.create_release;
const tables = { counts: blob(uploads.create_release.counts[0]), geographies: Buffer.from(uploads.create_release.geographies) };
const shape = blob(JSON.stringify({ type: "Polygon", coordinates: [[[0, 0], [1, 0], [1, 1], [0, 0]]] }));

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

const scenarios = {
  /** Uses every operation with all its parameters, and returns the requests that it made. */
  async tour() {
    const requests = [];
    const client = new sdk.Client({
      url,
      fetch(address, { method, headers, body }) {
        const parts = body instanceof FormData ? [...body.keys()] : [];
        requests.push([method, address, [...parts, ...(headers.has("Idempotency-Key") ? ["Idempotency-Key"] : [])]]);
        return fetch(address, { method, headers, body });
      },
    });
    assert.equal((await client.inspectUpload(tables, { spec: { levels: ["town"] }, year: 2010 })).total, 1396);
    assert.equal((await client.listPresets()).length, 5);
    const seen = [];
    const asked = { ...json.query_job, release: spec, keep_replicates: true, replicates: 20 };
    const { job, rows } = await client.estimate(asked, { ...tables, onProgress: ({ status }) => seen.push(status) });
    assert.deepEqual([rows.map((row) => row.value), seen.at(-1)], [[310, 1069, 3, 14], "succeeded"]);
    const { id, release_id } = job;
    assert.equal((await client.getRelease(release_id)).total, 1396);
    assert.equal((await client.planJob(await client.getJobSpec(id))).cost.rows, 4);
    const longer = await client.wait((await client.extendJob(id, { replicates: 30 })).id);
    assert.equal((await client.cancelJob(longer.id)).result.replicates, 30);
    const listed = await all(client.listJobs({ status: "succeeded", kind: "estimate", release_id, pageSize: 1 }));
    assert.deepEqual(listed, [await client.getJob(longer.id), job]);
    assert.deepEqual([(await client.pinJob(id)).pinned, (await client.unpinJob(id)).pinned], [true, false]);
    assert.deepEqual(await all(client.getEstimates(id, { query: ["by_age"], geography: ["west"], pageSize: 1 })), rows.slice(2));
    const lines = async (file) => (await (await file).text()).trim().split("\n");
    assert.equal((await lines(client.downloadEstimates(id))).length, 1 + 4);
    assert.deepEqual((await client.queryJob(id, json.query_job)).estimates, rows);
    assert.equal((await client.compare(id, json.compare)).comparisons[0].difference, 7);
    assert.equal((await client.getCovariance(id, json.get_covariance)).covariance.length, 4);
    assert.equal((await lines(client.exportRowReplicates(id, json.query_job, { format: "csv" }))).length, 1 + 4 * 21);
    assert.equal((await lines(client.exportReplicates(id, { level: "town", geography: ["east"], format: "csv" }))).length, 1 + 2 * 21);
    const { read_areas: plan, import_replicates: made, estimate_from_tabulated: tabulated } = uploads;
    assert.equal((await client.readAreas(release_id, blob(plan.assignment), { spec: plan.spec })).areas[0].name, "1");
    const towns = await all(client.listGeographies(release_id, { level: "town", within: ["root"], search: "st", pageSize: 1 }));
    assert.deepEqual(towns.map((town) => town.id), ["east", "west"]);
    const { estimates } = await client.summarizeDistricts(id, json.summarize_districts);
    const two = uploads.summarize_districts;
    const plans = { ...two.spec, plan: blob(two.plan), other_plan: blob(two.other_plan) };
    assert.equal((await lines(client.downloadDistricts(id, plans, { format: "csv" }))).length, 1 + 3 * estimates.length);
    assert.match(await (await client.downloadReport(id, { query: ["by_age"], geography: ["east"] })).text(), /1,069/);
    const imported = await client.importReplicates(release_id, made.replicates.map(blob), { spec: made.spec });
    assert.equal(imported.result.replicates, 2);
    assert.equal((await client.estimateFromTabulated(blob(tabulated.replicates), { spec: tabulated.spec })).estimates[0].mse, 2.5);
    const token = await client.createToken(id, { name: "page" });
    assert.equal((await client.listTokens(id))[0].name, "page");
    await client.revokeToken(id, token.id);
    const { name } = await client.putPublication("for-node", id);
    assert.deepEqual((await client.listPublications()).find((one) => one.name === name), await client.getPublication(name));
    const page = await client.createPublicationToken(name);
    const west = { level: "town", geography: ["west"], by: ["age"], confidence: 0.9 };
    for (const [read, whose, token] of [["getRows", id, await client.createToken(id)], ["getPublicationRows", name, page]]) {
      assert.deepEqual((await client[read](whose, { ...west, token: token.token })).estimates.map((row) => row.value), [3, 14]);
      assert.deepEqual((await client[read](whose, { query: json.query_job.queries })).estimates, rows);
      await assert.rejects(client[read](whose, { within: ["root"], table: "P1", variable: ["P1_001N"] }), sdk.InputError);
    }
    const filters = { level: "town", within: ["root"], search: "st", pageSize: 1 };
    assert.deepEqual([await all(client.listJobGeographies(id, filters)), await all(client.listPublicationGeographies(name, filters))], [towns, towns]);
    assert.equal((await client.queryPublication(name, json.query_job)).job_id, id);
    assert.equal((await client.compareInPublication(name, json.compare)).comparisons[0].difference, 7);
    assert.equal((await client.getPublicationCovariance(name, json.get_covariance)).covariance.length, 4);
    assert.equal((await lines(client.exportPublicationRowReplicates(name, json.query_job, { format: "csv" }))).length, 1 + 4 * 21);
    assert.deepEqual((await client.summarizePublicationDistricts(name, json.summarize_districts)).estimates, estimates);
    assert.equal((await lines(client.downloadPublicationDistricts(name, plans, { format: "csv" }))).length, 1 + 3 * estimates.length);
    for (const [saving, summing, whose] of [["downloadComparisons", "summarizeDistricts", id], ["downloadPublicationComparisons", "summarizePublicationDistricts", name]]) {
      assert.equal((await lines(client[saving](whose, json.compare))).length, 2);
      await assert.rejects(client[summing](whose, { plan: shape, blocks: blob("no shapes") }), /blocks/);
    }
    await assert.rejects(client.readAreas(release_id, shape, { blocks: blob("no shapes") }), /blocks/);
    await client.revokePublicationToken(name, page.id);
    assert.deepEqual(await client.listPublicationTokens(name), []);
    await client.deletePublication(name);
    const webhook = await client.createWebhook(hook);
    assert.equal((await client.listWebhooks()).at(-1).id, webhook.id);
    await client.deleteWebhook(webhook.id);
    assert.ok((await client.getCensus()).enabled);
    assert.equal((await all(client.getEstimates((await client.wait((await client.askCensus(json.ask_census)).id)).id)))[0].value, 576851);
    const annotation = await client.wait((await client.annotate(blob(uploads.annotate.file), uploads.annotate.spec)).id);
    assert.equal((await client.getAnnotation(annotation.id)).checked, 1);
    assert.match((await lines(client.downloadAnnotated(annotation.id)))[0], /P1_001N_moe/);
    assert.equal((await all(client.getEstimates(id, { above: ["by_age:100"] })))[0].above_threshold, "yes");
    assert.match(await (await client.downloadReport(id, { above: ["by_age:100"], rows: "1" })).text(), /1,069/);
    const studied = { ...json.create_study, budgets: [1], runs: 10, replicates: 10, releases: 1 };
    assert.equal((await client.planStudy(studied)).replicates, 20);
    const study = await client.createStudy(studied);
    await client.wait(study.id);
    assert.equal((await client.getReport(study.id)).seed, 7);
    assert.match(await (await client.downloadReport(study.id)).text(), /<html/);
    assert.ok((await all(client.listReleases({ pageSize: 1 }))).some((release) => release.id === release_id));
    for (const one of [longer, job, imported]) await client.deleteJob(one.id, { keep_release: true });
    await client.deleteRelease(release_id);
    assert.deepEqual(await client.getHealth(), await client.getReadiness({ only: ["database"] }));
    assert.match(await client.getMetrics(), /dpvar_worker_slots/);
    return requests;
  },

  async lostReplies() {
    const client = new sdk.Client({ url });
    const count = async () => [(await all(client.listJobs())).length, (await all(client.listReleases())).length];
    let sent = 0;
    const unlucky = new sdk.Client({
      url,
      async fetch(...request) {
        const reply = await fetch(...request);
        if (sent++ % 2) return reply;
        await reply.blob();
        throw new TypeError("lost");
      },
    });
    const before = await count();
    const job = await unlucky.run({ release: spec, keep_replicates: true }, tables);
    const after = await count();
    await assert.rejects(unlucky.createToken(job.id), sdk.UnreachableError);
    const tokens = (await client.listTokens(job.id)).length;
    sent = 0;
    await unlucky.deleteJob(job.id);
    return { jobs: after[0] - before[0], releases: after[1] - before[1], tokens };
  },

  /** Returns the pauses that it asked for, in milliseconds. */
  async retryAfter() {
    const [pauses, realTimeout] = [[], setTimeout];
    const busy = () => new Response("", { status: 429, headers: { "Retry-After": "7" } });
    globalThis.setTimeout = (then, delay) => (pauses.push(delay), realTimeout(then));
    const own = async () => (pauses.length ? Response.json({ presets: [] }) : busy());
    await assert.rejects(new sdk.Client({ url, fetch: own, retryFor: 1 }).listPresets(), sdk.RateLimitError);
    await new sdk.Client({ url, fetch: own }).listPresets();
    return pauses;
  },

  /** Returns each error's class and message. */
  async errors() {
    const client = new sdk.Client({ url });
    const before = await all(client.listReleases());
    const down = new sdk.Client({ url, fetch: () => Promise.reject(new TypeError("down")) });
    const attempts = {
      file: () => client.run({ release: spec }, { counts: blob("town,age,count\neast,child,many\n") }),
      query: () => client.run({ release: spec, queries: [{ name: "q", level: "twon" }] }, tables),
      job: () => client.getJob("job_0?x=1"),
      path: () => client.run({ release: spec }, { counts: "counts.csv" }),
      nan: () => client.createJob({ release_id: "x", seed: NaN }),
      abort: () => down.listPresets({ signal: AbortSignal.timeout(20) }),
    };
    const found = {};
    for (const [name, attempt] of Object.entries(attempts)) {
      await attempt().catch((error) => (found[name] = `${error.name}: ${error.message}`));
    }
    assert.deepEqual(await all(client.listReleases()), before);
    return found;
  },
};

console.log(JSON.stringify(await scenarios[scenario]()));
