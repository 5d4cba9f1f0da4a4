// What the inbox asks of a sheet, and what it says when it has none.

import { emptyState, quoted } from "./dom.js";
import { canLearn, model } from "./model.js";

export function questionOf({ kind, label, suggestions }) {
  const asking = (heading, advice) => ({ heading, advice });
  if (kind === "discarded") return asking("Discarded", "Their files are where they were. Tick those to put back, or to name.");
  if (kind === "none_of_these") return asking("Of no known class", "Tick those to put back, or to name.");
  if (kind === "suspect") {
    const doubt = `They have that name, but look like ${quoted(suggestions[0])}.`;
    return asking(`Are these really ${quoted(label)}?`, `${doubt} Press Enter to keep it, or give the right one.`);
  }
  if (!canLearn()) {
    return asking(label ?? "Like no class that the model knows", kind === "unsure" ? "The model is not sure of these." : "");
  }
  if (label === null) {
    const next = model.classes.length ? "type a name" : "type a name. The first one makes the model";
    return asking("What are these?", `They look alike. Untick the odd ones, and ${next}.`);
  }
  const doubt = kind === "unsure" ? "The model is not sure." : "The least sure come first.";
  return asking(`Are these ${quoted(label)}?`, `${doubt} Untick those that are not, and press Enter. Or type the right name.`);
}

export function whyEmpty(state) {
  const { inbox, out } = model.status;
  if (inbox === null) {
    const advice = "To label a folder of photos, start it again with --inbox FOLDER. Or drop photos here to try the model.";
    return emptyState("This service has no inbox", advice);
  }
  if (!state || state.reading || state.sorting || state.sheets.length) {
    return emptyState("Reading the inbox", "The first sheet opens in a moment.", { busy: true });
  }
  if (!state.found) {
    return emptyState("The inbox is empty", `Copy photos into ${quoted(inbox)}, and they will appear here.`);
  }
  const setAside = state.discarded + state.none_of_these;
  if (!state.labelled && !setAside) {
    return emptyState("No photo can be read", "The list of unreadable files says why. Replace them.");
  }
  const saved = out !== null && model.classes.length ? `The model is saved as ${quoted(out)}. ` : "";
  const heading = setAside ? "Every photo is labelled or set aside" : "Every photo is labelled";
  return emptyState(heading, `${saved}New photos in ${quoted(inbox)} will appear here.`);
}
