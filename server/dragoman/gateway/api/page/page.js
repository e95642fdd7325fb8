// Everything from the server or the user goes into the page as text, never as markup.
const form = document.querySelector("form");
let latest = 0;

function authorization() {
  const token = form.elements.token.value.trim();
  return token ? { Authorization: `Bearer ${token}` } : {};
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// One side of an alignment. Offsets count code points, which is how Array.from splits a string.
function side(text, links, name) {
  const characters = Array.from(text);
  const spans = links.map((link) => [link[`${name}Start`] ?? 0, link[`${name}End`]]);
  const cuts = [...new Set([0, characters.length, ...spans.flat()])].sort((a, b) => a - b);
  return element("p", name, ...cuts.slice(1).map((end, index) => {
    const word = element("span", "", characters.slice(cuts[index], end).join(""));
    word.links = spans.flatMap(([from, to], link) => (from < end && end <= to ? [link] : []));
    return word;
  }));
}

function aligned(source, translation) {
  const links = translation.links ?? [];
  const both = element("div", "", side(source, links, "source"), side(translation.text ?? "", links, "target"));
  const light = (chosen) => both.querySelectorAll("span").forEach((word) => {
    word.classList.toggle("linked", word.links.some((link) => chosen.includes(link)));
  });
  both.onpointerover = (event) => light(event.target.links ?? []);
  both.onpointerleave = () => light([]);
  return both;
}

function note(translation, milliseconds) {
  const marks = (translation.marks ?? []).map((mark) => mark.slice(5).replace("_", " ").toLowerCase());
  const detected = translation.detection && `detected ${translation.detection.languageCode}`;
  const pivot = translation.pivotLanguageCode && `through ${translation.pivotLanguageCode}`;
  const facts = [`${milliseconds.toFixed(1)} ms`, translation.model, detected, pivot, ...marks];
  return element("p", "note", facts.filter(Boolean).join(" · "));
}

function showQuery(reply) {
  const weighted = (choices) => choices.map((each) => `${each.text} (${each.weight.toFixed(2)})`).join(", ");
  const sources = (reply.parts ?? []).filter((part) => part.segment).map((part) => part.segment.text);
  const segments = reply.translations[0].segments ?? [];
  return [
    ...segments.flatMap((segment, index) => [
      aligned(sources[index], segment.translation),
      element("p", "", weighted(segment.hypotheses)),
      element("ul", "", ...(segment.terms ?? []).map((term) => element("li", "", `${term.text}: ${weighted(term.alternatives)}`))),
    ]),
    note(segments[0]?.translation ?? {}, reply.milliseconds),
  ];
}

async function answer(engine, { text, source, target, kind }) {
  const common = { sourceLanguageCode: source, options: { engine: `ENGINE_${engine.toUpperCase()}`, align: true, noStore: true } };
  const body = kind === "text"
    ? { texts: [text], targetLanguageCode: target }
    : { query: text, targetLanguageCodes: [target], syntax: kind === "lucene" ? "SYNTAX_LUCENE" : null };
  const response = await fetch(kind === "text" ? "try/text" : "try/query", {
    method: "POST",
    headers: { "Content-Type": "application/json", ...authorization() },
    body: JSON.stringify({ ...common, ...body }),
  });
  const reply = await response.json();
  const result = reply.results?.[0];
  if (reply.error || result?.error) throw new Error(reply.error ?? result.error.message);
  return result ? [aligned(text, result.translation), note(result.translation, reply.milliseconds)] : showQuery(reply);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const given = Object.fromEntries(new FormData(form));
  const turn = ++latest;
  for (const engine of ["neural", "phrase"]) {  // one after the other, so that each is timed alone
    const shown = await answer(engine, given).catch((error) => [element("p", "note", error.message)]);
    if (turn === latest) document.querySelector(`#${engine} > div`).replaceChildren(...shown);
  }
};

async function listLanguages() {
  const response = await fetch("languages");
  if (!response.ok) return;
  const languages = await response.json();
  const targets = new Set(languages.flatMap((language) => language.targets));
  for (const { code, name, targets: own } of languages) {
    if (own.length) form.elements.source.add(new Option(name, code));
    if (targets.has(code)) form.elements.target.add(new Option(name, code));
  }
}

async function askForToken() {
  const { keyRequired } = await (await fetch("frontend/settings")).json();
  form.elements.token.parentElement.hidden = !keyRequired;
}

askForToken();
listLanguages();
