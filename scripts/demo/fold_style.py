"""A Fold-style model: words make sentences and sentences make a document, each of any length."""

import tensorflow as tf

from scripts.demo.layers import Dense, Embedding, LSTMCell, cross_entropy, tf1_graph, train, v1
from scripts.demo.loom import Loom, LoomOp, TypeShape

_WORD_ID = TypeShape("int32", ())
_WORD, _WORD_STATE, _SENTENCE, _SENTENCE_STATE, _FEATURES, _LOGITS = (
    TypeShape("float32", (width,)) for width in (64, 128, 96, 192, 48, 5)
)
_RESULT = _LOGITS._replace(tag="_TensorFlowFoldOutputTag_0")


def document_classifier() -> v1.GraphDef:
    with tf1_graph() as graph:
        with v1.variable_scope("classifier"):
            loom = Loom(_blocks())
        train(cross_entropy(loom.outputs[_RESULT]))
    graph_def = graph.as_graph_def(add_shapes=True)
    loom.add_weaver(graph_def)
    return graph_def


def _blocks() -> list[LoomOp]:
    """Named as Fold's compiler names them, which says nothing of the layers inside."""
    with v1.variable_scope("sentence"):
        embed = Embedding("word_embedding", 5000, *_WORD.shape)
        words = _lstm("Function_1", "word_lstm", _WORD, _WORD_STATE)
        summary = _dense("Function_2", "summary", _WORD_STATE, _SENTENCE)
    with v1.variable_scope("document"):
        sentences = _lstm("Function_3", "sentence_lstm", _SENTENCE, _SENTENCE_STATE)
        with v1.variable_scope("head"):
            hidden = _dense("Function_4", "hidden", _SENTENCE_STATE, _FEATURES)
            logits = _dense("Function_5", "logits", _FEATURES, _LOGITS, is_last=True)
    lookup = LoomOp("Function_0", [_WORD_ID], [_WORD], lambda ids: [embed(ids)])
    tagging = LoomOp("TaggingPassThrough_6", [_LOGITS], [_RESULT], lambda value: [value])
    return [lookup, words, summary, sentences, hidden, logits, tagging]


def _lstm(op: str, name: str, takes: TypeShape, state: TypeShape) -> LoomOp:
    cell = LSTMCell(name, takes.shape[0], state.shape[0])
    return LoomOp(op, [takes, state, state], [state, state], cell)


def _dense(op: str, name: str, takes: TypeShape, gives: TypeShape, is_last: bool = False) -> LoomOp:
    layer = Dense(name, takes.shape[0], gives.shape[0], None if is_last else tf.nn.relu)
    return LoomOp(op, [takes], [gives], lambda x: [layer(x)])
