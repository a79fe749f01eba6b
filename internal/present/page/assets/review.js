// Signs and publishes the audit that the page shows. Every request carries the server's
// receipt for that audit, so nothing that the page didn't show is signed or published.

import { Failure, call, followPublish } from "./api.js";
import { readDraft, writeDraft } from "./draft.js";
import { explain, plain } from "./failures.js";
import { fromBase64 } from "./keyfile.js";
import { createKey, forgetKey, keepKey, keptKeys, openKey, publicPEM, signStatement } from "./keys.js";

const byId = (id) => document.getElementById(id);
const panel = byId("decision");
const shown = byId("shown");
const { branch, digest } = shown?.dataset ?? {};
const audit = { branch, digest, receipt: shown?.value };
const reviewURL = `/review?branch=${encodeURIComponent(branch)}`;
const people = new Map([...document.querySelectorAll("data.person")].map((p) => [p.value, { name: p.textContent, ...p.dataset }]));
const keys = new Map();

const signFields = () => byId("sign").elements;
const chosenKey = () => keys.get(signFields().key.value);
const typed = () => ({ reason: signFields().reason.value, rebase: signFields().rebase.checked });

function showAlert(text, offerAudit = false) {
  byId("alert").textContent = text;
  byId("alert").hidden = false;
  byId("again").hidden = !offerAudit;
  byId("alert").focus();
}

// leave loads the page again, which then starts from this draft. Its promise never settles,
// so that no button works meanwhile. If the session has ended, the login comes first.
function leave(draft) {
  writeDraft(branch, draft);
  history.replaceState(null, "", `${reviewURL}#decision`);
  location.reload();
  return new Promise(() => {});
}

async function complain(error, done) {
  if (error instanceof DOMException) return showAlert(`This browser could not read or use the key (${error.name}). Open the key file again, or try another browser.`);
  if (!(error instanceof Failure)) return showAlert(error.message);
  const { text, audit: offerAudit } = explain(error, done);
  if (error.code === "unauthorized") await leave({ ...typed(), alert: text });
  showAlert(text, offerAudit);
}

// on runs one action at a time, and says what it is doing and what went wrong.
function on(id, type, doing, action) {
  byId(id).addEventListener(type, async (event) => {
    event.preventDefault();
    if (panel.ariaBusy === "true") return;
    panel.ariaBusy = "true";
    byId("alert").hidden = byId("again").hidden = true;
    byId("note").textContent = doing;
    try {
      byId("note").textContent = (await action(event)) ?? "";
    } catch (error) {
      byId("note").textContent = "";
      await complain(error, id === "publish" ? "published" : "signed");
    }
    panel.ariaBusy = "false";
  });
}

function showKeys(chosen) {
  const name = (id) => people.get(id)?.name ?? `A key that isn't in the config (…${id.slice(-10, -2)})`;
  // The first is the default, so keys that can do more come first.
  const rank = (id) => people.has(id) + ["approve", "reject"].filter((choice) => choice in (people.get(id) ?? {})).length;
  const ids = [...keys.keys()].sort((a, b) => rank(b) - rank(a));
  signFields().key.replaceChildren(...ids.map((id) => new Option(name(id), id, false, id === chosen?.id)));
  byId("sign").hidden = keys.size === 0;
  byId("keys").open = keys.size === 0;
  showChoices();
}

// showChoices offers only what would count with the chosen key.
function showChoices() {
  const key = chosenKey();
  if (!key) return;
  const person = people.get(key.id) ?? {
    name: "approver",
    advice: "This key can't sign yet. Download its public key, have it added to the people in wapgate's config, and load this page again.",
  };
  byId("choice").textContent = person.advice;
  byId("approve").hidden = byId("rebase").hidden = !("approve" in person);
  byId("reject").hidden = !("reject" in person);
  signFields().reason.placeholder = byId("reject").hidden ? "Optional" : "Needed for a rejection";
  byId("reason").hidden = byId("approve").hidden && byId("reject").hidden;
  byId("download").href = `data:application/x-pem-file;base64,${btoa(publicPEM(key))}`;
  byId("download").download = `${person.name}.pub`;
}

async function addKey(key, keep) {
  if (keep) await keepKey(key);
  keys.set(key.id, key);
  showKeys(key);
  signFields().key.focus();
  return byId("reason").hidden ? "" : `You can now sign as ${people.get(key.id).name}.`;
}

async function prepare(terms) {
  const { statement } = await call("/v1/approvals/prepare", { ...audit, ...terms }).catch((failure) => {
    throw failure.code === "no_answer" ? new Failure("no_statement") : failure;
  });
  // The key signs what the server wrote, so check that it is what the person chose.
  const asked = JSON.parse(new TextDecoder().decode(fromBase64(statement))).predicate.approval;
  if (asked?.branch !== branch || asked.digest !== digest || Boolean(asked.reject) !== terms.reject || Boolean(asked.allow_rebase) !== terms.allow_rebase) {
    throw new Error("The server's statement is not about this audit, so nothing was signed.");
  }
  return statement;
}

async function sign(event) {
  const { reason, rebase } = typed();
  const reject = event.submitter.value === "reject";
  if (reject && !reason.trim()) throw new Error("Give a reason for the rejection.");
  const key = chosenKey();
  const statement = await prepare({ reject, reason, allow_rebase: rebase && !reject });
  const signed = await call("/v1/approvals", { branch, statement, signature: await signStatement(key, statement) });
  const holds = signed.counts || signed.repeats;
  await leave(holds ? {} : { ...typed(), alert: `Your signature is stored, but doesn't count: ${plain(signed.why)}.` });
}

function showPublishing(working) {
  byId("publish").disabled = byId("publish-note").hidden = byId("signing").hidden = working;
  byId("progress").hidden = !working;
  if (working) byId("progress").focus();
}

// A second press, after an answer was lost, joins the first one's publish.
const publishHeaders = { Prefer: "respond-async", "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };

async function publish() {
  showPublishing(true);
  try {
    const job = await call("/v1/publish", { ...audit, rebase: audit.receipt !== "" || "behind" in shown.dataset }, publishHeaders);
    writeDraft(branch, {});
    // From here on, a reload shows this publish and not a new audit.
    history.replaceState(null, "", `/publishing?${new URLSearchParams({ branch, job: job.id })}`);
    // A screen reader passes over changes in a busy region.
    panel.ariaBusy = "false";
    await followPublish(job.id);
  } catch (error) {
    showPublishing(false);
    throw error;
  }
}

function restoreDraft() {
  const { reason = "", rebase = false, alert } = readDraft(branch);
  signFields().reason.value = reason;
  signFields().rebase.checked = rebase;
  if (reason || rebase) byId("signing").open = true;
  if (alert) showAlert(alert);
  const save = () => writeDraft(branch, typed());
  byId("sign").addEventListener("input", save);
  save();
}

async function offerSigning() {
  on("sign", "submit", "Signing…", sign);
  on("create", "click", "", async () => addKey(await createKey(), true));
  on("open-key", "submit", "Opening the key…", async ({ target }) => {
    const { file, password, keep } = target.elements;
    const key = await openKey(await file.files[0].slice(0, 65536).text(), password.value);
    const note = await addKey(key, keep.checked);
    target.reset();
    return note;
  });
  on("forget", "click", "", async () => {
    if (!confirm("Forget this key? One that was created in this browser can't be brought back.")) return "";
    await forgetKey(chosenKey());
    keys.delete(chosenKey().id);
    showKeys();
    return "The key is forgotten.";
  });
  signFields().key.addEventListener("change", showChoices);
  // Enter in a field would press Approve, though the reason typed may be for a rejection.
  byId("sign").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.tagName === "INPUT") event.preventDefault();
  });
  for (const key of await keptKeys().catch(() => [])) keys.set(key.id, key);
  showKeys();
}

async function start() {
  // A reload audits again, and doesn't show a finished job's old result.
  history.replaceState(null, "", reviewURL + location.hash);
  on("publish", "click", "", publish);
  if (window.isSecureContext) {
    await offerSigning();
  } else {
    byId("keys").hidden = true;
    byId("note").textContent = "A browser signs only on https or on localhost.";
  }
  restoreDraft();
}

if (shown) await start();
if (panel) panel.ariaBusy = "false";
