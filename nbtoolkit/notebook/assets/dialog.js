// Asks the kernel for the dialog, which also tells it that a page is there, and sends one answer.
// Neither passes through widget state, so a password cannot be saved with the notebook.
function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function button(text, onclick, primary) {
  const className = `jupyter-button${primary ? " mod-primary" : ""}`;
  return make("button", { type: primary ? "submit" : "button", className, onclick }, text);
}

// Each control gives its nodes and a reader. Options are answered by their position.
function choices(question, name) {
  const many = question.kind === "choices";
  const inputs = question.options.map((option) =>
    make("input", {
      type: many ? "checkbox" : "radio",
      name,
      checked: option.chosen,
      required: question.required && !many,
    }),
  );
  const nodes = question.options.map((option, i) =>
    make("label", {}, inputs[i], option.label, make("small", {}, option.description)),
  );
  const other = make("input", { type: "radio", name, required: question.required });
  const text = make("input", { ariaLabel: "Other answer", oninput: () => (other.checked = true) });
  if (question.other) nodes.push(make("label", {}, other, make("span", { style: "flex:none" }, "Other"), text));
  const check = () => (text.required = other.checked);
  for (const node of nodes) node.addEventListener("change", check);
  const read = () => {
    const picked = inputs.flatMap((input, i) => (input.checked ? [i] : []));
    return other.checked ? text.value : many ? picked : picked[0];
  };
  return { nodes, read };
}

function control(question, name) {
  if (question.options.length) return choices(question, name);
  const ariaLabel = question.label || "Answer";
  if (question.kind === "boolean") {
    const box = make("input", { type: "checkbox", checked: Boolean(question.value) });
    return { nodes: [make("label", {}, box, "Yes")], read: () => box.checked };
  }
  const numeric = ["number", "integer"].includes(question.kind);
  const area = !numeric && question.kind !== "password";
  const field = make(area ? "textarea" : "input", {
    ariaLabel,
    placeholder: question.placeholder,
    required: question.required,
    autocomplete: "off",
  });
  if (area) {
    field.rows = 2;
    field.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      field.form.requestSubmit();
    };
  } else {
    field.type = numeric ? "number" : "password";
    field.step = question.kind === "integer" ? "1" : "any";
  }
  field.value = question.value ?? "";
  const read = () => (field.value === "" ? undefined : numeric ? field.valueAsNumber : field.value);
  return { nodes: [field], read };
}

function questionnaire(dialog, answer, token) {
  const controls = dialog.questions.map((question, i) => control(question, `${token}-${i}`));
  const groups = dialog.questions.map((question, i) =>
    make(
      "fieldset",
      {},
      question.label && make("legend", {}, make("b", {}, question.label)),
      question.description && make("div", {}, question.description),
      ...controls[i].nodes,
    ),
  );
  const cancel = () => answer({ outcome: "cancel" });
  const footer = make(
    "footer",
    {},
    button("Confirm", null, true),
    dialog.declinable && button("Decline", () => answer({ outcome: "decline" })),
    button("Cancel", cancel),
  );
  const onsubmit = (event) => {
    event.preventDefault();
    answer({ values: controls.map(({ read }) => read() ?? null) });
  };
  const onkeydown = (event) => {
    if (event.key === "Escape") cancel();
  };
  // The kernel has sanitised this HTML.
  const text = make("div", { className: "jp-RenderedHTMLCommon", innerHTML: dialog.html });
  return make("form", { onsubmit, onkeydown, role: "dialog", ariaLabel: dialog.title }, text, ...groups, footer);
}

const RUNNER = `<!doctype html><body><script>
addEventListener("message", async ({ data, source }) => {
  if (source !== parent) return;
  try {
    const value = await new (async () => {}).constructor(data)();
    parent.postMessage({ done: true, json: JSON.stringify(value) }, "*");
  } catch (error) {
    parent.postMessage({ done: true, error: String(error) }, "*");
  }
}, { once: true });
</script>`;

function script(dialog, answer, signal) {
  const frame = make("iframe", { title: "The plugin's script", srcdoc: RUNNER });
  frame.setAttribute("sandbox", dialog.sandbox);
  frame.addEventListener("load", () => frame.contentWindow.postMessage(dialog.code, "*"), { once: true });
  const hear = ({ data, source }) => {
    if (source !== frame.contentWindow || !data?.done) return;
    answer(data.error ? { error: String(data.error) } : { value: JSON.parse(data.json ?? "null") });
  };
  window.addEventListener("message", hear, { signal });
  const note = "The plugin's script has not returned yet. If it waits for you, answer it in its frame.";
  const giveUp = button("Give up", () => answer({ outcome: "timeout" }));
  const box = make("div", { hidden: true }, make("div", {}, note), frame, make("footer", {}, giveUp));
  setTimeout(() => (box.hidden = false), 500);
  return box;
}

function render({ model, el }) {
  const token = Math.random().toString(36).slice(2);
  const life = new AbortController();
  const answer = (content) => {
    model.send({ answer: content });
    life.abort();
    el.replaceChildren();
  };
  model.on("msg:custom", ({ to, dialog }) => {
    if (to !== token) return;
    const node = dialog.type === "execute" ? script(dialog, answer, life.signal) : questionnaire(dialog, answer, token);
    node.classList.add("nbt-dialog");
    el.replaceChildren(node);
    // Never the Confirm button: a stray Enter must not agree to anything.
    (node.querySelector("textarea, input") ?? node.querySelector("form footer :last-child"))?.focus();
  });
  model.send({ drawn: token });
  return () => life.abort();
}

export default { render };
