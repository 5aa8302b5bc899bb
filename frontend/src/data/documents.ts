// Written by scripts/make_document_types.py from tb_structview/_views/documents.py.

export const OPS_PER_PAGE = 500;

export type BoxKind = "input" | "output" | "layer" | "ops" | "scope" | "section" | "loop" | "cond" | "branch" | "loom" | "repeat" | "step" | "aside";

export type Stub = "never" | "always" | "in-repeat" | "across";

export type Side = "a" | "b" | "both";

export type Status = "same" | "added" | "removed" | "changed" | "holds-change";

export interface ErrorDocument {
  error: string;
}

export interface ProgressDocument {
  stage: string;
  fraction: number;
}

export interface CatalogGraph {
  id: string;
  run: string;
  label: string;
  format: string;
  preferred: boolean;
  revision: string;
}

export interface Problem {
  source: string;
  message: string;
}

export interface CatalogDocument {
  graphs: CatalogGraph[];
  problems: Problem[];
  notes: string[];
  scanning: boolean;
}

export interface ModelGroup {
  fingerprint: string;
  graphs: string[];
  other_fingerprints: Record<string, string>;
  layer_count: number;
  parameters: number | null;
  least_parameters: number;
  parameters_text: string;
  trainable_parameters: number | null;
  all_parameters: number | null;
  layer_kinds: string[];
  layers: string[];
  difference: string;
}

export interface OverviewDocument {
  groups: ModelGroup[];
  problems: Problem[];
  done: number;
  total: number;
}

export interface Box {
  key: string;
  parent: number | null;
  kind: BoxKind;
  title: string;
  subtitle: string;
  note: string;
  path: string;
  layer: number | null;
  layer_kind: string | null;
  parameters: number | null;
  op_count: number;
  count: number | null;
  twin: number | null;
  device: string;
  class_name: string;
  source: string;
  dtype: string;
  frozen: boolean;
  symbol: string;
  state: string[];
  open: boolean;
}

export interface Edge {
  source: number;
  target: number;
  shape: string;
  read_shape: string;
  stub: Stub;
  carried: boolean;
  inferred: boolean;
  back: boolean;
}

export interface Opening {
  boxes: number[];
  framed: boolean;
  needed: boolean;
  after: number | null;
}

export interface LayerEntry {
  name: string;
  kind: string;
  form: string;
  parameters: number | null;
  site_count: number;
  boxes: number[];
  variables: number[];
}

export interface FindingEntry {
  kind: string;
  message: string;
  boxes: number[];
}

export interface ModelDocument {
  format: string;
  op_count: number;
  parameters: number | null;
  parameters_text: string;
  trainable_parameters: number | null;
  boxes: Box[];
  edges: Edge[];
  opening: Opening[];
  layers: LayerEntry[];
  findings: FindingEntry[];
  caveats: string[];
  warnings: string[];
  copies: string[];
  copy_pairs: string[][];
}

export interface VariableEntry {
  name: string;
  path: string[];
  shape: string;
  dtype: string;
  size: number | null;
  bytes: number | null;
  role: string;
  device: string;
  partitions: number;
  slots: number[];
  slot_of: number | null;
  layers: number[];
}

export interface VariablesDocument {
  variables: VariableEntry[];
}

export interface OpsDocument {
  names: string[];
  types: number[];
  shapes: number[];
  devices: number[];
  texts: string[];
  inputs: number[][];
  boxes: number[];
  minor: number[];
  variables: Record<string, string>;
  calls: Record<string, string>;
}

export interface OpAttributes {
  attributes: string[][];
  ports: number[];
  controls: number[];
  dtype: string;
  role: string;
}

export interface AttributesDocument {
  ops: OpAttributes[];
}

export interface PairedBox {
  key: string;
  parent: number | null;
  a: number | null;
  b: number | null;
  status: Status;
  open: boolean;
}

export interface PairedEdge {
  source: number;
  target: number;
  shape: string;
  read_shape: string;
  stub: Stub;
  carried: boolean;
  inferred: boolean;
  back: boolean;
  side: Side;
  shape_b: string;
  read_shape_b: string;
  changed: boolean;
}

export interface DifferenceEntry {
  op_a: number | null;
  op_b: number | null;
  name: string;
  field: string;
  before: string | null;
  after: string | null;
}

export interface ChangeEntry {
  part: string;
  kind: string;
  message: string;
  detail: string;
  consequences: string[];
  differences: DifferenceEntry[];
  boxes: number[];
  ops_a: number[];
  ops_b: number[];
}

export interface PairedVariable {
  a: number | null;
  b: number | null;
  status: Status;
}

export interface ComparedSide {
  boxes: Box[];
  op_boxes: number[];
  layers: LayerEntry[];
  trainable_parameters: number | null;
}

export interface CompareDocument {
  verdict: string;
  same_layers: boolean | null;
  reason: string;
  caveats: string[];
  has_unseen: boolean;
  flops_change: string;
  flops_text: string;
  parameter_change: string;
  a: ComparedSide;
  b: ComparedSide;
  boxes: PairedBox[];
  edges: PairedEdge[];
  opening: Opening[];
  changes: ChangeEntry[];
  renames: string[][];
  variables: PairedVariable[];
  op_pairs: number[][];
}
