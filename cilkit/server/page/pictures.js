// Showing a photo, whether it is in the inbox or on this device.

import * as service from "./service.js";

/** `picture` gives a promise of a Blob. The result says whether that could be shown. */
export async function draw(image, picture) {
  try {
    const blob = await picture();
    const address = (image.src = URL.createObjectURL(blob));
    await image.decode().finally(() => URL.revokeObjectURL(address));
    return true;
  } catch {
    image.alt = "No preview";
    return false;
  }
}

export const picturesInInbox = (id) => ({
  picture: (size) => service.picture(`inbox/photos/${id}?size=${size}`),
  heatMap: () => service.picture(`inbox/photos/${id}/heat-map`),
});

/** The service draws them, since few browsers show HEIC or TIFF, and none as the model sees it. */
export const picturesOfFile = (file) => ({
  picture: (size) => service.picture(`preview?size=${size}`, service.formOf([file])),
  heatMap: () => service.picture("heat-map", service.formOf([file])),
});
