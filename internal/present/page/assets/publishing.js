import { followPublish } from "./api.js";

await followPublish(document.getElementById("job").value);
