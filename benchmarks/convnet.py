"""The layers of keras.io's "Simple MNIST convnet". As a script, saves one for the plain app."""

import sys

import keras
from keras import layers

from mnist_demo import load_dataset


def build_convnet() -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input((28, 28, 1)),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


if __name__ == "__main__":
    # The app's speed does not depend on its accuracy, so one short epoch suffices.
    images, labels = load_dataset("mnist").validation
    model = build_convnet()
    model.fit(images[..., None] / 255, labels, batch_size=128, verbose=0)
    model.save(sys.argv[1])
