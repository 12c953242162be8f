/// <reference lib="es2020" />
/// <reference lib="esnext.disposable" />

import type {
  Explanation, FileInfo, FileList, InputFile, Lifetimes, Limits, Network, Reply, Risk, RunEvent, SealedSecret, SessionInfo, Tier,
} from "./wire.js";

export * from "./wire.js";

export interface ClientOptions {
  /** By default RUNG_URL, or else http://127.0.0.1:8080. */
  url?: string;
  /** By default RUNG_API_KEY. */
  apiKey?: string;
  /** How often a call that the server turned away untouched is sent again: 3 by default. */
  maxRetries?: number;
  /** A longer Retry-After is thrown, and not waited for: 60,000 by default. */
  maxRetryWaitMs?: number;
}

export interface CallOptions {
  /** Aborting it cancels a run or a transfer, and the call throws its reason. */
  signal?: AbortSignal;
}

interface Program {
  language?: string;
  stdin?: string;
  args?: readonly string[];
  files?: readonly InputFile[];
}

interface Shared extends CallOptions {
  env?: Record<string, string>;
  risk?: Risk;
  limits?: Limits;
}

interface Sandbox {
  /** Pins a rung. */
  tier?: Tier;
  network?: Network;
  secrets?: readonly string[];
  sealed_secrets?: Record<string, string>;
  packages?: readonly string[];
  image?: string;
  user?: string;
}

export interface RunOptions extends Program, Shared, Sandbox {}

/** It is laid over the options of its batch. */
export interface BatchRun extends Omit<RunOptions, "tier" | "signal"> {
  code?: string;
}

export interface BatchOptions extends RunOptions {
  /** The program of the runs that have none. */
  code?: string;
  /** The most runs that are under way at once. The server may choose fewer. */
  concurrency?: number;
}

/** One run's reply, or else its error. index is its place among the runs, from 0. */
export type BatchResult = { index: number; reply: Reply; error?: undefined } | { index: number; reply?: undefined; error: APIError };

export interface CellOptions extends Program, Shared {
  /** Names one of the session's interpreters. By default each language has one. */
  context?: string;
}

export interface SessionOptions extends Shared, Sandbox, Lifetimes {
  metadata?: Record<string, string>;
}

/** Calls one server with one key. A program that ran gives a Reply, however it ended. */
export class Client {
  constructor(options?: ClientOptions);
  /** Runs a program in a sandbox of its own. */
  run(code: string, options?: RunOptions): Promise<Reply>;
  /** The run starts with the loop, which ends with a done event or an error. Leaving it early cancels the run. */
  stream(code: string, options?: RunOptions): AsyncGenerator<RunEvent, void, undefined>;
  /** Runs each in a sandbox of its own. It starts with the loop, which gets one result for each as it ends, or an error. Leaving it early cancels the rest. */
  batch(runs: Iterable<BatchRun>, options?: BatchOptions): AsyncGenerator<BatchResult, void, undefined>;
  /** Says where a program would run, and runs nothing. */
  explain(code: string, options?: RunOptions): Promise<Explanation>;
  createSession(options?: SessionOptions): Promise<Session>;
  /** A session that was made for a user runs code only if it is got for that user. */
  getSession(id: string, options?: CallOptions & { user?: string }): Promise<Session>;
  /** Lists those that the key may use, oldest first, and the nodes that didn't answer. */
  listSessions(options?: CallOptions & { user?: string }): Promise<{ sessions: Session[]; unreachable: string[] }>;
  /** Makes a token for sealed_secrets, whose value only these hosts are sent. It lasts an hour by default. */
  seal(value: string, options: CallOptions & { hosts: readonly string[]; expires_at?: Date | string }): Promise<SealedSecret>;
}

/** A sandbox that keeps its state. Every call names the user that it was made, got or listed for. Disposing of it ends it. */
export interface Session extends AsyncDisposable {
  readonly id: string;
  /** As the server last described it. */
  readonly info: SessionInfo;
  readonly files: Files;
  run(code: string, options?: CellOptions): Promise<Reply>;
  stream(code: string, options?: CellOptions): AsyncGenerator<RunEvent, void, undefined>;
  /** Brings info up to date, without resuming the session. */
  refresh(options?: CallOptions): Promise<SessionInfo>;
  update(options: Lifetimes & CallOptions): Promise<SessionInfo>;
  /** Stops the running cells, which end as cancelled. */
  interrupt(options?: CallOptions): Promise<SessionInfo>;
  /** Writes the state to disk and frees the memory. The next call that needs the session resumes it. */
  pause(options?: CallOptions): Promise<SessionInfo>;
  resume(options?: CallOptions): Promise<SessionInfo>;
  /** Makes independent copies, all or none. They don't end with this one. */
  fork(count?: number, options?: CallOptions): Promise<Session[]>;
  /** Destroys the session, with its files. */
  end(options?: CallOptions): Promise<void>;
}

/** Node's streams and the web's are both iterable. */
export type FileSource = string | Uint8Array | ArrayBuffer | Blob | AsyncIterable<Uint8Array | string>;

/** A session's workspace. Paths are relative to it, with / between names. Transfers are streamed. */
export interface Files {
  /** Stores text, bytes, or what a stream gives. If that fails, nothing is stored. */
  write(path: string, data: FileSource, options?: CallOptions): Promise<FileInfo>;
  /** Stores a local file, by default under its own name. */
  upload(local: string, path?: string, options?: CallOptions): Promise<FileInfo>;
  /** The stream gives all of the file or an error. Read it to its end, or cancel it. */
  open(path: string, options?: CallOptions): Promise<ReadableStream<Uint8Array>>;
  read(path: string, options?: CallOptions): Promise<Uint8Array>;
  /** Saves a file as local, which is replaced only once all of it has come. */
  download(path: string, local: string, options?: CallOptions): Promise<void>;
  list(folder?: string, options?: CallOptions & { depth?: number }): Promise<FileList>;
  /** Makes a folder and those above it, unless they exist. */
  mkdir(folder: string, options?: CallOptions): Promise<FileInfo>;
  /** Removes a file, or a folder with all that is in it. */
  delete(path: string, options?: CallOptions): Promise<void>;
}

/** A call that gave no result. */
export class RungError extends Error {
  constructor(message: string, details?: { code?: string; status?: number; requestId?: string; retryAfterMs?: number; cause?: unknown });
  /** The API's code, such as "not_found", or "transport". */
  readonly code: string;
  /** This and requestId are undefined if no reply began. */
  readonly status: number | undefined;
  readonly requestId: string | undefined;
  readonly retryAfterMs: number | undefined;
}

/** Rung's own refusal. */
export class APIError extends RungError {
  readonly name: "APIError";
}

/** No whole answer came from Rung, so the call may or may not have taken effect. */
export class TransportError extends RungError {
  readonly name: "TransportError";
}

// Without this, a declaration file exports all that it declares.
export {};
