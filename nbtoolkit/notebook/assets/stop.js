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
}

export default { render };
