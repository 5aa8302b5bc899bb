// Written by scripts/make_document_types.py from tb_structview/_views/result_documents.py.

export interface Problem {
  source: string;
  message: string;
}

export type Effect = "better" | "worse" | "within-spread" | "equal";

export type Quantity = "weights" | "gradients" | "activations";

export interface MetricChoice {
  key: string;
  higher_is_better: boolean;
}

export interface Curve {
  steps: number[];
  values: (number | null)[];
}

export interface RunFinding {
  kind: string;
  message: string;
  layers: string[];
  step: number;
}

export interface SweepRun {
  graph: string;
  name: string;
  best: number | null;
}

export interface RowScore {
  best: number | null;
  last: number | null;
  lowest: number | null;
  highest: number | null;
  run_count: number;
  difference: number | null;
  effect: Effect | null;
  curve: Curve;
}

export interface SweepRow {
  runs: SweepRun[];
  is_baseline: boolean;
  same_model: boolean;
  like: string;
  edit: string;
  hparams: string[];
  findings: RunFinding[];
  fingerprint: string;
  layer_kinds: string[];
  layers: string[];
  parameters: number | null;
  least_parameters: number;
  parameters_text: string;
  flops: number | null;
  score: RowScore | null;
}

export interface SweepDocument {
  rows: SweepRow[];
  metric: MetricChoice | null;
  metrics: MetricChoice[];
  conclusion: string;
  model_count: number;
  problems: Problem[];
  notes: string[];
  done: number;
  total: number;
}

export interface MetricCurve {
  key: string;
  higher_is_better: boolean;
  curve: Curve;
  lowest: number | null;
  highest: number | null;
}

export interface CurvesDocument {
  metrics: MetricCurve[];
}

export interface HistogramEntry {
  layer: number;
  quantity: Quantity;
  variable: string;
  run: string;
  tag: string;
  steps: number[];
  low: (number | null)[];
  high: (number | null)[];
  mean: (number | null)[];
  deviation: (number | null)[];
}

export interface BoxSize {
  box: number;
  quantity: Quantity;
  size: number | null;
}

export interface Cost {
  micros: number;
  allocated_bytes: number;
}

export interface BoxCost {
  box: number;
  forward: Cost;
  backward: Cost;
  update: Cost;
}

export interface ProfileEntry {
  name: string;
  step: number | null;
  boxes: BoxCost[];
  total: Cost;
  between: Cost;
  unplaced: Cost;
}

export interface TrainingDocument {
  histograms: HistogramEntry[];
  sizes: BoxSize[];
  findings: RunFinding[];
  profiles: ProfileEntry[];
  problems: Problem[];
}
