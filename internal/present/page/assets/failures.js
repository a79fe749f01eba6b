// What the review page says when a call to sign or to publish fails.

// plain makes a phrase of the server's reason why a signature doesn't count.
export const plain = (reason) => reason.replace(/^(refused: |void: )+/, "").replaceAll("`", "").replace(/sha256:[0-9a-f]+/g, "another audit");

// explain returns a failure's text, and whether a new audit is the way on.
// What was to be done is "signed" or "published".
export function explain({ code, message }, done) {
  const retry = (text) => ({ text, audit: false });
  const audit = (text) => ({ text, audit: true });
  switch (code) {
    case "unauthorized":
      return retry(`Your session had ended, so nothing was ${done}. You can try again now.`);
    case "queue_full":
    case "rate_limited":
    case "shutting_down":
      return retry(`The server is busy, so nothing was ${done}. Try again in a moment.`);
    case "no_statement":
      return retry("The server didn't answer, so nothing was signed. Try again.");
    case "no_answer":
      return retry(`The server didn't answer, so the branch may or may not have been ${done}. It is safe to try again: it counts only once.`);
    case "main_moved":
      return audit("Main has moved since this page loaded, so nothing was signed. Tick “Still holds if main moves” and approve again, or audit the branch again.");
    case "finding_grew":
      return audit(`Main has moved since this page loaded, and a finding is now new, larger or different. Nothing was ${done}.`);
    case "change_edited":
      return audit(`This page is out of date, so nothing was ${done}. Either the branch or the rules have changed, a table's columns have, or the branch is already published.`);
    case "branch_moved":
      return audit(`The branch or main has moved since this page loaded, so nothing was ${done}.`);
    case "conflict":
      return audit(`Main has changed in a way that conflicts with this branch, so nothing was ${done}.`);
    case "no_such_branch":
      return retry(`The branch no longer exists, so nothing was ${done}.`);
    case "refused":
      return audit(`Nothing was ${done}: ${plain(message)}.`);
    default:
      return audit("The server could not finish that. Audit the branch again to see where things stand.");
  }
}
