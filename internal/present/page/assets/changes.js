// Loads the page again once the server has compared all the rows, so that the counts fill in.

const notice = document.getElementById("counting");

async function stillCounting() {
  const response = await fetch(notice.dataset.counts);
  // A busy server is asked again. The page itself explains any other refusal.
  if (response.status === 429) return true;
  const reply = await response.json();
  if (response.status === 424) throw new Error(reply.error.message);
  return response.ok && reply.tables.some((table) => table.uncounted);
}

try {
  do await new Promise((wake) => setTimeout(wake, 1000));
  while (await stillCounting());
  location.reload();
} catch (error) {
  notice.firstChild.textContent = `These are only the first rows. The rest could not be compared: ${error.message}. `;
  notice.className = "alert";
}
