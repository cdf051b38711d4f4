// The page's data, as `data.rs` writes it. All text is made printable there, and is only ever used as text here.

type Severity = "error" | "warning" | "note";

interface Sums {
  keys: number;
  memory: number | null;
  no_ttl: number;
}

interface Interval {
  low: number;
  high: number;
}

interface Intervals {
  keys: Interval;
  memory: Interval | null;
  no_ttl: Interval;
}

interface Totals extends Sums {
  intervals?: Intervals | null;
}

interface Storm {
  start_ms: number;
  /** Seconds from the report's moment. */
  start: number;
  keys: number;
  peak: number;
  /** The seconds that jitter would spread it over. */
  spread: number;
}

interface Family extends Totals {
  name: string;
  pattern: string;
  /** As in the report, or `vanished` for one that had keys only in the baseline. */
  standing: string;
  owner: string;
  types: string;
  policy: string;
  /** What the policy sorts by. */
  policy_ms: number | null;
  time_left: string;
  median_ms: number | null;
  /** Keys in each stretch between two of `Data.edges`, from the stretch `first` on. */
  first: number;
  expiring: number[];
  storms: Storm[];
  examples: string[];
  written_at: string[];
  /** For each instance that has it: an index into `Data.instances`, then keys, memory and keys with no TTL. */
  shares: [number, number, number | null, number][];
  /** Since the baseline. */
  keys_growth: number | null;
  memory_growth: number | null;
}

interface Folder extends Sums {
  name: string;
  /** Indexes into `Data.families`. */
  families: number[];
  children: Folder[];
}

/** What a search selects by. Either may be empty. */
interface Placed {
  family: string;
  instance: string;
}

interface Finding extends Placed {
  rule: string;
  severity: Severity;
  owner: string;
  status: string;
  headline: string;
  examples: string[];
  remedy: string;
  command: string;
}

interface Row extends Sums {
  value: string;
  growth?: { keys: number; memory: number | null };
}

interface BigKey extends Placed {
  key: string;
  db: number;
  type: string;
  len: number | null;
  memory: number;
}

interface Series {
  name: string;
  keys: (number | null)[];
  memory: (number | null)[];
  keys_growth: number | null;
  memory_growth: number | null;
}

interface Sighting {
  family: string;
  pattern: string;
  owner: string | null;
  at_ms: number;
  keys: number;
  memory: number | null;
}

interface Instance {
  name: string;
  env: string;
  now_ms: number;
  failure: string;
  totals: Totals | null;
  errors: number;
  fill: string;
  fill_ratio: number | null;
  full: string;
  trend: (Series & { full_at_ms: number | null }) | null;
}

interface Advice {
  kind: string;
  family: string;
  owner: string;
  saves: number;
  in_total: boolean;
  how: string;
  command: string;
  cost: string;
}

interface Data {
  origin: string;
  now_ms: number;
  separator: string;
  is_sample: boolean;
  has_baseline: boolean;
  totals: Totals;
  banners: [Severity, string][];
  /** A label, a figure and a remark. */
  figures: [string, string, string][];
  findings: Finding[];
  remarks: string[];
  /** What each rule means. */
  help: Record<string, string>;
  edges: number[];
  families: Family[];
  root: Folder;
  breakdowns: { by: string; rows: Row[]; note: string }[];
  biggest: BigKey[];
  instances: Instance[];
  history: { times_ms: number[]; total: Series; owners: Series[]; families: Series[]; new: Sighting[]; vanished: Sighting[] } | null;
  history_summary: string;
  /** `other` is what to call the part of that name. */
  account: { usage: string; parts: [string, number][]; other: string; clients: string[] } | null;
  advice: { sources: string; saves_together: number; entries: Advice[]; remarks: string[] } | null;
}

/** `html::Status`, for a served page. */
interface Status {
  audited_ms: number | null;
  now_ms: number;
  running: boolean;
  failure: string | null;
}

interface Search {
  query: string;
  /** The instance that the query names in full. */
  instance: Instance | undefined;
  /** Those that match. For an instance, each has only its share there. */
  families: Family[];
  /** Whether the query is part of any of these texts. */
  matches: (...texts: (string | null)[]) => boolean;
  /** Whether a row is selected by its instance, its family, or any of these texts. */
  selects: (row: Placed, ...texts: (string | null)[]) => boolean;
}

interface Column<T> {
  title: string;
  cell: (row: T) => Node | string;
  /** What it sorts by. */
  value?: (row: T) => number | string | null | undefined;
  /** Numbers are aligned right, and sort downwards first. */
  isNumber?: boolean;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}
