// What `GET overview` returns. Only the type checker reads this file.

interface Overview {
  now: number;
  resources: Resource[];
}

interface Resource {
  kind: string;
  namespace: string;
  name: string;
  status: Status;
  problem: string | null;
  history?: Sample[];
  target?: string;
  schedule?: string | null;
  suspended?: boolean;
  queued?: boolean;
  mayTrigger?: boolean;
  progress?: { done: number; total: number; unit: string } | null;
}

interface Sample {
  time: number;
  lag: number;
  recordsPerSecond: number;
  bytesPerSecond: number;
}

interface Run {
  id: string;
  trigger: string;
  startTime: string;
  completionTime?: string;
  summary?: string;
  failure?: { reason: string; message: string };
}

/** The fields of every kind that the page shows. docs/api.md describes them. */
interface Status {
  phase?: string;
  message?: string;
  conditions?: { type: string; status: string; message: string }[];
  run?: Run;
  recentRuns?: Run[];
  nextRunTime?: string;
  topics?: number;
  partitions?: number;
  records?: number;
  rows?: number;
  bytes?: number;
  segments?: number;
  staleSegments?: number;
  lag?: number;
  oldestUncommittedSeconds?: number;
  recordsPurged?: number;
  recordsRedacted?: number;
  recordsRestored?: number;
  partitionsRestored?: number;
  oldestUnprocessedTime?: string;
  failedInputFiles?: { uri: string; reason: string }[];
  totalFailedInputFiles?: number;
  withdrawnInputFiles?: string[];
  totalWithdrawnInputFiles?: number;
  processingInputFiles?: string[];
  totalProcessingInputFiles?: number;
  processedInputFiles?: string[];
  totalProcessedInputFiles?: number;
  loadedInputFiles?: string[];
  totalLoadedInputFiles?: number;
}

/** What the reader has done, as far as it changes what is drawn. Resources are named by `idOf`. */
interface Scene {
  now: number;
  /** The Backup whose plots are under the pointer, and where: 0 is the left edge and 1 the right. */
  pointer: { id: string; at: number } | null;
  /** The tasks whose Run now awaits an answer. */
  asking: Set<string>;
  /** Why a task's last Run now came to nothing. */
  refusals: Map<string, string>;
}

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined>;
type Tone = "good" | "bad" | "warn" | "busy" | "idle";
