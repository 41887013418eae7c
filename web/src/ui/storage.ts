// Storage can be full or forbidden. The app then works on, and only forgets on reloading.

export function readStored<Value>(key: string): Value | undefined {
  try {
    return JSON.parse(localStorage.getItem(`yardarm.${key}`) ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}

export function writeStored(key: string, value: unknown) {
  try {
    if (value === undefined) localStorage.removeItem(`yardarm.${key}`);
    else localStorage.setItem(`yardarm.${key}`, JSON.stringify(value));
  } catch {
    // See above.
  }
}
