"""What the passes know about op types, for every framework. Types are those of the flow."""

from tb_structview._names import name_set

# Later versions and aliases that compute the same thing from the same operands.
MERGED_VERSIONS = {
    "AddV2": "Add",
    "BatchMatMulV2": "BatchMatMul",
    "BatchMatMulV3": "BatchMatMul",
    "BiasAddV1": "BiasAdd",
    "FusedBatchNormV2": "FusedBatchNorm",
    "FusedBatchNormV3": "FusedBatchNorm",
    "PlaceholderV2": "Placeholder",
    "RefExit": "Exit",
    "ResourceGather": "Gather",
    "_Arg": "Placeholder",
}

# Each output is the first input.
COPIES = name_set("""
    Identity RefIdentity ReadVariableOp Snapshot StopGradient PreventGradient DebugIdentity
    CheckNumerics EnsureShape Print Enter RefEnter Switch RefSwitch _SwitchN NextIteration
    RefNextIteration LoopCond _Retval aten::detach aten::contiguous aten::clone aten::alias
""")

INPUTS = name_set("""
    Placeholder IteratorGetNext IteratorGetNextSync OptionalGetValue DatasetToSingleElement
    MultiDeviceIteratorGetNextFromShard QueueDequeue QueueDequeueV2 QueueDequeueMany
    QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2 ReaderRead ReaderReadV2 ReaderReadUpTo
    ReaderReadUpToV2 Unstage MapUnstage InfeedDequeue InfeedDequeueTuple RecordInput
""")
PIPELINE_ENDS = name_set("""
    QueueEnqueue QueueEnqueueV2 QueueEnqueueMany QueueEnqueueManyV2 QueueClose QueueCloseV2
    QueueSize QueueSizeV2 MakeIterator IteratorToStringHandle MultiDeviceIteratorInit Stage MapStage
    DeleteIterator
""")
# Their results are new data, whatever their inputs.
PYTHON_CALLS = name_set("PyFunc PyFuncStateless EagerPyFunc")
RANDOM = name_set("""
    RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal RandomGamma Multinomial
    StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomNormal StatelessRandomNormalV2
    StatelessTruncatedNormalV2 aten::randn aten::rand aten::randn_like aten::rand_like
""")
# They read a tensor's shape, never its values.
SHAPE_ONLY = name_set("""
    Shape ShapeN Size Rank ZerosLike OnesLike VariableShape TensorListLength TensorListElementShape
    TensorArraySizeV2 TensorArraySizeV3 aten::size aten::dim aten::numel aten::zeros_like
    aten::ones_like aten::new_zeros aten::new_ones aten::randn_like aten::rand_like
    aten::empty_like aten::full_like aten::new_empty aten::new_full
""")

ASSIGNS = name_set("Assign AssignVariableOp")
INCREMENTS = name_set("AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp CountUpTo")
SCATTERS = frozenset(
    f"{prefix}{kind}"
    for prefix in ("Scatter", "ScatterNd", "ResourceScatter", "ResourceScatterNd")
    for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")
) | name_set("StridedSliceAssign ResourceStridedSliceAssign")
WRITES = ASSIGNS | INCREMENTS | SCATTERS
# Followed by the optimizer's name: ApplyAdam.
APPLY_PREFIXES = ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")

# Types that end in "Grad" or "GradV2" are found by that suffix. Conv2DBackpropInput is absent on
# purpose: it is also the forward transposed convolution.
GRADIENTS = name_set("""
    BroadcastGradientArgs Conv2DBackpropFilter Conv3DBackpropFilterV2 ConcatOffset SymbolicGradient
    DepthwiseConv2dNativeBackpropFilter CudnnRNNBackprop CudnnRNNBackpropV3
""")
# How a loop or a cond saves values for its gradient.
GRADIENT_STORES = name_set("TensorListPushBack OptionalFromValue StackPush StackPushV2")
GRADIENT_LOADS = name_set("TensorListPopBack StackPop StackPopV2")

SAVERS = name_set("""
    Save SaveV2 SaveSlices Restore RestoreV2 RestoreSlice MergeV2Checkpoints ShardedFilename
""")
INITIALIZERS = name_set("""
    VarIsInitializedOp IsVariableInitialized InitializeTableV2 InitializeTableFromTextFileV2
    LookupTableImportV2
""")
SUMMARIES = name_set("""
    ScalarSummary HistogramSummary ImageSummary AudioSummary AudioSummaryV2 TensorSummary
    TensorSummaryV2 MergeSummary WriteSummary WriteScalarSummary WriteHistogramSummary
    WriteImageSummary WriteAudioSummary WriteGraphSummary FlushSummaryWriter PrintV2
""")
ASSERTIONS = name_set("Assert")
# Never part of the forward pass.
HOUSEKEEPING = PIPELINE_ENDS | SAVERS | INITIALIZERS | SUMMARIES | ASSERTIONS

# Each with the name of what it measures; None for a metric.
LOSSES: dict[str, str | None] = {
    "SoftmaxCrossEntropyWithLogits": "cross-entropy",
    "SparseSoftmaxCrossEntropyWithLogits": "cross-entropy",
    "CTCLoss": "CTC",
    "CTCLossV2": "CTC",
    "InTopK": None,
    "InTopKV2": None,
}
REDUCTIONS = name_set("Mean Sum Max Min Prod L2Loss EuclideanNorm All Any aten::mean aten::sum")
COMPARISONS = name_set("Equal NotEqual")
LOGARITHMS = name_set("Log Log1p LogSoftmax")
# What keeps a logarithm's argument away from zero, given a constant.
LOGARITHM_GUARDS = name_set("ClipByValue Maximum Minimum Add Sub")
RESHAPES = name_set("""
    Reshape Squeeze ExpandDims Cast aten::view aten::reshape aten::squeeze aten::unsqueeze
    aten::flatten aten::to
""")
SLICES = name_set("""
    StridedSlice Slice Split SplitV Unpack aten::select aten::slice aten::unbind aten::split
    aten::chunk aten::unsafe_chunk
""")
CONCATS = name_set("ConcatV2 Concat aten::cat Concatenate")
# They prepare a layer's operands without computing anything.
ASSEMBLY = RESHAPES | SLICES | CONCATS | name_set("Pack Transpose aten::t")
# The types that `Flow` gives to ops that only route values through loops, conds and Looms.
ROUTING = name_set("LoopVariable Exit Choice LoomArgument LoomState LoomResult")
ARITHMETIC = name_set("Add BiasAdd AddN Sub Mul")
SQUARES = name_set("Square Pow aten::square aten::pow")
CENTRINGS = name_set("Sub SquaredDifference FusedBatchNorm aten::sub")
SCALINGS = name_set("aten::mul aten::add")
# One of these comes shortly before a normalization's scale.
NORM_MARKS = name_set("Rsqrt Sqrt FusedBatchNorm aten::rsqrt aten::sqrt aten::std")

# These are no part of a layer, even inside its scope.
STANDALONE = name_set("""
    MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D LRN ResizeBilinear ResizeNearestNeighbor
    ResizeBicubic DepthToSpace SpaceToDepth
""")

MATRIX_PRODUCTS = name_set("MatMul BatchMatMul Einsum SparseTensorDenseMatMul aten::matmul")
CONVOLUTIONS = {
    "Conv": "Conv",
    "Conv2D": "Conv",
    "Conv3D": "Conv",
    "DepthwiseConv2dNative": "DepthwiseConv",
    "Conv2DBackpropInput": "ConvTranspose",
    "Conv3DBackpropInputV2": "ConvTranspose",
}
LOOKUPS = name_set("Gather GatherV2 GatherNd")
DILATION = "SpaceToBatchND"  # Its second operand is the rate.
FUSED_CELLS = {
    "LSTMBlockCell": "LSTM",
    "BlockLSTM": "LSTM",
    "BlockLSTMV2": "LSTM",
    "GRUBlockCell": "GRU",
    "CudnnRNN": "cuDNN RNN",
    "CudnnRNNV3": "cuDNN RNN",
}
# The operand that is the kernel, for ops that apply a weight to whatever their other operand is.
KERNEL_OPERAND = (
    dict.fromkeys(MATRIX_PRODUCTS, 1) | dict.fromkeys(CONVOLUTIONS, 1) | dict.fromkeys(LOOKUPS, 0)
)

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
