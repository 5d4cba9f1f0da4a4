// The warning that the photos sent to the service no longer look like those learnt.

import { byId, photos } from "./dom.js";
import * as service from "./service.js";

export async function checkDrift() {
  const { drifted, images } = await service.get("drift");
  const warning =
    `Drift: the last ${photos(images)} that the model was asked about no longer look like those it learnt, ` +
    "so expect more mistakes. Check the camera and the light, or teach such photos of every class.";
  const banner = byId("drift");
  banner.hidden = !drifted;
  if (drifted && banner.textContent !== warning) banner.textContent = warning; // or it is read out anew
}
