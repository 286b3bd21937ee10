// Takes the console's main path in Firefox, and prints what it saw. Playwright cannot drive a stock Firefox.
// node firefox.js PROGRAM URL BOUNDARIES COUNTS...

import { launch } from "puppeteer-core";

const [executablePath, url, boundaries, ...counts] = process.argv.slice(2);
const browser = await launch({ browser: "firefox", executablePath });
try {
  const page = await browser.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.setDefaultTimeout(120_000);
  const labelled = (label) => page.waitForSelector(`::-p-xpath(//*[@id = //label[. = "${label}"]/@for])`);
  const texts = (selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));

  await page.setViewport({ width: 1280, height: 900 });
  await page.goto(url);
  await (await page.waitForSelector("input[type=file]")).uploadFile(...counts);
  const choices = { "For each": "level:tract", Estimate: "share", Who: "hispanic", "Of age": "voting_age" };
  for (const [label, value] of Object.entries(choices)) await (await labelled(label)).select(value);
  await page.locator("summary::-p-text(Settings of the run)").click();
  await (await labelled("Replicates")).asLocator().fill("10");
  await page.locator("button::-p-text(Get the margins of error)").click();
  await page.waitForSelector("rect.bar");
  await (await page.waitForSelector(".map input[type=file]")).uploadFile(boundaries);
  await page.locator(".canvas").click();
  await page.waitForSelector(".chosen:not(:first-child)");

  const [codes, shares, joined, chosen] = await Promise.all(
    [".estimates .code", ".estimates .value", ".joined", ".detail h2"].map(texts),
  );
  console.log(JSON.stringify({ codes, shares, joined, chosen, faults }));
} finally {
  await browser.close();
}
