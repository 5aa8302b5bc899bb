"""What comparing needs to know about op types."""

from tb_structview._names import name_set

ACTIVATIONS = {
    "Relu": "relu",
    "Relu6": "relu6",
    "LeakyRelu": "leaky relu",
    "Elu": "elu",
    "Selu": "selu",
    "Tanh": "tanh",
    "Sigmoid": "sigmoid",
    "Softmax": "softmax",
    "LogSoftmax": "log softmax",
    "Softplus": "softplus",
    "Softsign": "softsign",
    "aten::relu": "relu",
    "aten::relu6": "relu6",
    "aten::leaky_relu": "leaky relu",
    "aten::elu": "elu",
    "aten::gelu": "gelu",
    "aten::silu": "swish",
    "aten::hardswish": "hard swish",
    "aten::tanh": "tanh",
    "aten::sigmoid": "sigmoid",
    "aten::softmax": "softmax",
    "aten::log_softmax": "log softmax",
    "aten::softplus": "softplus",
    "aten::selu": "selu",
    "aten::mish": "mish",
    "aten::hardtanh": "hard tanh",
    "aten::hardsigmoid": "hard sigmoid",
    "ReLU": "relu",
    "LeakyReLU": "leaky relu",
    "ELU": "elu",
    "Activation": "",  # Its "activation" attribute names it.
}
LOOM_ROUTING = name_set("LoomArgument LoomResult LoomState")
LOOM_STATE_PARTS = LOOM_ROUTING | name_set("LoopVariable Exit <input>")

# The operand that holds the shape of the result.
SHAPE_OPERAND = {
    "Reshape": 1,
    "BroadcastTo": 1,
    "Fill": 0,
    "EmptyTensorList": 0,
    "TensorListReserve": 0,
    "TensorListFromTensor": 1,
    "TensorListStack": 1,
    "TensorListGetItem": 2,
    "RandomUniform": 0,
    "RandomStandardNormal": 0,
    "TruncatedNormal": 0,
    "StatelessRandomUniform": 0,
    "StatelessRandomUniformV2": 0,
    "StatelessRandomNormalV2": 0,
}

# Attributes that only count an op's outputs, which its users show anyway.
COUNT_ATTRIBUTES = name_set("num num_split")

# They say nothing about what a loss, an optimizer or an input pipeline computes.
NEUTRAL = name_set("""
    Cast ConcatV2 Const Fill Identity IdentityN NoOp Pack Placeholder Range Rank Reshape Shape Size
    Slice StridedSlice Variable
""")
# Where a skip connection may end.
JOINS = name_set("Add AddN Concat ConcatV2 Concatenate aten::add aten::add_")

# What authors call an op's constant operands, by slot. Slot -1 is the last.
OPERAND_NAMES: dict[str, dict[int, str]] = {
    "ArgMax": {1: "axis"},
    "Concat": {0: "axis"},
    "ConcatV2": {-1: "axis"},
    "ExpandDims": {1: "axis"},
    "GatherV2": {1: "indices", 2: "axis"},
    "LoopVariable": {0: "initial value"},
    "Max": {1: "axis"},
    "Mean": {1: "axis"},
    "Min": {1: "axis"},
    "OneHot": {1: "depth"},
    "Pad": {1: "padding"},
    "Pow": {1: "exponent"},
    "RealDiv": {1: "divisor"},
    "Slice": {1: "begin", 2: "size"},
    "Split": {0: "axis"},
    "SplitV": {1: "sizes", 2: "axis"},
    "StridedSlice": {1: "begin", 2: "end", 3: "strides"},
    "Sum": {1: "axis"},
    "Tile": {1: "multiples"},
    "TopKV2": {1: "k"},
    "Transpose": {1: "permutation"},
    **{op_type: {slot: "shape"} for op_type, slot in SHAPE_OPERAND.items()},
}

# Attributes that size a layer by its author's choice.
CHOSEN_SIZES = name_set("""
    filters kernel_size key_dim num_heads out_channels out_features output_dim units value_dim
""")
# Attributes and constant operands that give a size, so may follow from an edit elsewhere.
SIZE_FIELDS = CHOSEN_SIZES | name_set("""
    begin depth end in_channels in_features input_dim multiples normalized_shape num num_features
    shape size sizes split_size target_shape
""")
# Attributes with a number for each axis of an image, and what authors call them.
WINDOW_FIELDS = {
    "strides": "stride",
    "stride": "stride",
    "ksize": "window",
    "window": "window",
    "pool_size": "window",
    "kernel_size": "kernel",
    "dilations": "dilation",
    "dilation": "dilation",
    "dilation_rate": "dilation",
    "padding": "padding",
}

CONTROL_TITLES = {"LoopVariable": "loop variable", "Exit": "loop result", "Choice": "cond"}
# Dropout as TensorFlow writes it: a uniform draw made into a mask, and the scaling around it.
DROPOUT_THRESHOLDS = {"GreaterEqual": "rate", "Add": "keep probability"}
DROPOUT_MASKS = name_set("Floor GreaterEqual")
DROPOUT_PARTS = DROPOUT_MASKS | name_set("""
    Add Cast Div Mul RandomUniform RealDiv SelectV2 Shape Sub StatelessRandomUniformV2
    StatelessRandomGetKeyCounter FloorMod <input> <weight>
""")
# The ops that hold the rate of a dilated convolution, and the padding that follows from it.
DILATION_PARTS = name_set("Pad SpaceToBatchND BatchToSpaceND")


def short_type(op_type: str) -> str:
    """An op's type without the marks of its framework: "relu" for "aten::relu_"."""
    return op_type.rpartition("::")[2].rstrip("_")


def activation_name(op_type: str) -> str:
    """Empty if the op is no activation."""
    return ACTIVATIONS.get(op_type.rstrip("_"), "")
