// Written by scripts/make_document_types.py from tb_structview/_views/cost_document.py.

export interface Figure {
  at_least: number;
  exact: boolean;
  amount: string;
  text: string;
}

export interface Figures {
  flops: Figure;
  activations: Figure;
}

export interface CostDocument {
  total: Figures;
  boxes: Record<string, Figures>;
  inputs: string;
  shortfalls: string[];
}
