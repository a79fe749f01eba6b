// Calls the server's API. A failure has a code, by which each caller chooses its own words.

export class Failure extends Error {
  constructor(code, message = "") {
    super(message);
    this.code = code;
  }
}

// call fails with the code "no_answer" if wapgate's own reply didn't arrive, as when
// the connection is lost or a proxy answers. The request may then have had its effect.
export async function call(path, body, headers) {
  const request = body && { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => undefined);
  if (response?.status === 401) throw new Failure("unauthorized");
  const reply = await response?.json().catch(() => undefined);
  if (response?.ok && reply) return reply;
  throw new Failure(reply?.error?.code ?? "no_answer", reply?.error?.message);
}

const STAGES = {
  queued: "Waiting for the server, which is busy. The publish goes on if you leave this page.",
  running: "Publishing. It goes on if you leave this page.",
  lost: "The server isn't answering. The publish may be going on, so this page keeps asking.",
};

// followPublish shows a publish's progress, and then loads the page's address again, where the
// server says how it ended. That is also where it asks for a login, or says that it has lost the job.
export async function followPublish(job) {
  for (let wait = 0; ; ) {
    let state;
    try {
      ({ state } = await call(`/v1/jobs/${encodeURIComponent(job)}?wait=${wait}`));
      wait = 2;
    } catch (failure) {
      state = ["unauthorized", "no_such_job"].includes(failure.code) ? "done" : "lost";
    }
    if (state === "done") return location.reload();
    const stage = document.getElementById("stage");
    if (stage.textContent !== STAGES[state]) stage.textContent = STAGES[state];
    if (state === "lost") await new Promise((resume) => setTimeout(resume, 1000));
  }
}
