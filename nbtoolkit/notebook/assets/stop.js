// A busy kernel hears no clicks, so this interrupts it as the toolbar's button does.
function render({ model, el }) {
  const kernel = model.widget_manager?.kernel;
  const button = Object.assign(document.createElement("button"), {
    type: "button",
    className: "jupyter-button",
    textContent: "Stop",
    title: kernel?.interrupt ? "Interrupt the call" : "Interrupt the kernel to stop the call",
    onclick: () => kernel.interrupt(),
  });
  const update = () => (button.disabled = !(model.get("running") && kernel?.interrupt));
  model.on("change:running", update);
  update();
  el.classList.add("nbt-stop");
  el.append(button);
  // Otherwise the notebook takes Enter and letters on our buttons and menus for its own shortcuts.
  const claimKeys = (event) => event.target.closest?.(".nbt-root")?.setAttribute("data-lm-suppress-shortcuts", "true");
  window.nbtoolkitClaimsKeys ??= (document.addEventListener("focusin", claimKeys), true);
}

export default { render };
