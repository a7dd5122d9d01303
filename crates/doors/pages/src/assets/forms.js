// Forms: what is typed outlasts any refresh, and a refusal is shown at its field.
const SUBMIT_TIMEOUT_MS = 180000;

// A signed-in form's fields are kept for this tab until it is sent. A password never is.
const isKept = (input) => input.name && input.form?.elements.key && !["hidden", "password"].includes(input.type);
const keptIn = (region) => all("input, select, textarea", region).filter(isKept);
const draftKey = (input) => [location.pathname, input.form.getAttribute("action"), input.name].join(" ");
const valueOf = (input) => (input.type === "checkbox" ? "checked" : "value");

function keepDraft({ target: input }) {
  if (!isKept(input)) return;
  sessionStorage.setItem(draftKey(input), JSON.stringify(input[valueOf(input)]));
  input.classList.add("edited");
}

function restoreDrafts(region) {
  for (const input of keptIn(region)) {
    const draft = sessionStorage.getItem(draftKey(input));
    if (draft === null) continue;
    input[valueOf(input)] = JSON.parse(draft);
    input.classList.add("edited");
  }
}

function goToFault() {
  const inputs = all(".faulty :is(input:not([type=hidden]), select, textarea)");
  inputs.forEach((input) => (input.ariaInvalid = "true"));
  inputs[0]?.focus({ preventScroll: true });
  inputs[0]?.scrollIntoView({ block: "center" });
}

function showRefusal(form, refusal) {
  const input = form.elements[refusal.dataset.field];
  const field = input?.closest?.(".field");
  if (field) {
    refusal.className = "fault";
    field.classList.add("faulty");
    field.after(refusal);
    return goToFault();
  }
  (form.closest(".heading, .spread, .scroll") ?? form).before(refusal);
  refusal.scrollIntoView({ block: "center" });
}

function clearRefusals(form) {
  all("[data-problem], .receipt").forEach((old) => old.remove());
  all(".field.faulty").forEach((field) => field.classList.remove("faulty"));
  all("[aria-invalid]", form).forEach((input) => input.removeAttribute("aria-invalid"));
}

function noReply() {
  const lost = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
  lost.dataset.problem = "NO_REPLY";
  lost.textContent = "No reply came, so this may or may not have happened. Reload the page to see.";
  return lost;
}

function showReply(form, { reply, page }) {
  const refusal = page.querySelector("[data-problem]");
  if (refusal && !reply.redirected) return showRefusal(form, refusal);
  const action = form.getAttribute("action");
  const hasComeBack = !reply.redirected && all("form", page).some((fresh) => fresh.getAttribute("action") === action);
  if (!hasComeBack) keptIn(form).forEach((input) => sessionStorage.removeItem(draftKey(input)));
  if (action === "/sign-out") sessionStorage.clear();
  // A reload keeps the reader's place on the page.
  if (reply.redirected) return reply.url === location.href.split("#")[0] ? location.reload() : location.assign(reply.url);
  document.querySelector("main").replaceWith(page.querySelector("main"));
  rememberRegions();
  if (hasComeBack) goToFault();
  else scrollTo(0, 0);
}

async function submit(event) {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm))) return;
  form.ariaBusy = "true";
  clearRefusals(form);
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form, submitter));
  const answer = await load(action, SUBMIT_TIMEOUT_MS, { method: "POST", body }).catch(() => null);
  if (answer) showReply(form, answer);
  else showRefusal(form, noReply());
  // It stays busy while the next page loads, so that a second press sends nothing.
  if (!answer?.reply.redirected) form.ariaBusy = "false";
}

document.addEventListener("input", keepDraft);
document.addEventListener("submit", submit);
// The browser's Back button can bring a page back as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
