// What wasm/quickjs gives the prelude, as require("./host.js").

/** A failed file operation gives a negative errno. */
type Errno = number;

declare const host: {
  /** Stops the run, which then climbs. `what` completes "the program needs …". */
  need(what: string): never;
  exit(code: number): never;
  write(fd: number, data: string | Uint8Array): void;
  result(text: string): void;
  exception(name: string, message: string, traceback: string): void;
  /** Milliseconds since the run began. */
  now(): number;
  sleep(milliseconds: number): void;
  /** JSON of `{args, env}`. */
  settings(): string;
  /** Takes at most this many bytes of stdin. */
  stdin(limit: number): Uint8Array;

  evaluate(source: string, path: string): any;
  /** Runs promise jobs until none is left, or one throws. */
  drain(): void;
  /** Takes the oldest unhandled rejection. */
  rejection(): [unknown, Promise<unknown>] | undefined;
  className(value: object): string;
  /** 0 is pending, 1 fulfilled and 2 rejected. */
  promiseState(promise: object): number;
  promiseResult(promise: object): unknown;
  proxyTarget(value: object): object | undefined;
  encode(text: string): Uint8Array;
  decode(bytes: Uint8Array): string;

  readFile(path: string): Uint8Array | Errno;
  writeFile(path: string, data: string | Uint8Array, flag: string): Errno | undefined;
  /** JSON of `{kind, size, mtimeMs}`. */
  stat(path: string): string | Errno;
  /** JSON of the names. */
  list(path: string): string | Errno;
  mkdir(path: string): Errno | undefined;
  unlink(path: string): Errno | undefined;
  rmdir(path: string): Errno | undefined;
  rename(from: string, to: string): Errno | undefined;
};
export = host;
