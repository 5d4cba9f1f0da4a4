// The ways in which photos reach the page: dropped, pasted or chosen.

import { byId, isDialogOpen } from "./dom.js";

export function onFiles(receive) {
  const chooser = byId("files");
  chooser.onchange = () => {
    receive([...chooser.files]);
    chooser.value = "";
  };
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  document.addEventListener("drop", (event) => {
    document.body.classList.remove("dropping");
    if (!hasFiles(event)) return;
    event.preventDefault();
    receive([...event.dataTransfer.files]);
  });
  document.addEventListener("paste", (event) => {
    const { files } = event.clipboardData;
    if (!files.length || isDialogOpen()) return;
    event.preventDefault();
    receive([...files]);
  });
}

export const chooseFiles = () => byId("files").click();
