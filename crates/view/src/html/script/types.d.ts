// The page's data, as `data.rs` writes it. All text is made printable there, and is only ever used as text here.

type Severity = "error" | "warning" | "note";

interface Sums {
  keys: number;
  memory: number | null;
  no_ttl: number;
}

interface Storm {
  /** Seconds from the report's moment. */
  start: number;
  keys: number;
  peak: number;
  /** The seconds that jitter would spread it over. */
  spread: number;
}

interface Family extends Sums {
  name: string;
  pattern: string;
  standing: string;
  owner: string;
  types: string;
  policy: string;
  /** Keys in each stretch between two of `Data.edges`, from the stretch `first` on. */
  first: number;
  expiring: number[];
  storms: Storm[];
  /** Keys gained since the baseline. */
  growth: number | null;
}

interface Folder extends Sums {
  name: string;
  /** Indexes into `Data.families`. */
  families: number[];
  children: Folder[];
}

interface Finding {
  rule: string;
  severity: Severity;
  status: string;
  headline: string;
  examples: string[];
  remedy: string;
  command: string;
}

interface Row extends Sums {
  value: string;
}

interface BigKey {
  key: string;
  family: string;
  type: string;
  len: number | null;
  memory: number;
}

interface Data {
  origin: string;
  now_ms: number;
  separator: string;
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
  breakdowns: [string, Row[]][];
  biggest: BigKey[];
}

interface Column<T> {
  title: string;
  cell: (row: T) => Node | string;
  /** What it sorts by. Numbers are aligned right and sort downwards first. */
  value?: (row: T) => number | string;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}
