"""Times capturing a PyTorch model beside `torchinfo.summary`, and opening a 70B model on `meta`.

    pip install torchinfo torchvision transformers
    python benchmarks/torch_capture.py

`log_graph` runs the model in both modes, and again for its shapes at twice the batch size.
torchinfo runs it once. Times are CPU seconds on one thread, the best of the runs.
Target: the 70B model is logged and drawn within 15 s and 1.5 GB.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
import torchinfo
import torchvision
import transformers

import tb_structview as sv


def llama(**sizes: int) -> torch.nn.Module:
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))


def models() -> Iterator[tuple[str, torch.nn.Module, torch.Tensor]]:
    image, tokens = torch.randn(1, 3, 224, 224), torch.ones(1, 128, dtype=torch.int64)
    yield "ResNet-50", torchvision.models.resnet50(), image
    yield "ViT-B/16", torchvision.models.vit_b_16(), image
    yield "BERT-base", transformers.BertModel(transformers.BertConfig()), tokens
    sizes = {"hidden_size": 256, "intermediate_size": 688, "num_attention_heads": 8}
    yield "Llama, 12 × 256", llama(num_hidden_layers=12, **sizes), tokens


def seconds(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def open_70b(logdir: str) -> None:
    with torch.device("meta"):
        model = llama(
            hidden_size=8192,
            intermediate_size=28672,
            num_hidden_layers=80,
            num_attention_heads=64,
            num_key_value_heads=8,
            vocab_size=128256,
        )
    tokens = torch.ones(1, 2048, dtype=torch.int64)
    logging = seconds(partial(sv.log_graph, model, logdir, tokens), 1)
    drawing = seconds(lambda: sv.export_html(logdir, f"{logdir}/model.html"), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts in KB.
    print(f"Llama 70B on meta: logged in {logging:.1f} s, drawn in {drawing:.1f} s, {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as logdir:
        open_70b(logdir)  # First, since the peak of memory is the whole process's.
        print(f"{'':16}{'torchinfo':>10}{'log_graph':>11}{'ratio':>7}")
        for name, model, example in models():
            theirs = seconds(partial(torchinfo.summary, model, input_data=example, verbose=0), runs)
            ours = seconds(partial(sv.log_graph, model, logdir, example), runs)
            print(f"{name:16}{theirs:9.2f}s{ours:10.2f}s{ours / theirs:6.1f}×")


if __name__ == "__main__":
    main()
