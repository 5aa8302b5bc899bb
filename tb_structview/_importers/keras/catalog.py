"""Keras' own layers, in families that share their rules."""

from tb_structview._layer_specs import Variant
from tb_structview._names import name_set


def _ranks(*stems: str) -> frozenset[str]:
    return frozenset(stem.format(f"{rank}D") for stem in stems for rank in (1, 2, 3))


CONVOLUTIONS = _ranks("Conv{}")
TRANSPOSED_CONVOLUTIONS = _ranks("Conv{}Transpose")
DEPTHWISE_CONVOLUTIONS = _ranks("DepthwiseConv{}")
SEPARABLE_CONVOLUTIONS = _ranks("SeparableConv{}")
CONVOLUTIONAL_LSTMS = _ranks("ConvLSTM{}")
POOLS = _ranks("MaxPooling{}", "AveragePooling{}")
GLOBAL_POOLS = _ranks("GlobalMaxPooling{}", "GlobalAveragePooling{}")
ADAPTIVE_POOLS = _ranks("AdaptiveMaxPooling{}", "AdaptiveAveragePooling{}")
PADDINGS = _ranks("ZeroPadding{}")
CROPPINGS = _ranks("Cropping{}")
UPSAMPLINGS = _ranks("UpSampling{}")

GATE_COUNTS = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
CELLS = frozenset(f"{name}Cell" for name in GATE_COUNTS)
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
