// What a person has typed about a branch. It is kept for as long as the tab is open,
// so that it outlasts a failed signature, a new audit and a new login.

const keyOf = (branch) => `wapgate draft ${branch}`;

export function readDraft(branch) {
  try {
    return JSON.parse(sessionStorage.getItem(keyOf(branch))) ?? {};
  } catch {
    return {};
  }
}

export function writeDraft(branch, draft) {
  try {
    sessionStorage.setItem(keyOf(branch), JSON.stringify(draft));
  } catch {
    // A browser that stores nothing still has the form, until it leaves the page.
  }
}
