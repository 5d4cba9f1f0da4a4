// Talking to the service. `events` tells of its state: "online", "offline" and "locked".

import { newId, recall, remember } from "./memory.js";

export const events = new EventTarget();

const PROXY_FINDS_NO_SERVICE = [502, 504];
const tab = recall("tab", newId());
remember("tab", tab);
let isOnline = true;

export class ServiceError extends Error {
  /** `reply` may also list the photos that are `gone` or `answered`. */
  constructor(status, reply) {
    super(reply.detail);
    Object.assign(this, { gone: [], answered: [] }, reply, { status, isOffline: status === 0 });
  }
}

export const setToken = (token) => remember("token", token);
export const hasToken = () => recall("token", null) !== null;

async function request(path, options = {}) {
  const headers = { "Cilkit-Tab": tab, ...options.headers };
  if (hasToken()) headers.Authorization = `Bearer ${recall("token")}`;
  const response = await fetch(path, { ...options, headers }).catch(() => null);
  noteOnline(response !== null && !PROXY_FINDS_NO_SERVICE.includes(response.status));
  if (!isOnline) {
    throw new ServiceError(0, { detail: "The service did not answer. Once it is back, try again." });
  }
  if (response.status === 401) events.dispatchEvent(new Event("locked"));
  if (response.ok) return response;
  const detail = `The service failed (${response.status}). Its terminal says why.`;
  throw new ServiceError(response.status, { detail, ...(await response.json().catch(() => ({}))) });
}

function noteOnline(isNow) {
  if (isNow === isOnline) return;
  isOnline = isNow;
  events.dispatchEvent(new Event(isNow ? "online" : "offline"));
}

export const get = async (path) => (await request(path)).json();

/** `body` is a form, or a value to send as JSON. `action` is the id by which to undo the change. */
export async function post(path, body, action) {
  const headers = action ? { "Cilkit-Action": action } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await request(path, { method: "POST", headers, body });
  return response.status === 204 ? null : response.json();
}

/** The class that a name leads to, such as its former name or another spelling, or else null. */
export async function classFor(label) {
  const found = await get(`classes/name?${new URLSearchParams({ label })}`).catch(() => null);
  return found && !found.is_new ? found.label : null;
}

/** An <img> cannot send the token, so pictures are fetched. A `form` has the photo to draw. */
export async function picture(path, form) {
  return (await request(path, form ? { method: "POST", body: form } : {})).blob();
}

export function formOf(files, fields = {}) {
  const form = new FormData();
  for (const file of files) form.append("files", file);
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}
