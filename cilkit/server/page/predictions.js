// Asking the model about a photo from this device, and putting its answer in words.

import { percent } from "./dom.js";
import { model } from "./model.js";
import * as service from "./service.js";

/** A photo that is asked about again, or a viewfinder's frame, is not `watched` for drift. */
export async function predict(file, { watched }) {
  const path = `predict?reject=${model.status.can_reject}&watch=${watched}`;
  return (await service.post(path, service.formOf([file]))).predictions[0];
}

export function captionOf({ label, confidence, rejected, top }) {
  return rejected ? `unknown, nearest ${top[0].label}` : `${label} ${percent(confidence)}`;
}

/** Only a model that `cilkit calibrate` has given a line says whether it is sure. */
export const warningOf = ({ sure, rejected }) => (sure === false && !rejected ? "Not sure" : "");
