"""What TensorFlow's op types mean. `dialect.py` adds the families that are known by a pattern."""

from tb_structview._ops import OpKind, OpTable, Trait

_SCATTERS = " ".join(
    f"{prefix}{kind}"
    for prefix in ("Scatter", "ScatterNd", "ResourceScatter", "ResourceScatterNd")
    for kind in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")
)

_KINDS = {
    OpKind.DEFAULT_INPUT: "PlaceholderWithDefault",
    OpKind.NEXT_BATCH: """
        IteratorGetNext IteratorGetNextSync OptionalGetValue DatasetToSingleElement
        MultiDeviceIteratorGetNextFromShard QueueDequeue QueueDequeueV2 QueueDequeueMany
        QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2 ReaderRead ReaderReadV2
        ReaderReadUpTo ReaderReadUpToV2 Unstage MapUnstage InfeedDequeue InfeedDequeueTuple
        RecordInput""",
    OpKind.PYTHON_CALL: "PyFunc PyFuncStateless EagerPyFunc",
    OpKind.FILL: "Fill",
    OpKind.RANGE: "Range",
    OpKind.UNIFORM_NOISE: "RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
    OpKind.NORMAL_NOISE: """
        RandomStandardNormal TruncatedNormal StatelessRandomNormal StatelessRandomNormalV2
        StatelessTruncatedNormalV2""",
    OpKind.OTHER_NOISE: "RandomUniformInt RandomGamma Multinomial",
    OpKind.SHAPE: "Shape ShapeN VariableShape",
    OpKind.SIZE: """
        Size Rank TensorListLength TensorListElementShape TensorArraySizeV2 TensorArraySizeV3""",
    OpKind.FILL_LIKE: "ZerosLike OnesLike",
    OpKind.READ: "ReadVariableOp",
    OpKind.COPY: """
        RefIdentity Snapshot StopGradient PreventGradient DebugIdentity
        CheckNumerics EnsureShape Print Enter RefEnter Switch RefSwitch _SwitchN NextIteration
        RefNextIteration LoopCond _Retval""",
    OpKind.NO_OP: "NoOp",
    OpKind.LIST_WRITE: """
        TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3 TensorArrayScatter
        TensorArrayScatterV2 TensorArrayScatterV3 TensorListFromTensor TensorListSetItem""",
    OpKind.LIST_READ: """
        TensorArrayRead TensorArrayReadV2 TensorArrayReadV3 TensorArrayGather TensorArrayGatherV2
        TensorArrayGatherV3 TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3
        TensorListGetItem TensorListStack""",
    OpKind.PUSH: "TensorListPushBack OptionalFromValue StackPush StackPushV2",
    OpKind.POP: "TensorListPopBack StackPop StackPopV2",
    OpKind.RESHAPE: "Reshape",
    OpKind.SQUEEZE: "Squeeze",
    OpKind.EXPAND: "ExpandDims",
    OpKind.CAST: "Cast",
    OpKind.BITCAST: "Bitcast",
    OpKind.TRANSPOSE: "Transpose",
    OpKind.SLICE: "StridedSlice Slice",
    OpKind.SPLIT: "Split SplitV",
    OpKind.UNSTACK: "Unpack",
    OpKind.CONCAT: "ConcatV2 Concat",
    OpKind.STACK: "Pack",
    OpKind.TILE: "Tile",
    OpKind.BROADCAST: "BroadcastTo",
    OpKind.PAD: "Pad PadV2 MirrorPad",
    OpKind.SPACE_TO_BATCH: "SpaceToBatchND",
    OpKind.BATCH_TO_SPACE: "BatchToSpaceND",
    OpKind.ADD: "Add",
    OpKind.BIAS_ADD: "BiasAdd",
    OpKind.ADD_MANY: "AddN",
    OpKind.SUB: "Sub",
    OpKind.MUL: "Mul",
    OpKind.DIV: "RealDiv Div DivNoNan",
    OpKind.NEG: "Neg",
    OpKind.ABS: "Abs",
    OpKind.POW: "Pow",
    OpKind.SQUARE: "Square",
    OpKind.SQUARED_DIFFERENCE: "SquaredDifference",
    OpKind.SQRT: "Sqrt",
    OpKind.RSQRT: "Rsqrt",
    OpKind.EXP: "Exp",
    OpKind.LOG: "Log",
    OpKind.LOG1P: "Log1p",
    OpKind.ERF: "Erf Erfc",
    OpKind.SINUSOID: "Sin Cos",
    OpKind.MAXIMUM: "Maximum",
    OpKind.MINIMUM: "Minimum",
    OpKind.CLIP: "ClipByValue",
    OpKind.ROUND: "Round",
    OpKind.FLOOR: "Floor",
    OpKind.SELECT: "Select SelectV2",
    OpKind.EQUAL: "Equal NotEqual",
    OpKind.LESS: "Less",
    OpKind.LESS_EQUAL: "LessEqual",
    OpKind.GREATER: "Greater",
    OpKind.GREATER_EQUAL: "GreaterEqual",
    OpKind.AND: "LogicalAnd BitwiseAnd",
    OpKind.ELEMENTWISE: """
        Ceil Expm1 FloorDiv FloorMod IsFinite IsNan LogicalNot LogicalOr Mod MulNoNan Reciprocal
        Sign Xlogy""",
    OpKind.RELU: "Relu",
    OpKind.SIGMOID: "Sigmoid",
    OpKind.TANH: "Tanh",
    OpKind.SOFTMAX: "Softmax",
    OpKind.LOG_SOFTMAX: "LogSoftmax",
    OpKind.ACTIVATION: "Relu6 LeakyRelu Elu Selu Softplus Softsign",
    OpKind.MEAN: "Mean",
    OpKind.SUM: "Sum",
    OpKind.SUM_OF_SQUARES: "L2Loss",
    OpKind.MIN: "Min",
    OpKind.REDUCE: "Max Prod EuclideanNorm All Any",
    OpKind.ARGMAX: "ArgMax",
    OpKind.TOP_K: "TopK TopKV2",
    OpKind.MATMUL: "MatMul BatchMatMul Einsum SparseTensorDenseMatMul _FusedMatMul",
    # The gradient of a convolution's input is also the forward transposed convolution.
    OpKind.CONV: """
        Conv Conv2D Conv3D DepthwiseConv2dNative Conv2DBackpropInput Conv3DBackpropInputV2
        _FusedConv2D FusedDepthwiseConv2dNative""",
    OpKind.GATHER: "Gather GatherV2 GatherNd",
    OpKind.BATCH_NORM: "FusedBatchNorm",
    OpKind.NORM: "LRN",
    OpKind.CELL: "LSTMBlockCell BlockLSTM BlockLSTMV2 GRUBlockCell CudnnRNN CudnnRNNV3",
    OpKind.POOL: "MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D",
    OpKind.RESIZE: "ResizeBilinear ResizeNearestNeighbor ResizeBicubic DepthToSpace SpaceToDepth",
    OpKind.ASSIGN: "Assign AssignVariableOp",
    OpKind.INCREMENT: "AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp CountUpTo",
    OpKind.SCATTER: f"{_SCATTERS} StridedSliceAssign ResourceStridedSliceAssign",
    OpKind.TABLE_LOOKUP: "LookupTableFind LookupTableFindV2",
    OpKind.TABLE_WRITE: "LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2",
    OpKind.LOSS: """
        SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits CTCLoss CTCLossV2""",
    OpKind.METRIC: "InTopK InTopKV2",
    OpKind.GRADIENT: """
        BroadcastGradientArgs Conv2DBackpropFilter Conv3DBackpropFilterV2 ConcatOffset
        SymbolicGradient DepthwiseConv2dNativeBackpropFilter CudnnRNNBackprop CudnnRNNBackpropV3""",
    OpKind.PIPELINE: """
        QueueEnqueue QueueEnqueueV2 QueueEnqueueMany QueueEnqueueManyV2 QueueClose QueueCloseV2
        QueueSize QueueSizeV2 MakeIterator IteratorToStringHandle MultiDeviceIteratorInit Stage
        MapStage DeleteIterator""",
    OpKind.INITIALIZER: """
        VarIsInitializedOp IsVariableInitialized InitializeTableV2 InitializeTableFromTextFileV2
        LookupTableImportV2 InitializeTable InitializeTableFromTextFile
        InitializeTableFromDataset""",
    OpKind.SAVER: """
        Save SaveV2 SaveSlices Restore RestoreV2 RestoreSlice MergeV2Checkpoints ShardedFilename""",
    OpKind.SUMMARY: """
        ScalarSummary ImageSummary AudioSummary AudioSummaryV2 TensorSummary TensorSummaryV2
        MergeSummary WriteSummary WriteScalarSummary WriteImageSummary WriteAudioSummary
        WriteGraphSummary FlushSummaryWriter PrintV2""",
    OpKind.HISTOGRAM: "HistogramSummary WriteHistogramSummary",
    OpKind.ASSERTION: "Assert",
}

_TRAITS = {
    # An op that is not listed may hold state, and then it matters which users share it.
    Trait.PURE: """
        Abs Add AddN BroadcastArgs BroadcastTo Cast Ceil Concat ConcatV2 Cos Cumsum Div Equal Exp
        ExpandDims Fill Floor FloorDiv FloorMod Gather GatherV2 Greater GreaterEqual Less LessEqual
        LinSpace ListDiff Log LogicalAnd LogicalNot LogicalOr MatrixBandPart MatrixDiag Max Maximum
        Min Minimum Mod Mul Neg NotEqual OneHot OnesLike Pack Pad Pow Prod Range Rank RealDiv
        Reciprocal Reshape Reverse ReverseV2 Rsqrt Select SelectV2 Shape Sin Size Slice Split SplitV
        Sqrt Square Squeeze StridedSlice Sub Sum Tile Transpose Unpack ZerosLike""",
    Trait.COMMUTES: """
        Add AddN Mul Maximum Minimum SquaredDifference Equal NotEqual LogicalAnd LogicalOr
        BitwiseAnd BitwiseOr BitwiseXor""",
}

# An operand called "shape" is the shape of the result, and fingerprints leave the batch out of it.
_OPERANDS = {
    "MatMul BatchMatMul Einsum SparseTensorDenseMatMul": "input kernel",
    "Conv Conv2D Conv3D DepthwiseConv2dNative": "input kernel",
    "Conv2DBackpropInput Conv3DBackpropInputV2": "sizes kernel input",
    "_FusedMatMul _FusedConv2D FusedDepthwiseConv2dNative": "input kernel bias",
    "Gather GatherNd": "table indices",
    "GatherV2": "table indices axis",
    "FusedBatchNorm": "input scale offset mean variance",
    "ArgMax ExpandDims Max Mean Min Prod Sum All Any": "input axis",
    "Concat": "axis ...",
    "ConcatV2": "... axis",
    "Split": "axis input",
    "SplitV": "input sizes axis",
    "Slice": "input begin size",
    "StridedSlice": "input begin end strides",
    "InitializeTable InitializeTableV2 LookupTableImportV2": "table keys values",
    "LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2": "table keys values",
    "InitializeTableFromTextFile InitializeTableFromTextFileV2": "table file",
    "InitializeTableFromDataset": "table dataset",
    "LookupTableFind LookupTableFindV2": "table keys default",
    "MakeIterator": "dataset iterator",
    "DatasetToSingleElement": "dataset",
    "OneHot": "indices depth",
    "Pad PadV2 MirrorPad": "input padding",
    "Pow": "input exponent",
    "RealDiv": "input divisor",
    "SpaceToBatchND": "input dilation padding",
    "Tile": "input multiples",
    "TopKV2": "input k",
    "Transpose": "input permutation",
    "Reshape BroadcastTo TensorListFromTensor TensorListStack": "input shape",
    "TensorListGetItem": "list index shape",
    "TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3 TensorListSetItem": "list index value",
    "TensorListPushBack": "list value",
    "Fill EmptyTensorList TensorListReserve RandomUniform RandomStandardNormal": "shape",
    "TruncatedNormal StatelessRandomUniform StatelessRandomUniformV2": "shape",
    "StatelessRandomNormalV2": "shape",
}

_WORDS = {
    **{name: name.lower() for name in ("Relu", "Relu6", "Elu", "Selu", "Tanh", "Sigmoid")},
    **{name: name.lower() for name in ("Softmax", "Softplus", "Softsign")},
    "LeakyRelu": "leaky relu",
    "LogSoftmax": "log softmax",
    "SoftmaxCrossEntropyWithLogits": "cross-entropy",
    "SparseSoftmaxCrossEntropyWithLogits": "cross-entropy",
    "CTCLoss": "CTC",
    "CTCLossV2": "CTC",
    "XlaCallModule": "Compiled function",
    "AddN": "Add",
    "BiasAdd": "Add",
    "BatchMatMul": "MatMul",
    "Pack": "Stack",
    "RealDiv": "Div",
}

_ALIASES = {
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

OPS = OpTable(_KINDS, _TRAITS, _OPERANDS, _WORDS, _ALIASES)
