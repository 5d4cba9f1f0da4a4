// A camera's live picture, and single frames of it.

const LONGEST_SIDE = 960; // of a frame
const JPEG_QUALITY = 0.9;
const NEEDS_HTTPS = "A browser gives its camera only to a page on HTTPS or localhost. cilkit's docs/serving.md shows how, under “From a phone”.";
const CAUSES = {
  NotAllowedError: "The browser may not use the camera. Allow it in this site's settings, and try again.",
  NotFoundError: "This device has no camera.",
  NotReadableError: "Another program is using the camera. Close it, and try again.",
};

export class Viewfinder {
  #video;
  #stream = null;
  #starts = 0;
  #cameras = []; // their ids
  #current = null;
  onEnded = () => {}; // when the camera is unplugged, or taken away

  constructor(video) {
    this.#video = video;
  }

  get isOn() {
    return this.#stream !== null;
  }

  get hasOthers() {
    return this.#cameras.length > 1;
  }

  /** The rear camera at first. Its error says what to do. */
  async start({ isNext = false } = {}) {
    if (!navigator.mediaDevices) throw new Error(NEEDS_HTTPS);
    const own = ++this.#starts;
    const next = this.#cameras[(this.#cameras.indexOf(this.#current) + 1) % this.#cameras.length];
    const which = isNext ? { deviceId: { exact: next } } : { facingMode: "environment" };
    const stream = await navigator.mediaDevices.getUserMedia({ video: { ...which, width: LONGEST_SIDE } }).catch((error) => {
      throw new Error(CAUSES[error.name] ?? `The camera did not start: ${error.message}`);
    });
    const [track] = stream.getVideoTracks();
    if (own !== this.#starts) return track.stop(); // it was stopped while the browser asked
    track.onended = () => this.onEnded();
    this.#current = track.getSettings().deviceId;
    this.#video.srcObject = this.#stream = stream;
    const devices = await navigator.mediaDevices.enumerateDevices();
    this.#cameras = devices.filter(({ kind }) => kind === "videoinput").map(({ deviceId }) => deviceId);
    await this.#video.play();
  }

  stop() {
    this.#starts += 1;
    for (const track of this.#stream?.getTracks() ?? []) track.stop();
    this.#video.srcObject = this.#stream = null;
  }

  /** As a JPEG file. */
  async frame() {
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(videoWidth, videoHeight));
    const canvas = Object.assign(document.createElement("canvas"), { width: videoWidth * scale, height: videoHeight * scale });
    canvas.getContext("2d").drawImage(this.#video, 0, 0, canvas.width, canvas.height);
    const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", JPEG_QUALITY));
    if (!blob) throw new Error("The camera has no picture yet.");
    return new File([blob], "the camera's frame", { type: blob.type });
  }
}
