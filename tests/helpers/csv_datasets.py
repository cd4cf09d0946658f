"""Create the content of dataset files for upload tests."""

from mnist_demo.datasets.registry import load_dataset


def make_two_class_csv(indices):
    """Return a CSV of the MNIST test images at `indices`, each labeled with its index's parity."""
    images = load_dataset("mnist").test.images
    lines = (",".join(map(str, [index % 2, *images[index].flat])) for index in indices)
    return "\n".join(lines).encode()
