// Values that know who has read them, so that the page follows its state without being told to.

let reader = null;
let effectsMade = 0;
const staleEffects = new Set();

function noteReading(readers) {
  if (!reader) return;
  readers.add(reader);
  reader.sources.add(readers);
}

function outdate(readers) {
  for (const each of [...readers]) each.outdate();
}

function forget(node) {
  for (const readers of node.sources) readers.delete(node);
  node.sources.clear();
  for (const inner of node.effects.splice(0)) {
    staleEffects.delete(inner);
    forget(inner);
  }
}

function runAs(node, work) {
  const outer = reader;
  forget(node);
  reader = node;
  try {
    return work();
  } finally {
    reader = outer;
  }
}

export function signal(value) {
  const readers = new Set();
  return {
    get value() {
      noteReading(readers);
      return value;
    },
    set value(next) {
      if (next === value) return;
      value = next;
      outdate(readers);
    },
  };
}

// Computed when it is first read, and again only after something that it read has changed.
export function computed(compute) {
  const readers = new Set();
  let value;
  let isStale = true;
  const node = {
    sources: new Set(),
    effects: [],
    outdate() {
      isStale = true;
      outdate(readers);
    },
  };
  return {
    get value() {
      noteReading(readers);
      if (isStale) value = runAs(node, compute);
      isStale = false;
      return value;
    },
  };
}

// Like `computed`, for a promise. It follows what `load` reads before its first `await`.
// While a new value is pending, the old one stands.
export function awaited(load) {
  let latest;
  let newest;
  const attempt = computed(() => {
    const outcome = signal({ value: latest, pending: true });
    newest = outcome;
    const settle = (result) => {
      if (outcome === newest) latest = result.value; // not an answer that came too late
      outcome.value = result;
    };
    load().then(
      (value) => settle({ value }),
      (error) => settle({ error }),
    );
    return outcome;
  });
  const field = (name) => attempt.value.value[name];
  return {
    get value() {
      return field("value");
    },
    get error() {
      return field("error");
    },
    get pending() {
      return Boolean(field("pending"));
    },
  };
}

// Runs now, and again after any change in what it read. It ends with the effect that made it.
export function effect(work) {
  const node = {
    age: effectsMade++,
    sources: new Set(),
    effects: [],
    run: () => runAs(node, work),
    outdate() {
      if (!staleEffects.size) queueMicrotask(flush);
      staleEffects.add(node);
    },
  };
  reader?.effects.push(node);
  node.run();
}

// The oldest runs first, since it may end the others.
export function flush() {
  while (staleEffects.size) {
    const oldest = [...staleEffects].reduce((a, b) => (a.age < b.age ? a : b));
    staleEffects.delete(oldest);
    try {
      oldest.run();
    } catch (error) {
      reportError(error);
    }
  }
}
