// The API's requests and replies, under its own names. Times are RFC 3339.

export type Tier = "wasm" | "gvisor" | "microvm";

export interface Limits {
  timeout_ms?: number;
  queue_timeout_ms?: number;
  memory_mb?: number;
  output_bytes?: number;
  cpus?: number;
  processes?: number;
  workspace_mb?: number;
}

/** It can only raise the key's and the tenant's. */
export interface Risk {
  author?: "trusted" | "reviewed" | "model";
  reach?: "none" | "public" | "private" | "secrets";
  tenancy?: "single" | "multi";
}

export interface Network {
  allow: readonly string[];
}

/** A file that is placed in the workspace before a run. */
export interface InputFile {
  path: string;
  content: string | Uint8Array;
  read_only?: boolean;
}

export interface Lifetimes {
  pause_after_ms?: number;
  idle_timeout_ms?: number;
  lifetime_ms?: number;
}

/** Where a run went, and why. */
export interface Route extends Required<Risk> {
  score: number;
  allowed: Tier[];
  reasons: string[];
  climbed_from: Tier | "";
  stand_in: string;
  warm: boolean;
  node: string;
  runtime: string;
}

export interface Explanation {
  /** Empty when no allowed rung is available. */
  tier: Tier | "";
  route: Route;
}

/** A file that a run made or changed. `Buffer.from(content, encoding)` gives its bytes. */
export interface OutputFile {
  path: string;
  size: number;
  content: string;
  encoding: "utf8" | "base64";
}

/** A connection that the proxy refused. */
export interface Denial {
  host: string;
  rule: string;
  message: string;
  count: number;
}

/** A program that ran, however it ended. */
export interface Reply {
  id: string;
  status: "ok" | "error" | "timeout" | "memory_limit" | "output_limit" | "cancelled";
  exit_code: number;
  stdout: string;
  stderr: string;
  truncated: boolean;
  /** Values by MIME type, as a notebook shows them. Binary types are base64. */
  results: Record<string, string>[];
  exception: { name: string; message: string; traceback: string } | null;
  files: OutputFile[];
  files_skipped?: { path: string; reason: string }[];
  tier: Tier;
  route: Route;
  usage: { queue_ms: number; run_ms: number; cpu_ms: number; peak_memory_bytes: number };
  denied?: Denial[];
  session?: string;
  state_lost?: boolean;
  state_note?: string;
}

export type RunEvent =
  | { kind: "route"; tier: Tier; route: Route }
  | { kind: "stdout" | "stderr"; text: string }
  | { kind: "result"; result: Record<string, string> }
  | { kind: "done"; reply: Reply };

export interface SessionInfo {
  id: string;
  tier: Tier;
  route: Route;
  state: "running" | "paused";
  busy: boolean;
  tenant: string;
  user?: string;
  image: string;
  limits: Limits;
  network?: Network;
  secrets?: string[];
  packages?: string[];
  metadata?: Record<string, string>;
  forked_from?: string;
  pause_after_ms: number;
  idle_timeout_ms: number;
  created_at: string;
  last_used_at: string;
  expires_at: string;
}

/** An entry of a session's workspace. */
export interface FileInfo {
  path: string;
  type: "file" | "folder" | "link" | "other";
  size: number;
  mode: number;
  modified_at: string;
  /** Where a link points. */
  target?: string;
}

export interface FileList {
  files: FileInfo[];
  /** True if the folder holds more than one reply may. */
  truncated?: boolean;
}

export interface SealedSecret {
  token: string;
  expires_at: string;
}
