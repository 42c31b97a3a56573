// Gradio runs this once, with `element` and with `server`, whose functions are in file_search.py.
// Only the server's answers become HTML, and it has escaped them.

const [typed, query, picker, list, sizes, hits] = [
  "#typed", "#query", "#drop input", "#files", "#sizes", "#hits",
].map((selector) => element.querySelector(selector));

const NO_ANSWER = "the demo did not answer; check that it is still running";
const sample = typed.defaultValue;
const tab = String(Math.random());

// Each has a `name` and its `upload`. Once it is read, it has a `key` and `warnings`, or an `error`.
let files = [];
let isSampleAside = false;
let revision = 0; // of the texts; an answer about an earlier one is never shown

function make(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function busy(message) {
  const note = make("p", "note busy", message);
  note.setAttribute("role", "status");
  return note;
}

// Gives a function that refreshes `view`. One request is out at a time, and the last one wins.
function refresher(view, ask) {
  let isAsking = false;
  let isOutdated = false;
  return async () => {
    isOutdated = true;
    if (isAsking) return;
    isAsking = true;
    while (isOutdated) {
      isOutdated = false;
      const asked = revision;
      const held = files.filter((file) => file.key);
      const request = { tab, query: query.value, text: typed.value, keys: held.map((file) => file.key) };
      let answer = await ask(request).catch(() => null);
      if (answer?.send_again) {
        await Promise.all(held.map((file) => read(file.upload)));
        answer = await ask(request).catch(() => null);
      }
      if (asked !== revision) continue;
      if (typeof answer === "string") view.innerHTML = answer;
      else view.replaceChildren(make("p", "note", `Sorry, ${NO_ANSWER}.`));
    }
    isAsking = false;
  };
}

const refreshHits = refresher(hits, (request) => server.hits(request));
const refreshSizes = refresher(sizes, (request) => server.sizes(request));

function textsChanged() {
  revision += 1;
  hits.replaceChildren(busy("Indexing…"));
  sizes.replaceChildren(busy("Counting bytes…"));
  refreshHits();
  refreshSizes();
}

// The sample sentences make way for the first file, and come back when the last one goes.
function filesChanged() {
  const hasFiles = files.some((file) => file.key);
  if (hasFiles && typed.value === sample) {
    [typed.value, isSampleAside] = ["", true];
  } else if (!hasFiles && isSampleAside) {
    [typed.value, isSampleAside] = [sample, false];
  }
  textsChanged();
}

function showFiles() {
  list.replaceChildren(...files.map((file) => {
    const item = make("li", file.error ? "refused" : "", "");
    const remove = make("button", "", "×");
    remove.setAttribute("aria-label", `Remove ${file.name}`);
    remove.addEventListener("click", (event) => {
      if (event.detail > 1) return; // the second of a double click lands on the next file's button
      files = files.filter((other) => other !== file);
      showFiles();
      if (file.key) filesChanged();
    });
    const name = make("span", "name", file.error ?? file.name);
    name.append(...(file.warnings ?? []).map((warning) => make("span", "warning", warning)));
    item.append(name);
    if (!file.key && !file.error) item.append(busy("Reading…"));
    item.append(remove);
    return item;
  }));
}

function asBase64(upload) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = reject;
    reader.readAsDataURL(upload);
  });
}

async function read(upload) {
  const refusal = (cause) => ({ error: `${upload.name}: ${cause}` });
  const mostBytes = Number(picker.dataset.mostBytes);
  if (upload.size > mostBytes) {
    return refusal(`is over the ${mostBytes / 2 ** 20} MB that this page takes; use \`sentcomp index\``);
  }
  const base64 = await asBase64(upload).catch(() => null);
  if (base64 === null) return refusal("cannot be read; if it is a folder, drop the files in it");
  const answer = await server.read({ tab, name: upload.name, base64 }).catch(() => null);
  return answer?.key ? answer : refusal(answer?.cause ?? NO_ANSWER);
}

// It takes the place of any file that has its name.
async function add(upload) {
  const file = { name: upload.name, upload };
  const place = files.findIndex((other) => other.name === file.name);
  const [replaced] = files.splice(place < 0 ? files.length : place, 1, file);
  showFiles();
  Object.assign(file, await read(upload));
  if (replaced?.key && file.key && replaced.key !== file.key) {
    file.warnings.unshift("replaces the earlier file of this name");
  }
  showFiles();
  if (file.key || replaced?.key) filesChanged();
}

picker.addEventListener("change", () => {
  [...picker.files].forEach(add);
  picker.value = ""; // or choosing the same file again would not count as a change
});

// Anywhere on the page, since a browser leaves the page to open a file that is dropped elsewhere.
for (const type of ["dragover", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type === "drop") [...event.dataTransfer.files].forEach(add);
  });
}

// The tab's own storage keeps what was typed across a reload, and is gone when the tab closes.
for (const field of [typed, query]) {
  const key = `sentcomp ${field.id}`;
  field.value = sessionStorage.getItem(key) ?? field.value;
  field.addEventListener("input", () => {
    if (field === typed) {
      isSampleAside = false;
      textsChanged();
    } else {
      refreshHits();
    }
    sessionStorage.setItem(key, field.value);
  });
}

textsChanged();
