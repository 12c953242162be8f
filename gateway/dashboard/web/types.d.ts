// The parts of the HTTP API that the page reads. The Go package api defines them.

type Tier = "wasm" | "gvisor" | "microvm";
type Factor = "author" | "reach" | "tenancy";

interface TierStatus {
  available: boolean;
  reason: string;
  warm: number;
  busy: number;
  queued: number;
  slots?: number;
  refill_per_second?: number;
  demand_per_second?: number;
  backend?: string;
  unenforced?: string[];
  stand_in?: string;
}

interface ServerNode {
  id: string;
  zone: string;
  draining?: boolean;
  tiers: Partial<Record<Tier, TierStatus>>;
}

interface TierStats {
  runs: number;
  warm: number;
  failed: number;
  climbs: number;
  p50_ms: number;
  p99_ms: number;
}

interface StatsPoint {
  time: string;
  tiers?: Partial<Record<Tier, TierStats>>;
  refusals?: Record<string, number>;
}

interface Stats {
  node: string;
  window: string;
  step_seconds: number;
  shared: boolean;
  local: boolean;
  now: string;
  points: StatsPoint[];
  total: StatsPoint;
}

interface Quotas {
  requests_per_minute?: number;
  concurrent_runs?: number;
  sessions?: number;
  cpu_seconds_per_day?: number;
}

interface Standing {
  tenant: string;
  quotas: Quotas;
  used: { requests_this_minute: number; concurrent_runs: number; sessions: number; cpu_seconds_today: number };
}

interface Tenant {
  name: string;
  tenancy: string;
  wasm: boolean;
  quotas: Quotas;
}

interface Key {
  id: string;
  key?: string;
  author: string;
  reach: string;
  scopes: string[] | null;
  created_at: string;
  expires_at?: string;
  last_used_at?: string;
  replaced_by?: string;
}

interface Route extends Record<Factor, string> {
  score: number;
  allowed: Tier[] | null;
  reasons: string[] | null;
  climbed_from: Tier | "";
  stand_in: string;
  warm: boolean;
  node: string;
  runtime: string;
}

interface Usage {
  queue_ms: number;
  run_ms: number;
  cpu_ms: number;
  peak_memory_bytes: number;
}

interface Session {
  id: string;
  tier: Tier;
  route: Route;
  state: "running" | "paused";
  busy: boolean;
  tenant: string;
  user?: string;
  idle_timeout_ms: number;
  last_used_at: string;
  expires_at: string;
}

interface Denial {
  host: string;
  rule: string;
  message: string;
  count: number;
}

interface AuditRecord {
  time: string;
  id: string;
  node: string;
  tenant?: string;
  key?: string;
  protocol?: string;
  user?: string;
  session?: string;
  secrets?: string[];
  denied?: Denial[];
  outcome: string;
  detail?: string;
  language?: string;
  image?: string;
  code_sha256?: string;
  pin?: Tier;
  override?: boolean;
  tier?: Tier;
  exit_code?: number;
  route?: Route;
  usage?: Usage;
  total_ms?: number;
}

interface OutputFile {
  path: string;
  size: number;
  content: string;
  encoding: string;
}

interface RunReply {
  id: string;
  status: string;
  exit_code: number;
  stdout: string;
  stderr: string;
  truncated: boolean;
  results: Record<string, string>[];
  files: OutputFile[];
  denied?: Denial[];
  files_skipped?: { path: string; reason: string }[];
  tier: Tier;
  route: Route;
  usage: Usage;
}

/** One tab of the page. refresh is called every few seconds while it is in sight. */
interface View {
  refresh(signal: AbortSignal, stats: Stats): Promise<void>;
}
