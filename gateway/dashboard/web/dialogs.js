// Modal forms, and the one sight of a new key.

import { byId, find, patch, values } from "./dom.js";
import { refresh } from "./poll.js";
import { messageOf } from "./server.js";

/**
 * Opens a dialog, which stays until act succeeds or the operator cancels.
 * @param {string} id
 * @param {string} subject named in its title
 * @param {(fields: Record<string, string>) => Promise<string | void>} act returns a new key's secret, if it made one
 * @param {Record<string, number | undefined>} [initial]
 */
export function ask(id, subject, act, initial = {}) {
  const dialog = find(`#${id}`, HTMLDialogElement);
  const form = find("form", HTMLFormElement, dialog);
  const alert = find(".error", HTMLElement, form);
  form.reset();
  patch(alert);
  for (const slot of form.querySelectorAll("[data-subject]")) patch(slot, subject);
  for (const input of form.querySelectorAll("input")) input.value = String(initial[input.name] ?? "");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      const made = await act(values(form));
      dialog.close();
      if (made) reveal(made);
      refresh();
    } catch (error) {
      patch(alert, messageOf(error));
    } finally {
      form.ariaBusy = null;
    }
  };
  dialog.showModal();
}

const secretDialog = find("#secret-dialog", HTMLDialogElement);
const secret = find("#secret", HTMLInputElement);

/** @param {string} key */
function reveal(key) {
  secret.value = key;
  patch(byId("copy"), "Copy");
  secretDialog.showModal();
  secret.select();
}

secretDialog.addEventListener("submit", (event) => event.preventDefault());
secretDialog.addEventListener("close", () => {
  if (!secretDialog.open) secret.value = "";
});
byId("copy").addEventListener("click", async () => {
  secret.select();
  try {
    await navigator.clipboard.writeText(secret.value);
    patch(byId("copy"), "Copied");
  } catch {
    // Only a secure page has a clipboard.
    patch(byId("copy"), "Press Ctrl+C");
  }
});
for (const button of document.querySelectorAll("[data-close]")) button.addEventListener("click", () => button.closest("dialog")?.close());
