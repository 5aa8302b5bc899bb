"""Writes the demo runs. One version of each framework always gives the same bytes."""

import argparse
from pathlib import Path

from scripts.demo import events, fold_style, modern, pytorch, sweep, tf1

DEMO_LOGS = Path(__file__).resolve().parents[2] / "demo_logs"


def write_runs(logdir: Path) -> None:
    tf1_runs = {
        "rnn_while_loop": tf1.while_loop_rnn(),
        "rnn_unrolled": tf1.unrolled_rnn(),
        "cnn_train_and_validation": tf1.train_and_validation(),
        "siamese_sharing_bug": tf1.sharing_bug(),
        "resnet_before": tf1.residual_network(edited=False),
        "resnet_after": tf1.residual_network(edited=True),
    }
    for run, graph in tf1_runs.items():
        events.write_graph(logdir / run, graph.as_graph_def(add_shapes=True))
    events.write_graph(logdir / "fold_style", fold_style.document_classifier())
    events.write_graph(logdir / "tf_function_autoencoder", modern.train_step())
    events.write_keras_model(logdir / "keras3_transformer", modern.transformer_json())
    events.write_graph(logdir / "torch_transformer", pytorch.language_model(edited=False))
    events.write_graph(logdir / "torch_transformer_edited", pytorch.language_model(edited=True))
    sweep.write_runs(logdir / "sweep")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m scripts.demo", description=__doc__)
    parser.add_argument("logdir", nargs="?", type=Path, default=DEMO_LOGS)
    write_runs(parser.parse_args().logdir)
