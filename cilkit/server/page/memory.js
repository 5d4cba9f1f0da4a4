// What this tab remembers across a reload. A cookie would go to every other port of this host too.

export const recall = (key, otherwise) => JSON.parse(sessionStorage.getItem(`cilkit.${key}`)) ?? otherwise;

export const remember = (key, value) => sessionStorage.setItem(`cilkit.${key}`, JSON.stringify(value));

/** `crypto.randomUUID` needs HTTPS. */
export const newId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
