// The JSON that crosses between the page and the Rust crate, and what the page keeps.

export type Result<T> = { Ok: T } | { Err: Problem };

export interface Example {
  id: string;
  title: string;
  story: string;
  workload: string;
  rollout: string;
  image: string;
  edit: [string, string] | null;
  fault: string;
  nodes: number;
  pinning: boolean;
  reloads: boolean;
  interventions: Intervention[];
}

export interface Catalogue {
  examples: Example[];
  /** The name of each state of a node, by its letter in a frame. */
  cells: [string, string][];
  largestManifest: number;
  largestNodeList: number;
}

export interface Intervention {
  at: number;
  act: "approve" | "killNode" | "burst";
}

/** All that the user has set for one rehearsal. */
export interface Draft {
  /** The ID of the example that it began as. */
  example: string | null;
  workload: string;
  rollout: string;
  /** The Rollout as the page last wrote it. While the two are equal, the page may write another. */
  written: string;
  /** The Rollout as the module last offered it, before any switch. It is empty for an example's own Rollout. */
  offered: string;
  /** What was set for each of the chart's other workloads, by its title. */
  others: Record<string, Choice>;
  change: string;
  image: string;
  /** Until the user edits it, the second rendering follows the first. */
  next: string | null;
  fault: string;
  nodes: number;
  zones: number;
  podStart: number;
  nodeList: { name: string; json: string } | null;
  pinning: boolean;
  reloads: boolean;
  interventions: Intervention[];
}

/** The part of a draft that belongs to one workload. */
export type Choice = Pick<Draft, "rollout" | "written" | "offered" | "image" | "interventions">;

export interface Question {
  request: object;
  options: object;
  nodeList: string | undefined;
}

export interface Problem {
  field: string;
  line: number | null;
  message: string;
}

export interface Offer {
  title: string;
  rollout: string;
  image: string;
}

export interface Switches {
  stageConfig: boolean;
  preflight: boolean;
  perNode: boolean;
}

export interface Edit {
  path: string;
  lines: string[];
  why: string;
}

export interface Admission {
  change: Edit[];
  edits: Edit[];
  warnings: string[];
}

export interface Frame {
  at: number;
  cells: string;
  nodes: number;
  withoutPod: number;
  phase: string | null;
  message: string;
  step: number | null;
  awaitsApproval: boolean;
  headline: string;
  census: string;
}

export interface Recording {
  frames: Frame[];
  marks: { at: number; label: string }[];
  placements: { at: number; place: number; pod: string }[];
  ending: string;
  totals: {
    duration: number;
    mostWithoutPod: number;
    reached: number;
    approvalsAssumed: number;
    cutShort: boolean;
  };
}

export interface Place {
  name: string;
  zone: string | null;
}

export interface Release {
  unit: "nodes" | "pods";
  places: Place[];
  tranche: Recording;
  native: Recording;
}

export interface Rehearsal {
  admission: Admission;
  release: Release | null;
  warnings: string[];
  notes: string[];
}

export interface Answer {
  workloads: Offer[];
  picked: number | null;
  switches: Switches | null;
  outcome: Result<Rehearsal>;
}
