"""What the drawing knows about op types. Tables hold types as `plain_type` spells them."""

import re
from functools import lru_cache

from tb_structview._names import name_set

_DECORATION = re.compile(r"^\w+::|_+$|V\d$")


@lru_cache(maxsize=4096)
def short_type(op_type: str) -> str:
    """The type without its namespace or version: "aten::relu_" is "relu"."""
    return _DECORATION.sub("", op_type) or op_type


@lru_cache(maxsize=4096)
def plain_type(op_type: str) -> str:
    """One spelling for all frameworks: "aten::max_pool2d" and "MaxPool2D" are "maxpool2d"."""
    return short_type(op_type).replace("_", "").lower()


# Their results tell the size of their input, and nothing of its values.
SHAPE_READERS = name_set("""
    shape shapen size rank zeroslike oneslike emptylike fulllike newzeros newones numel dim
    tensorarraysize tensorlistlength tensorlistelementshape
""")

# They hand values on, so edges pass through them and they get no box of their own.
MOVERS = name_set("""
    exit loopvariable choice loomargument loomresult
    reshape expanddims squeeze transpose cast ensureshape checknumerics placeholderwithdefault
    stridedslice slice split splitv unpack tile broadcastto
    view permute contiguous unsqueeze t to typeas expand expandas chunk unbind unflatten
    splitwithsizes narrow clone detach listconstruct listunpack tupleconstruct tupleunpack
    tensorarrayscatter tensorarrayread tensorarraywrite tensorarraygather tensorarrayconcat
    tensorlistfromtensor tensorlistgetitem tensorlistsetitem tensorliststack tensorlistpushback
    optionalfromvalue optionalgetvalue
""")

# Steps that a person names when describing a model, so they never join the arithmetic near them.
LANDMARKS = re.compile(r"pool|^lrn$|^concat|^cat$|^resize|upsampl|flatten|^conv\dd|^choice$")

# Each gives a handle to a list of tensors. The value that it adds is this operand.
LIST_WRITERS = {"tensorarraywrite": 2, "tensorlistsetitem": 2, "tensorlistpushback": 1}

ACTIVATIONS = name_set("""
    relu relu6 leakyrelu elu selu gelu silu swish sigmoid tanh softplus softsign softmax
    logsoftmax hardswish hardsigmoid hardtanh mish
""")
SUMS = name_set("add addn")
CONCATS = name_set("concat cat concatenate")
PRODUCTS = name_set("matmul batchmatmul einsum bmm baddbmm")
FUSED_ATTENTION = name_set("scaleddotproductattention")
RANDOM_MASKS = name_set("randomuniform statelessrandomuniform")
NORMAL_NOISE = name_set(
    "randomstandardnormal truncatednormal statelessrandomnormal randn randnlike"
)
MASK_THRESHOLDS = name_set("floor greaterequal")

# The attributes that hold a pooling window.
WINDOW_ATTRIBUTES = ("ksize", "pool_size", "kernel_size")

WORDS = {
    "realdiv": "Div",
    "batchmatmul": "MatMul",
    "pack": "Stack",
    "cat": "Concat",
    "dropout": "dropout",
    "choice": "choose branch",
    "addn": "Add",
    "biasadd": "Add",
    "resourcegather": "Gather",
}

# The name scopes that library functions open. They say less than the ops around them.
HELPER_SCOPES = name_set("""
    clipbyvalue moments tensordot einsum l2normalize batchnorm sequencemask norm truediv
    tensorarrayunstack tensorarraystack tensorarraywrite tensorarrayv2write tensorarrayv2read
    tensorarrayv2stack embeddinglookup zeros ones repeat while cond
""")

# What frameworks call an op that its author did not name, where that is not part of its type.
AUTOMATIC_NAMES = name_set("truediv matmul stack where clipbyvalue floordiv input output x")
