"""Keras' own layers, in families that share their rules."""

from tb_structview._layer_specs import Variant
from tb_structview._names import name_set


def _ranks(*stems: str) -> frozenset[str]:
    return frozenset(stem.format(f"{rank}D") for stem in stems for rank in (1, 2, 3))


CONVOLUTIONS = _ranks("Conv{}")
TRANSPOSED_CONVOLUTIONS = _ranks("Conv{}Transpose")
DEPTHWISE_CONVOLUTIONS = _ranks("DepthwiseConv{}")
SEPARABLE_CONVOLUTIONS = _ranks("SeparableConv{}")
ALL_CONVOLUTIONS = (
    CONVOLUTIONS | TRANSPOSED_CONVOLUTIONS | DEPTHWISE_CONVOLUTIONS | SEPARABLE_CONVOLUTIONS
)
LOCALLY_CONNECTED = _ranks("LocallyConnected{}")
DENSE = name_set("Dense EinsumDense TernaryDense LinearModel")
CONVOLUTIONAL_LSTMS = _ranks("ConvLSTM{}")
POOLS = _ranks("MaxPooling{}", "AveragePooling{}")
GLOBAL_POOLS = _ranks("GlobalMaxPooling{}", "GlobalAveragePooling{}")
ADAPTIVE_POOLS = _ranks("AdaptiveMaxPooling{}", "AdaptiveAveragePooling{}")
PADDINGS = _ranks("ZeroPadding{}")
CROPPINGS = _ranks("Cropping{}")
UPSAMPLINGS = _ranks("UpSampling{}")

GATE_COUNTS = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
CELLS = frozenset(f"{name}Cell" for name in GATE_COUNTS)
CUDNN_LAYERS = name_set("CuDNNGRU CuDNNLSTM")
# The setting that holds the layer which each of these wrappers applies.
WRAPPED_KEYS = {"TimeDistributed": "layer", "SpectralNormalization": "layer", "RNN": "cell"}
ATTENTIONS = name_set("MultiHeadAttention GroupedQueryAttention")
ELEMENTWISE_MERGES = name_set("Add Subtract Multiply Average Maximum Minimum")
IMAGE_RESIZERS = name_set("Resizing CenterCrop RandomCrop")
NORMALIZATIONS = {
    "BatchNormalization": Variant.BATCH_NORM,
    "LayerNormalization": Variant.LAYER_NORM,
    "GroupNormalization": Variant.GROUP_NORM,
    "RMSNormalization": Variant.RMS_NORM,
}

WEIGHTLESS_OF_SAME_SHAPE = _ranks("SpatialDropout{}") | name_set(
    """
    Activation ActivityRegularization AlphaDropout Dropout ELU GaussianDropout GaussianNoise
    Identity LeakyReLU Masking ReLU Rescaling Softmax StochasticDepth ThresholdedReLU
    UnitNormalization AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization CutMix
    Equalization MixUp RandAugment RandomBrightness RandomColorDegeneration RandomColorJitter
    RandomContrast RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur
    RandomGrayscale RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation
    RandomSaturation RandomSharpness RandomShear RandomTranslation RandomZoom Solarization
    Mosaic
    """
)
WEIGHTLESS = (
    (WEIGHTLESS_OF_SAME_SHAPE | ELEMENTWISE_MERGES | IMAGE_RESIZERS)
    | (POOLS | GLOBAL_POOLS | ADAPTIVE_POOLS | PADDINGS | CROPPINGS | UPSAMPLINGS)
    | name_set(
        """
        Concatenate Dot Flatten Permute RepeatVector Reshape CustomScaleLayer
        Lambda TFOpLambda SlicingOpLambda InstanceMethod InstanceProperty TensorFlowOpLayer
        AddLoss AddMetric CategoryEncoding Discretization HashedCrossing Hashing IntegerLookup
        StringLookup TextVectorization MelSpectrogram MaxNumBoundingBoxes RandomHeight RandomWidth
        """
    )
)
# They compute the same in training as in inference, so a hard-coded `training` changes nothing.
IGNORE_TRAINING = (
    (DENSE | ALL_CONVOLUTIONS | ELEMENTWISE_MERGES | POOLS | GLOBAL_POOLS | ADAPTIVE_POOLS)
    | (PADDINGS | CROPPINGS | UPSAMPLINGS)
    | name_set(
        """
        Activation Concatenate Dot ELU Embedding Flatten GroupNormalization Identity
        LayerNormalization LeakyReLU Normalization Permute PReLU ReLU RepeatVector Rescaling Reshape
        Resizing RMSNormalization Softmax UnitNormalization
        """
    )
)
BUILT_IN = (
    (WEIGHTLESS | IGNORE_TRAINING | LOCALLY_CONNECTED | CONVOLUTIONAL_LSTMS | ATTENTIONS)
    | (CELLS | CUDNN_LAYERS | {*GATE_COUNTS, *WRAPPED_KEYS, *NORMALIZATIONS})
    | name_set(
        """
        AdditiveAttention Attention Bidirectional Functional InputLayer LayerScale Model Pipeline
        RandomFourierFeatures ReversibleEmbedding Sequential StackedRNNCells STFTSpectrogram
        """
    )
)
# Older files do not name a class's module, and authors wrote layers of these names before Keras
# had them. Keras' own always has this setting.
TELLING_KEYS = {
    "AdditiveAttention": "use_scale",
    "Attention": "use_scale",
    "GroupNormalization": "groups",
    "LayerNormalization": "axis",
    "MultiHeadAttention": "key_dim",
    "Normalization": "axis",
    "RMSNormalization": "axis",
}
# The first release had no rule for their weights, or for their output shapes.
LATER_WEIGHT_RULES = (LOCALLY_CONNECTED | CUDNN_LAYERS) | name_set(
    "LinearModel Mosaic RandomFourierFeatures STFTSpectrogram TernaryDense"
)
LATER_SHAPE_RULES = name_set(
    """
    CategoryEncoding Discretization HashedCrossing Hashing IntegerLookup Lambda MelSpectrogram
    RandomHeight RandomWidth ReversibleEmbedding StringLookup TextVectorization TFOpLambda
    """
)
