// Fills in the inbox as audits finish. The server draws every word of a verdict. Rows keep their
// places and their links, so focus stays where it is; a new order is only offered.

const WHILE_CHECKING = 1500, AT_REST = 15000, PATIENCE = 30000;

const inbox = document.getElementById("inbox");
const refresh = document.getElementById("refresh");
const ids = [...inbox.querySelectorAll(".inbox > li")].map((row) => row.id);
const order = inbox.dataset.order;
let timer, asking = false;

// XMLHttpRequest can parse a page where trusted types let nothing else do so.
function readAgain() {
  const address = new URL(refresh.href);
  address.searchParams.set("rows", ids.join(" "));
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.responseType = "document";
    request.timeout = PATIENCE;
    request.onloadend = () => resolve(request);
    request.send();
  });
}

function say(id, text) {
  const element = document.getElementById(id);
  // Writing the same text again would have a screen reader repeat it.
  if (element.textContent !== text) element.textContent = text;
}

function offer(text, urgent) {
  say("refresh", text);
  refresh.classList.toggle("primary", urgent);
}

function gone() {
  const line = document.createElement("p");
  line.className = "quiet";
  line.textContent = "No longer in this list";
  return [line];
}

function fill(page) {
  for (const id of ids) {
    const shown = document.getElementById(`${id}-verdict`), fresh = page.getElementById(shown.id);
    if (!fresh) shown.replaceChildren(...gone());
    else if (fresh.innerHTML !== shown.innerHTML) shown.replaceChildren(...fresh.childNodes);
  }
  for (const id of ["headline", "tally"]) say(id, page.getElementById(id).textContent);
  const fresh = page.getElementById("inbox").dataset;
  inbox.dataset.checking = fresh.checking;
  offer(fresh.order === order ? "Refresh" : "Update the list", fresh.order !== order);
}

// The line below the headline keeps the time of the last answer.
function admitFailure(status) {
  say("headline", status === 401 ? "Your session has ended" : "This list may be out of date");
  offer(status === 401 ? "Log in" : "Try again", true);
}

async function update() {
  clearTimeout(timer);
  // The server audits only while somebody asks.
  if (document.hidden || asking) return;
  asking = true;
  const { status, response } = await readAgain();
  asking = false;
  const answered = status === 200 && Boolean(response?.getElementById("inbox"));
  inbox.classList.toggle("unreachable", !answered);
  if (answered) fill(response);
  else admitFailure(status);
  if (status !== 401) wait();
}

function wait() {
  timer = setTimeout(update, inbox.dataset.checking === "0" ? AT_REST : WHILE_CHECKING);
}

document.addEventListener("visibilitychange", update);
addEventListener("pageshow", (event) => event.persisted && update());
wait();
