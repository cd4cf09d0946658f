"""Build small untrained Keras networks in the styles that students write."""

import keras
import tensorflow as tf
from keras import layers

from mnist_demo import load_dataset


def build_mlp():
    return keras.Sequential(
        [
            keras.Input((28, 28)),
            layers.Flatten(),
            layers.Dense(16, activation="relu"),
            layers.Dropout(0.2),
            layers.Dense(10),
        ]
    )


def build_convnet():
    augmentation = keras.Sequential([layers.RandomRotation(0.05), layers.RandomZoom(0.1)])
    return keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            augmentation,
            layers.Conv2D(4, 3, strides=2, kernel_regularizer="l2"),
            layers.BatchNormalization(),
            layers.LeakyReLU(),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(8, activation=tf.nn.relu),
            layers.Dense(10, activation=tf.nn.softmax),
        ]
    )


def build_residual_network():
    inputs = keras.Input((28, 28, 1))
    shortcut = layers.Conv2D(4, 3, strides=3, activation="relu")(inputs / 2.0)
    residual = layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(shortcut))
    pooled = layers.GlobalAveragePooling2D()(layers.ReLU()(residual + shortcut))
    return keras.Model(inputs, keras.ops.softmax(layers.Dense(10)(pooled)))


def build_nested_network():
    backbone_inputs = keras.Input((784,))
    hidden = layers.Dense(8, activation="relu")(backbone_inputs)
    backbone = keras.Model(backbone_inputs, layers.Add()([hidden, layers.Dense(8)(hidden)]))
    backbone.trainable = False
    normalization = layers.Normalization(axis=None)
    normalization.adapt(load_dataset("mnist").train.images[:50].reshape(-1, 784) / 255)
    inputs = keras.Input((784,))
    classifier = keras.Sequential([layers.Dense(10), layers.Activation("log_softmax")])
    return keras.Model(inputs, classifier(backbone(normalization(inputs))))


def build_ensemble():
    inputs = keras.Input((784,))
    probabilities = [layers.Dense(10, activation="softmax")(inputs) for _ in range(2)]
    return keras.Model(inputs, layers.Average()(probabilities))


def build_fully_convolutional_network():
    output_layer = layers.Conv2D(10, 28, activation="softmax")
    return keras.Sequential([keras.Input((28, 28, 1)), output_layer, layers.Flatten()])


def build_recurrent_network():
    encoder = [layers.AveragePooling1D(7), layers.LSTM(4)]
    return keras.Sequential([keras.Input((28, 28)), *encoder, layers.Dense(10, "softmax")])


def build_augmented_network():
    """Keras 3.16 does not crop at inference, which global pooling allows."""
    augmentation = [
        layers.RandomErasing(),
        layers.RandomElasticTransform(),
        layers.RandomCrop(24, 24),
    ]
    inputs = keras.Input((28, 28, 1))
    features = layers.Conv2D(4, 7, strides=7)(layers.Pipeline(augmentation)(inputs))
    tokens = layers.RMSNormalization()(features)
    tokens = layers.MultiHeadAttention(2, 2)(tokens, tokens)
    return keras.Model(inputs, layers.Dense(10)(layers.GlobalAveragePooling2D()(tokens)))


def build_linear_network(activation=None, units=10):
    return keras.Sequential([keras.Input((784,)), layers.Dense(units, activation=activation)])
