"""Which of Keras's own layers an untrusted file may name. A test keeps the lists complete."""

import re

RECURRENT_LAYERS = "LSTM|GRU|SimpleRNN|RNN"
# These return their input unchanged, except during training.
AUGMENTATION_LAYERS = (
    "Random(Brightness|ColorDegeneration|ColorJitter|Contrast|ElasticTransform|Erasing"
    "|Flip|GaussianBlur|Grayscale|Hue|Invert|Perspective|Posterization|Rotation|Saturation"
    "|Sharpness|Shear|Translation|Zoom)|AugMix|CutMix|MixUp|Mosaic|RandAugment"
    "|Equalization|Solarization"
)
ALLOWED_LAYERS = re.compile(
    "InputLayer|(Einsum|Ternary)?Dense|Flatten|Reshape|Permute|RepeatVector|Identity|Masking"
    "|Rescaling|Resizing|(Center|Random)Crop|Pipeline|AutoContrast"
    "|ContrastLimitedAdaptiveHistogramEqualization"
    "|(Separable|Depthwise)Conv[12]D|Conv[123]D(Transpose)?"
    "|(Global|Adaptive)?(Max|Average)Pooling[123]D"
    "|(ZeroPadding|Cropping|UpSampling|SpatialDropout)[123]D"
    "|(Batch|Layer|Group|Unit|RMS|Spectral)?Normalization"
    "|Activation|Softmax|(Leaky|P)?ReLU|ELU|(Alpha|Gaussian)?Dropout|GaussianNoise"
    "|Add|Subtract|Multiply|Average|Maximum|Minimum|Concatenate|Dot|ActivityRegularization"
    "|(Additive|MultiHead|GroupedQuery)?Attention"
    f"|{RECURRENT_LAYERS}|(LSTM|GRU|SimpleRNN)Cell|StackedRNNCells|Bidirectional|TimeDistributed"
    f"|{AUGMENTATION_LAYERS}"
)
# Maps a pattern of class names to the reason why they are refused.
REFUSED_LAYERS = {
    "Lambda": "would run code from the file: replace it with a standard layer, such as Rescaling",
    "(Flax|Jax|TFSM)Layer|TorchModuleWrapper": "would run code from the file",
    "Layer|Wrapper": "is only a base class",
    "(Reversible)?Embedding|(Integer|String)Lookup|TextVectorization|CategoryEncoding|Hashing"
    "|HashedCrossing|Discretization": "is for text or categories, not pixels",
    "(Mel|STFT)Spectrogram": "is for audio, not images",
    "ConvLSTM[123]D": "is for sequences of images, not one image",
    "MaxNumBoundingBoxes": "is for object detection, not classification",
}


def get_refusal_reason(class_name: str) -> str | None:
    """Return why the standard layer `class_name` is refused, or None if it is not listed."""
    for pattern, reason in REFUSED_LAYERS.items():
        if re.fullmatch(pattern, class_name):
            return reason
    return None
