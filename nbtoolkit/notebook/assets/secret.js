// The value travels only in custom messages, which no front end saves.
function render({ model, el }) {
  const row = Object.assign(document.createElement("div"), { className: "nbt-secret" });
  const toggle = Object.assign(document.createElement("button"), {
    type: "button",
    className: "jupyter-button",
  });
  let field;
  let revealed = false;

  function draw(text = "", multiline = model.get("multiline") || text.includes("\n")) {
    const tag = multiline ? "TEXTAREA" : "INPUT";
    if (field?.tagName !== tag) {
      const fresh = document.createElement(tag);
      fresh.setAttribute("aria-label", model.get("label"));
      Object.assign(fresh, { autocomplete: "new-password", spellcheck: false });
      fresh.onchange = () => model.send({ set: fresh.value });
      // A one-line input would drop the line breaks of a pasted key file.
      fresh.onpaste = (event) => {
        const pasted = event.clipboardData.getData("text");
        if (tag === "TEXTAREA" || !pasted.trim().includes("\n")) return;
        event.preventDefault();
        draw(pasted);
        model.send({ set: pasted });
      };
      field = fresh;
      row.replaceChildren(field, toggle);
    }
    if (multiline) field.style.webkitTextSecurity = revealed ? "none" : "disc";
    else field.type = revealed ? "text" : "password";
    field.value = text;
    field.placeholder = model.get("filled") ? "•••••••• (set)" : "";
    toggle.textContent = revealed ? "Hide" : "Show";
    toggle.setAttribute("aria-label", `${toggle.textContent} ${model.get("label")}`);
  }

  function refresh() {
    draw();
    if (revealed) model.send({ get: true });
  }

  toggle.onclick = () => {
    revealed = !revealed;
    refresh();
  };
  model.on("msg:custom", (message) => revealed && draw(message.value));
  model.on("change:revision", refresh);
  draw();
  el.append(row);
}

export default { render };
